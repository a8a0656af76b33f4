import { Wakeup } from "../base/clock.js";
import { HashrollError, hasCode } from "../base/errors.js";
import { groupOf, isGroup, sameRef } from "../fleet/group.js";
import type { FleetNode, Heartbeat } from "../fleet/node.js";
import { orderingOf, Placement } from "../fleet/placement.js";
import { parseSelector } from "../fleet/selector.js";
import { failureIn, type NodeFailure } from "../record/failure.js";
import { attemptId, type Meta, type RolloutRecord } from "../record/record.js";
import type { HeardReport } from "../record/report.js";
import { listOnce, Live } from "../store/live.js";
import type { Store } from "../store/store.js";
import type { Target } from "../store/target.js";
import { fleetHealth, type FleetHealth, type Memory } from "./fleet-health.js";

const MEMBERS = "The fleet";
/** More whole Nodes than this are read as one list. */
const SINGLE_READS = 50;

const byName = (nodes: readonly FleetNode[]) => new Map(nodes.map((node) => [node.name, node]));

const fingerprint = ({ labels, follows, ready, readySinceMs, leaving, drain }: FleetNode) =>
  JSON.stringify([labels, follows, ready, readySinceMs, leaving, drain?.step === "drained" && drain.at]);

/** A cluster's Nodes and their kubelets' Leases, watched once however many records are being driven. */
export class NodeWatch {
  readonly listeners = new Set<() => void>();
  private readonly changed = () => this.listeners.forEach((listener) => listener());
  readonly nodes = new Live<FleetNode>(
    ({ name }) => name,
    this.changed,
    (a, b) => fingerprint(a) !== fingerprint(b),
  );
  readonly heartbeats = new Live<Heartbeat>(
    ({ name }) => name,
    this.changed,
    () => false,
  );

  async watch(store: Store, signal: AbortSignal): Promise<void> {
    await Promise.all([store.nodes?.watch(this.nodes, signal), store.nodes?.watchHeartbeats(this.heartbeats, signal)]);
  }
}

export interface ReadOptions {
  /** Who is in the fleet; also what their agents say; or also how their kubelets are, which takes whole Nodes. */
  readonly need: "members" | "reports" | "kubelets";
  /** Leave out a part that cannot be read, and say so in `warnings`, rather than throw. */
  readonly tolerant?: boolean | "except-members" | undefined;
  readonly signal?: AbortSignal | undefined;
}

/**
 * All that is known of one record's fleet. `read` fills it once, and `watch` keeps it current: a report then costs
 * one map entry, whatever the fleet's size.
 */
export class FleetCache {
  readonly warnings: string[] = [];
  readonly wakeup = new Wakeup();
  readonly reports = new Live<HeardReport>(
    ({ node }) => node,
    this.wakeup.notify,
    (a, b) => (a.state === "left") !== (b.state === "left"),
    (report) => this.noteFailure(report),
  );
  readonly cluster: NodeWatch;
  /** Each node's latest. A rollback clears it from the node's report just when someone comes to look for it. */
  private readonly lastFailures = new Map<string, NodeFailure>();
  private hasWholeNodes = false;
  private cached: { key: string; placement: Placement | undefined } | undefined;

  /** With `shared`, its owner does the watching of Nodes. */
  constructor(
    private readonly target: Target,
    private readonly shared?: NodeWatch,
  ) {
    this.cluster = shared ?? new NodeWatch();
  }

  async read({ need, tolerant, signal }: ReadOptions): Promise<this> {
    const { store, ref, fleet } = this.target;
    const fill = async <T>(live: Live<T>, what: string, reading: Promise<T[]>, optional = false) => {
      try {
        live.replace(await reading);
      } catch (error) {
        const isTolerated = tolerant === true || (tolerant === "except-members" && what !== MEMBERS);
        const excused = isTolerated || (optional && hasCode(error, "forbidden"));
        if (excused && signal?.aborted) this.warnings.push(`${what} could not be read in time.`);
        else if (excused && error instanceof HashrollError)
          this.warnings.push(`${what} could not be read: ${error.message}`);
        else throw error;
      }
    };
    const { nodes, heartbeats } = this.cluster;
    const source = store.nodes;
    const readings: Promise<void>[] = [];
    if (source && need === "kubelets") {
      this.hasWholeNodes = true;
      // Whoever may list Nodes but not their Leases, or names the fleet in a file, can still act, and is warned.
      readings.push(fill(nodes, fleet ? "Nodes" : MEMBERS, listOnce(source.watch.bind(source), signal), !!fleet));
      readings.push(fill(heartbeats, "Kubelets' Leases", listOnce(source.watchHeartbeats.bind(source), signal), true));
    } else if (source && !fleet) readings.push(fill(nodes, MEMBERS, source.list(signal)));
    if (need !== "members" || (!fleet && !source))
      readings.push(fill(this.reports, "Reports", store.reports(ref, signal)));
    await Promise.all(readings);
    return this;
  }

  async watch(signal: AbortSignal, { reports } = { reports: true }): Promise<void> {
    const { store, ref } = this.target;
    this.hasWholeNodes = true;
    this.cluster.listeners.add(this.wakeup.notify);
    signal.addEventListener("abort", () => this.cluster.listeners.delete(this.wakeup.notify));
    await Promise.all([
      reports && store.watchReports(ref, this.reports, signal),
      !this.shared && this.cluster.watch(store, signal),
    ]);
  }

  /** At least these Nodes, with their status. Nine tenths of a whole Node are its images, so no more is read than need be. */
  async wholeNodes(names: readonly string[], signal?: AbortSignal): Promise<ReadonlyMap<string, FleetNode>> {
    const source = this.target.store.nodes;
    if (!source || this.hasWholeNodes) return this.cluster.nodes.items;
    if (names.length > SINGLE_READS) return byName(await listOnce(source.watch.bind(source), signal));
    const nodes: (FleetNode | undefined)[] = [];
    // One at a time: reads side by side would each open a connection, which costs several times as much as a read.
    for (const name of names) nodes.push(await source.get(name));
    return byName(nodes.filter((node) => node !== undefined));
  }

  /** A watch that is not current, if there is one. With a fleet file, Nodes are only used where they may be read. */
  get behind(): { readonly error: unknown } | undefined {
    const { store, fleet } = this.target;
    const cluster = store.nodes ? [this.cluster.nodes, this.cluster.heartbeats] : [];
    const needed = cluster.filter((live) => !(fleet && hasCode(live.error, "forbidden")));
    const lagging = [...needed, this.reports].filter((live) => !live.synced);
    return lagging.find((live) => live.error !== undefined) ?? lagging[0];
  }

  /** Waits a moment for a watch that is behind, and throws its error if it has one. */
  async waitForWatches(signal: AbortSignal): Promise<undefined> {
    const { behind } = this;
    await this.wakeup.wait(this.target.clock, 1000, signal);
    if (behind?.error instanceof Error) throw behind.error;
  }

  /** The watch goes on during the read, so what it has delivered meanwhile is the newer of the two. */
  async rereadReports(signal: AbortSignal): Promise<void> {
    const before = new Map(this.reports.items);
    for (const report of await this.target.store.reports(this.target.ref, signal)) {
      const known = this.reports.items.get(report.node);
      if (known === before.get(report.node) && report.heardMs >= (known?.heardMs ?? 0)) this.reports.put(report);
    }
  }

  presentReports(): HeardReport[] {
    return [...this.reports.items.values()].filter(({ state }) => state !== "left");
  }

  /** Every failure of the record's attempt that this cache has heard of. */
  failures(record: RolloutRecord): NodeFailure[] {
    const id = attemptId(record);
    return [...this.lastFailures.values()].filter(({ attempt }) => attempt === id);
  }

  private noteFailure(report: HeardReport): void {
    const failure = failureIn(report);
    const known = this.lastFailures.get(report.node)?.attempt;
    if (failure && failure.attempt !== known) this.lastFailures.set(report.node, failure);
    else if (report.state === "ready" && report.attempt === known) this.lastFailures.delete(report.node);
  }

  /** The fleet file, else the cluster's matching Nodes, else whoever has reported. Undefined with none of these. */
  members(meta: Pick<Meta, "group" | "selector">): readonly FleetNode[] | undefined {
    const { fleet, store, ref } = this.target;
    const { items, listed } = this.cluster.nodes;
    if (fleet) {
      return fleet.map((node) => {
        const known = items.get(node.name);
        return known ? { ...known, labels: { ...known.labels, ...node.labels } } : node;
      });
    }
    if (!store.nodes) {
      const present = this.presentReports();
      return present.length > 0 ? present.map(({ node }) => ({ name: node, labels: {} })) : undefined;
    }
    if (!listed) return undefined;
    const matches = parseSelector(meta.selector ?? "");
    const selected = [...items.values()].filter(({ labels }) => matches(labels));
    return isGroup(ref, meta) ? selected.filter((node) => sameRef(groupOf(node), ref)) : selected;
  }

  placement({ meta }: RolloutRecord): Placement | undefined {
    const membership = this.target.store.nodes ? this.cluster.nodes.version : this.reports.version;
    const key = JSON.stringify([membership, orderingOf(meta), meta.selector, meta.group]);
    if (this.cached?.key !== key) {
      const members = this.members(meta);
      this.cached = { key, placement: members && new Placement(members, meta) };
    }
    return this.cached.placement;
  }

  health(record: RolloutRecord, memory: Memory = {}, nowMs = this.target.store.now()): FleetHealth | undefined {
    const placement = this.placement(record);
    if (!placement) return undefined;
    const { nodes, heartbeats } = this.cluster;
    return fleetHealth(record, {
      ...memory,
      placement,
      nowMs,
      reports: this.reports.items,
      heartbeats: heartbeats.items,
      clusterNodes: nodes.synced ? nodes.items : undefined,
    });
  }
}

export function readFleet(target: Target, options: ReadOptions): Promise<FleetCache> {
  return new FleetCache(target).read(options);
}

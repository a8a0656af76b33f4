import { Wakeup } from "../base/clock.js";
import type { HeardReport } from "../record/report.js";
import { hasCode } from "../base/errors.js";
import { lineupOf, type Lineup } from "../fleet/placement.js";
import type { FleetNode, Heartbeat } from "../fleet/node.js";
import type { RolloutRecord } from "../record/record.js";
import { surveyOf, type Survey } from "./survey.js";
import { fleetOf } from "./census.js";
import { Live } from "../store/live.js";
import type { Store } from "../store/store.js";
import type { Target } from "../store/target.js";

const fingerprint = ({ labels, follows, ready, readySinceMs, leaving }: FleetNode) =>
  JSON.stringify([labels, follows, ready, readySinceMs, leaving]);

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

/** Everything about one record's fleet, kept current by watches. A report costs one map entry, whatever the fleet's size. */
export class Lookout {
  readonly wakeup = new Wakeup();
  readonly reports = new Live<HeardReport>(
    ({ node }) => node,
    this.wakeup.notify,
    (a, b) => (a.state === "left") !== (b.state === "left"),
  );
  readonly cluster: NodeWatch;
  private cached: { key: string; lineup: Lineup | undefined } | undefined;

  /** With `shared`, its owner does the watching of Nodes. */
  constructor(
    private readonly target: Target,
    private readonly shared?: NodeWatch,
  ) {
    this.cluster = shared ?? new NodeWatch();
  }

  async watch(signal: AbortSignal, { reports } = { reports: true }): Promise<void> {
    const { store, ref } = this.target;
    this.cluster.listeners.add(this.wakeup.notify);
    signal.addEventListener("abort", () => this.cluster.listeners.delete(this.wakeup.notify));
    await Promise.all([
      reports && store.watchReports(ref, this.reports, signal),
      !this.shared && this.cluster.watch(store, signal),
    ]);
  }

  /** A watch that is not current, if there is one. With a fleet file, Nodes are only used where they may be read. */
  get behind(): { readonly error: unknown } | undefined {
    const { store, fleet } = this.target;
    const cluster = store.nodes ? [this.cluster.nodes, this.cluster.heartbeats] : [];
    const needed = cluster.filter((live) => !(fleet && hasCode(live.error, "forbidden")));
    const lagging = [...needed, this.reports].filter((live) => !live.synced);
    return lagging.find((live) => live.error !== undefined) ?? lagging[0];
  }

  survey(record: RolloutRecord): Survey | undefined {
    const lineup = this.lineup(record);
    const { items, synced } = this.cluster.nodes;
    const exists = synced ? (name: string) => items.has(name) : undefined;
    return lineup && surveyOf(record, { lineup, reports: this.reports.items, exists }, this.target.store.now());
  }

  private lineup({ meta }: RolloutRecord): Lineup | undefined {
    const { nodes } = this.cluster;
    const membership = this.target.store.nodes ? nodes.version : this.reports.version;
    const key = JSON.stringify([membership, meta.salt, meta.selector, meta.group]);
    if (this.cached?.key !== key) {
      const fleet = fleetOf(this.target, meta, {
        nodes: [...nodes.items.values()],
        reports: [...this.reports.items.values()],
      });
      const withHealth = (node: FleetNode) => {
        const known = nodes.items.get(node.name);
        return known && known !== node ? { ...known, labels: { ...known.labels, ...node.labels } } : node;
      };
      this.cached = { key, lineup: fleet && lineupOf(fleet.map(withHealth), meta.salt) };
    }
    return this.cached.lineup;
  }
}

import { filesUnder, type ConfigMap } from "../../engine/record/configmap.js";
import { formatRef, type Ref } from "../../engine/record/record.js";
import type { HeardReport } from "../../engine/record/report.js";
import { Checks, LAG_MS } from "./checks.js";
import type { Cluster } from "./cluster.js";
import type { Line } from "./link.js";
import type { Service } from "./service.js";
import { FULL, readStored, short, type Stored } from "./stored.js";

export const sinkOf = (put, remove = () => {}) => ({ put, remove, replace() {}, trouble() {} });

/** One record of a cluster, with all that has ever been written to it. Each write is shown to the checks. */
export class TrackedRecord {
  readonly versions: ConfigMap[] = [];
  readonly reports = new Map<string, HeardReport[]>();
  /** Revisions that have been through the stages, or were the first old side. */
  readonly promoted = new Set<string>();
  /** Further checks on each write that hashroll makes. */
  readonly onWrite: ((before: Stored | undefined, after: Stored, writer: Line) => void)[] = [];
  /** As it stands, if it is there and can be read. */
  current: Stored | undefined;
  /** How many versions there were when its old side last changed, and when it was last deleted. */
  oldSinceVersion = 0;
  removedAtVersion = 0;
  readonly checks = new Checks(this);

  constructor(
    readonly cluster: Cluster,
    readonly ref: Ref,
  ) {
    const { signal } = new AbortController();
    const onVersion = (configMap) => this.onVersion(configMap);
    const onReport = (report) => this.onReport(report);
    void cluster.store.watch(
      ref,
      sinkOf(onVersion, () => this.onRemoved()),
      signal,
    );
    void cluster.store.watchReports(ref, sinkOf(onReport), signal);
  }

  get key(): string {
    return formatRef(this.ref);
  }

  /** Those of the machines that have not left. */
  get services(): Service[] {
    return this.cluster.services.filter(({ record }) => record === this);
  }

  /** The services that no driver can have overlooked or set apart since then, by the store's clock. */
  steadySince(sinceMs: number): Service[] {
    const { store, world } = this.cluster;
    const knownMs = ({ name, followsSinceMs }: Service) =>
      store.nodes ? world.epochMs + followsSinceMs : this.reports.get(name)?.[0].heardMs;
    return this.services.filter((service) => knownMs(service) < sinceMs - LAG_MS && !service.machine.everDown);
  }

  private onReport(report: HeardReport): void {
    if (!this.reports.has(report.node)) this.reports.set(report.node, []);
    const said = ({ state, side, revision, drain, stopped }: Partial<HeardReport> = {}) =>
      [state, side, revision && short(revision), drain?.step, stopped && "stopped"].filter(Boolean).join(", ");
    const last = this.reports.get(report.node).at(-1);
    this.cluster.world.log(() => said(report) !== said(last) && `${report.node} reports: ${said(report)}`);
    this.reports.get(report.node).push(report);
    const service = this.services.find(({ name }) => name === report.node);
    if (!service || report.state !== "ready") return;
    if (report.side === "old") service.provenance.onReady(report.revision);
    else this.checks.onReadyOnCandidate(service, report);
  }

  private onRemoved(): void {
    this.removedAtVersion = this.versions.length;
    this.current = undefined;
  }

  private onVersion(configMap: ConfigMap): void {
    const { world, writer, name } = this.cluster;
    const [before, after] = [this.current, readStored(configMap)];
    const previous = readStored(this.versions.at(-1));
    this.versions.push(configMap);
    this.current = after;
    const gist = () => `${configMap.data.percent}%: ${after?.describe() ?? "unreadable"}`;
    world.log(() => `${writer.verb ?? `The ${writer.who}`} writes ${name}${name && "/"}${this.ref.name} ${gist()}`);

    if (writer.who === "kubectl" || this.versions.length === 1) world.publish(filesUnder("old.", configMap));
    if (after && this.isPromotion(previous, after)) this.promoted.add(after.meta.old.revision);
    if (previous?.meta.old.revision !== after?.meta.old.revision) this.oldSinceVersion = this.versions.length;
    // A driver cannot serve a record that it cannot read.
    if (!before) this.cluster.leaveUnattended(0);
    for (const service of this.services) service.provenance.onVersion(configMap);
    this.checks.onWrite(before, after, writer);
    if (after && writer.who !== "kubectl") for (const check of this.onWrite) check(before, after, writer);
    writer.recordWrites++;
  }

  private isPromotion(before: Stored | undefined, { meta: { old } }: Stored): boolean {
    // The first old side is what the fleet ran when the story began.
    if (this.versions.length === 1) return true;
    if (before?.cutoff === FULL && before.meta.new?.revision === old.revision) return true;
    // `revert --now` is a person's promotion of what was the old side before.
    return old.reverts && before?.meta.old.ancestors.includes(old.revision) && this.cluster.writer.who !== "kubectl";
  }
}

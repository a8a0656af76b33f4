// Keeps the status of every record at hand, driven or not, for the metrics. Watches fill it, and a scrape only reads.
import { parseRef } from "../fleet/group.js";
import { decodeLedger, ledgerRef } from "../gates/ledger.js";
import { FleetCache, type NodeWatch } from "../health/fleet-cache.js";
import { attemptId, formatRef, type RolloutRecord } from "../record/record.js";
import { isMoving } from "../record/state.js";
import type { GitStatus } from "../status/git.js";
import { statusOf, type Status } from "../status/status.js";
import { liveConfigMaps } from "../store/live.js";
import type { Target } from "../store/target.js";

export interface Monitored {
  readonly record: RolloutRecord;
  readonly status: Status;
}

class RecordMonitor {
  readonly stop = new AbortController();
  /** What its driver last counted. Only a driver knows of agents that report through Prometheus. */
  drivenCounts: Status["actual"] = null;
  private readonly fleet: FleetCache;
  private readonly ledgers = liveConfigMaps(() => undefined);

  constructor(
    private readonly target: Target,
    public record: RolloutRecord,
    nodeWatch: NodeWatch,
  ) {
    this.fleet = new FleetCache(target, nodeWatch);
  }

  watch(): void {
    const { store, ref } = this.target;
    void this.fleet.watch(this.stop.signal);
    void store.watch(ledgerRef(ref), this.ledgers, this.stop.signal);
  }

  read(): Monitored {
    const { record, fleet } = this;
    const ledger = decodeLedger(this.ledgers.first, attemptId(record));
    // While a watch is behind, every node would soon look silent.
    const health = fleet.behind ? undefined : fleet.health(record, { down: ledger?.down });
    const status = statusOf(this.target, { record, health, ledger });
    const actual = status.actual ?? (isMoving(record) ? this.drivenCounts : null);
    return { record, status: { ...status, actual } };
  }
}

export class Monitor {
  /** By namespace/name. Git may feed a record that does not exist. */
  git: ReadonlyMap<string, GitStatus> = new Map();
  missing: ReadonlyMap<string, boolean> = new Map();
  private readonly monitors = new Map<string, RecordMonitor>();

  constructor(
    private readonly parts: Pick<Target, "store" | "clock">,
    private readonly nodeWatch: NodeWatch,
  ) {}

  /** Follows these records, by namespace/name, and no others. */
  readonly onRecords = (records: ReadonlyMap<string, RolloutRecord>): void => {
    for (const [key, monitor] of this.monitors) {
      if (records.has(key)) continue;
      monitor.stop.abort();
      this.monitors.delete(key);
    }
    for (const [key, record] of records) {
      const [known, ref] = [this.monitors.get(key), parseRef(key)];
      if (known) known.record = record;
      if (known || !ref) continue;
      const monitor = new RecordMonitor({ ...this.parts, ref, actor: "" }, record, this.nodeWatch);
      this.monitors.set(key, monitor);
      monitor.watch();
    }
  };

  readonly onGit = (git: ReadonlyMap<string, GitStatus>): void => {
    this.git = git;
  };

  readonly onMissing = (missing: ReadonlyMap<string, boolean>): void => {
    this.missing = missing;
  };

  readonly onStatus = (status: Status): void => {
    const monitor = this.monitors.get(formatRef(status));
    if (monitor) monitor.drivenCounts = status.actual;
  };

  read(): Monitored[] {
    return [...this.monitors.values()].map((monitor) => monitor.read());
  }
}

// Drives a record that is in a store.
import { scoped } from "../base/clock.js";
import type { ConfigMap } from "../record/configmap.js";
import type { Ledger } from "../gates/ledger.js";
import { FleetCache, type NodeWatch } from "../health/fleet-cache.js";
import type { Memory } from "../health/fleet-health.js";
import { attemptId, isMoving, type RolloutRecord } from "../record/record.js";
import { strategyOf } from "../record/strategy.js";
import { liveConfigMaps, type Live } from "../store/live.js";
import { load, requireRecord, type Loaded, type Target } from "../store/target.js";
import { writeOnce } from "../store/write.js";
import { LedgerKeeper } from "./ledger-keeper.js";
import { DriverLoop, stageKey, type Driven, type LoopOptions, type Rollout } from "./loop.js";

export type { Driven, Ending } from "./loop.js";

export interface DriveOptions extends LoopOptions {
  readonly signal?: AbortSignal | undefined;
  readonly nodeWatch?: NodeWatch | undefined;
  /** Called after each write of the record by this driver. */
  readonly onWrite?: ((before: RolloutRecord, after: RolloutRecord) => void) | undefined;
}

const REREAD_MS = 30_000;

class StoredRollout implements Rollout {
  readonly changes: Live<ConfigMap>;
  private readonly keeper: LedgerKeeper;
  private read = { version: -1, atMs: 0 };
  private ledgerStage: string | undefined;

  constructor(
    private readonly target: Target,
    private readonly fleet: FleetCache,
    private readonly options: DriveOptions,
    private loaded: Loaded,
  ) {
    this.changes = liveConfigMaps(fleet.wakeup.notify);
    this.keeper = new LedgerKeeper(target);
  }

  get record() {
    return this.loaded.record;
  }

  get ledger() {
    return this.keeper.ledger;
  }

  readonly keep = (ledger: Ledger) => this.keeper.keep(ledger);
  readonly health = (memory: Memory) => this.fleet.health(this.record, memory);

  async refresh(afterError: boolean): Promise<void> {
    const { version } = this.changes;
    const atMs = this.target.clock.elapsedMs();
    // A notification only means "look again": what a watch delivers may be older than this driver's own last write.
    if (afterError || version !== this.read.version || atMs - this.read.atMs > REREAD_MS) {
      this.read = { version, atMs };
      this.loaded = await load(this.target);
    }
    const { record, ledger } = this;
    if (!isMoving(record) || attemptId(record) !== this.options.attempt || this.ledgerStage === stageKey(record))
      return;
    const knowsThisBake = ledger?.awaited && ledger.awaited.baking === record.meta.progress?.baking;
    if (!knowsThisBake) await this.keeper.read(this.options.attempt);
    this.ledgerStage = stageKey(record);
  }

  async write(after: RolloutRecord): Promise<void> {
    const { configMap, record: before } = this.loaded;
    const { stored, warnings } = await writeOnce(this.target, configMap, { before, after });
    this.loaded = requireRecord(this.target, stored);
    this.options.onWrite?.(before, after);
    for (const warning of warnings) this.options.onTrouble?.(warning);
  }
}

/** Drives one attempt until it ends, or as far as `until` says. Two at once are safe: every write is conditional. */
export async function drive(target: Target, options: DriveOptions): Promise<Driven> {
  const fleet = new FleetCache(target, options.nodeWatch);
  const rollout = new StoredRollout(target, fleet, options, await load(target));
  const loop = new DriverLoop(target, rollout, fleet, options);
  return scoped(options.signal, (signal) => {
    void fleet.watch(signal, { reports: strategyOf(rollout.record).evidence !== "metrics" });
    void target.store.watch(target.ref, rollout.changes, signal);
    return loop.run(signal);
  });
}

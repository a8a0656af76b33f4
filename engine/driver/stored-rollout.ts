// What the loop drives, and the usual one: a record in a store.
import { HashrollError } from "../base/errors.js";
import { decodeLedger, encodeLedger, isDriverAlive, isWorthWriting, ledgerRef, type Ledger } from "../gates/ledger.js";
import type { FleetCache } from "../health/fleet-cache.js";
import type { FleetHealth, Memory } from "../health/fleet-health.js";
import type { ConfigMap } from "../record/configmap.js";
import { mergeFailures, type NodeFailure } from "../record/failure.js";
import { attemptId, type RolloutRecord } from "../record/record.js";
import { isMoving, storedProgress } from "../record/state.js";
import { save } from "../store/commit.js";
import { keepFailures } from "../store/history.js";
import { liveConfigMaps, type Live } from "../store/live.js";
import { load, requireRecord, type Loaded, type Target } from "../store/target.js";
import { writeOnce } from "../store/write.js";

export interface Rollout {
  readonly record: RolloutRecord;
  /** The record that the agents follow. Only in a move is it another than `record`. */
  readonly followed: RolloutRecord;
  readonly ledger: Ledger | undefined;
  readonly failures?: readonly NodeFailure[];
  /** Brings the records and the ledger up to date. After an error, nothing that was read before is trusted. */
  refresh(afterError: boolean): Promise<void>;
  health(memory: Memory): FleetHealth | undefined;
  /** Resolves with warnings. */
  write(next: RolloutRecord): Promise<readonly string[]>;
  keep(ledger: Ledger): Promise<void> | void;
}

const REREAD_MS = 30_000;

export class StoredRollout implements Rollout {
  readonly changes: Live<ConfigMap>;
  ledger: Ledger | undefined;
  private storedLedger: { configMap: ConfigMap | undefined; ledger: Ledger | undefined } | undefined;
  private read = { version: -1, atMs: 0 };
  private keptFailures: readonly NodeFailure[] = [];
  private ledgerStage: string | undefined;

  /** `attempt` is the one whose ledger is wanted. */
  constructor(
    private readonly target: Target,
    private readonly fleet: FleetCache,
    private readonly attempt: string | undefined,
    private loaded: Loaded,
  ) {
    this.changes = liveConfigMaps(fleet.wakeup.notify);
  }

  get record() {
    return this.loaded.record;
  }

  get followed() {
    return this.record;
  }

  get failures() {
    return mergeFailures(this.keptFailures, this.fleet.failures(this.record));
  }

  readonly health = (memory: Memory) => this.fleet.health(this.record, memory);

  async refresh(afterError: boolean): Promise<void> {
    const { store, ref, clock } = this.target;
    const { version } = this.changes;
    const atMs = clock.elapsedMs();
    // A notification only means "look again": what a watch delivers may be older than this driver's own last write.
    if (afterError || version !== this.read.version || atMs - this.read.atMs > REREAD_MS) {
      this.read = { version, atMs };
      this.loaded = await load(this.target);
    }
    const { record, ledger } = this;
    if (!isMoving(record) || attemptId(record) !== this.attempt) return;
    // Another driver may have begun this bake, or watched while this one could not. Only its ledger says so.
    const { goal, baking, resumed } = storedProgress(record) ?? {};
    const stage = JSON.stringify([goal, baking, resumed]);
    const knowsThisBake = this.ledgerStage === stage || (ledger?.awaited && ledger.awaited.baking === baking);
    if (!knowsThisBake || (ledger && !isDriverAlive(record, ledger, store.now()))) {
      const configMap = await store.get(ledgerRef(ref));
      this.storedLedger = { configMap, ledger: decodeLedger(configMap, this.attempt) };
      this.ledger = this.storedLedger.ledger ?? ledger;
    }
    this.ledgerStage = stage;
  }

  /** A ledger that cannot be written costs a later driver only some waiting, so it never stops this one. */
  async keep(ledger: Ledger): Promise<void> {
    this.ledger = ledger;
    if (!this.failures.every((failure) => this.keptFailures.includes(failure)))
      this.keptFailures = (await keepFailures(this.target, this.fleet.failures(this.record))) ?? this.keptFailures;
    if (!isWorthWriting(this.storedLedger?.ledger, ledger)) return;
    const { store, ref } = this.target;
    try {
      const base = this.storedLedger ? this.storedLedger.configMap : await store.get(ledgerRef(ref));
      this.storedLedger = { configMap: await save(store, encodeLedger(ref, ledger, base)), ledger };
    } catch (error) {
      if (!(error instanceof HashrollError)) throw error;
      this.storedLedger = undefined;
    }
  }

  async write(after: RolloutRecord): Promise<readonly string[]> {
    const { configMap, record: before } = this.loaded;
    const { stored, warnings } = await writeOnce(this.target, configMap, { before, after });
    this.loaded = requireRecord(this.target, stored);
    return warnings;
  }
}

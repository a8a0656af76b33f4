// The one loop: observe, admit, slice, then one write or one step of the drains. It runs until the record is at rest.
import { scoped, withDeadline } from "../base/clock.js";
import { sayOnce } from "../base/say-once.js";
import { doubtsOf } from "../gates/fit.js";
import { lookAt, type Look } from "../gates/look.js";
import { markUnchecked } from "../gates/workload/unchecked.js";
import { FleetCache, type NodeWatch } from "../health/fleet-cache.js";
import { emptyFleet, type FleetHealth } from "../health/fleet-health.js";
import { purposeOf } from "../record/purpose.js";
import { attemptId, type RolloutRecord } from "../record/record.js";
import { isFresh } from "../record/report.js";
import { isMoving } from "../record/state.js";
import { strategyOf } from "../record/strategy.js";
import { statusOf, type Status } from "../status/status.js";
import { keepLooking, LEAST_PATIENCE_MS, patienceMsOf } from "../store/keep-looking.js";
import { load, type Target } from "../store/target.js";
import { isRollback } from "../store/write.js";
import { Gates } from "./admit.js";
import { canariesOf, type Canaries } from "./drain/canaries.js";
import { Drainer, type Drains } from "./drain/drainer.js";
import { endingOf, type Ending, type Until } from "./ending.js";
import type { GateOptions } from "./judge.js";
import { reportsFromMetrics } from "./metric-reports.js";
import { isAtRest, nodesBehind, type Rest } from "./rest.js";
import { ledgerAfter, step, type StepInput } from "./step.js";
import { StoredRollout, type Rollout } from "./stored-rollout.js";

export interface DriveOptions extends GateOptions {
  /** The attempt to drive. With none, the loop only brings the record to rest. */
  readonly attempt?: string | undefined;
  readonly until?: Until | undefined;
  readonly rest?: Rest | undefined;
  readonly signal?: AbortSignal | undefined;
  /** With no node in the fleet, wait for the first, however long that takes. */
  readonly waitsForNodes?: boolean | undefined;
  readonly nodeWatch?: NodeWatch | undefined;
  /** Called after each look at the fleet. */
  readonly onStatus?: ((status: Status) => void) | undefined;
  /** Called after each write of the record by this driver. */
  readonly onWrite?: ((before: RolloutRecord, after: RolloutRecord) => void) | undefined;
}

export interface Driven {
  readonly ending: Ending;
  readonly status: Status;
}

export interface Reconciled {
  readonly driven: Driven;
  readonly record: RolloutRecord;
  /** The nodes that count, and cannot be seen to have gone back. */
  readonly behind: readonly string[];
}

/** The least time between looks while nothing is awaited, as in a bake. A failure is noticed that much later. */
const QUIET_GAP_MS = 500;
const RESTING_TICK_MS = 5000;
const LAST_WRITE_MS = 2000;
const METRIC_REPORTS_MS = 1000;
/** Agents started beside the driver get this long to report before it concludes that there are none. */
const FIRST_REPORT_MS = 10_000;

export class Reconciler {
  private readonly gates: Gates;
  private readonly drainer: Drainer;
  private readonly warn;
  /** Set once the attempt is over. The loop then goes on until the record is at rest. */
  private ended: { readonly ending: Ending; readonly atMs: number } | undefined;
  /** Those of the last look at the attempt that this loop drives. */
  private canaries: Canaries | undefined;
  private previous: FleetHealth | undefined;
  private watchingSinceMs: number | undefined;
  private blockedSinceMs: number | undefined;
  /** The reports were read afresh just before this look. */
  private confirmed = false;

  /** `fromMetrics` says that `fleet` is not watching reports, so they have to be read from Prometheus. */
  constructor(
    private readonly target: Target,
    private readonly rollout: Rollout,
    private readonly fleet: FleetCache,
    private readonly options: DriveOptions,
    private readonly fromMetrics = false,
  ) {
    this.gates = new Gates({ ...options, target, fleet, use: this.until === "promoted" ? "drive" : "follow" });
    this.drainer = new Drainer(target, fleet, options.onTrouble);
    this.warn = sayOnce((message) => options.onTrouble?.(message));
  }

  async run(signal: AbortSignal): Promise<Reconciled> {
    const { rollout } = this;
    const onTrouble = (message: string) => {
      // What was not seen during an outage must not count against a node.
      this.watchingSinceMs = this.blockedSinceMs = undefined;
      this.options.onTrouble?.(message);
    };
    const looking = { clock: this.target.clock, signal, patienceMs: () => patienceMsOf(rollout.record), onTrouble };
    const ending = await keepLooking(looking, (afterError) => this.look(afterError, signal)).finally(async () => {
      if (this.canaries) await this.drainer.letGo(this.canaries);
      await this.gates.close();
    });
    await this.sayStopped();
    const health = this.fleet.behind ? undefined : this.health();
    const driven = { ending: ending ?? "interrupted", status: this.status(health) };
    return { driven, record: rollout.record, behind: nodesBehind(rollout.record, health) };
  }

  /** Without this, `status` would show a driver until its next sign of life was overdue. */
  private async sayStopped(): Promise<void> {
    const { record, ledger } = this.rollout;
    if (!this.previous || !ledger || !isMoving(record)) return;
    const keeping = this.rollout.keep({ ...ledger, stopped: true });
    await scoped(undefined, (signal) => Promise.race([keeping, this.target.clock.sleep(LAST_WRITE_MS, signal)]));
  }

  private get until(): Until {
    return this.options.until ?? "promoted";
  }

  private async look(afterError: boolean, signal: AbortSignal): Promise<Ending | undefined> {
    const { rollout, fleet, target } = this;
    await rollout.refresh(afterError);
    const ending = this.ended ? undefined : endingOf(rollout.record, this.options.attempt);
    if (ending) await this.end(ending, signal);
    if (this.ended && this.fromMetrics) return this.ended.ending;
    if (this.fromMetrics) await this.readReports(signal);
    if (fleet.behind) return fleet.waitForWatches(signal);

    const nowMs = target.store.now();
    this.watchingSinceMs ??= nowMs;
    const health = this.health() ?? emptyFleet(rollout.record);
    // Once the attempt is over or rolling back, the record alone says which marks stay.
    const isAdvancing = !this.ended && rollout.record.state.name !== "rolling-back";
    const drains = this.drainer.look(rollout.followed, isAdvancing ? this.canaries : undefined);
    if (!this.ended) return this.drive(health, drains, nowMs, signal);

    const rest = { record: rollout.followed, health, drains, nowMs, sinceMs: this.ended.atMs };
    if (isAtRest(rest, this.options.rest)) return this.ended.ending;
    if (drains) this.drainer.act(drains, signal);
    return this.sleep(RESTING_TICK_MS, QUIET_GAP_MS / 2 + health.nodes.length / 5, signal);
  }

  private async drive(health: FleetHealth, drains: Drains | undefined, nowMs: number, signal: AbortSignal) {
    const { rollout, options } = this;
    const { record, ledger } = rollout;
    if (this.lacksEvidence(health)) {
      const isEmpty = health.clusterNodes && health.nodes.every(({ isBooting }) => isBooting);
      if (isEmpty && options.waitsForNodes) return this.sleep(RESTING_TICK_MS, QUIET_GAP_MS, signal);
      const patienceMs = Math.min(strategyOf(record).deadlineMs, FIRST_REPORT_MS);
      if (nowMs - (this.watchingSinceMs ?? nowMs) >= patienceMs) return this.end("no-evidence", signal);
      return this.sleep(250, 0, signal);
    }

    const look = lookAt(record, health, nowMs, ledger, this.previous);
    let { at, decided } = await this.decide(look, drains, undefined, signal);
    const isConfirmed = this.confirmed;
    this.confirmed = false;
    if (decided.move.kind === "write" && decided.move.rereads && !isConfirmed) {
      // A stalled watch shows a healthy past, and hides the answers that a stage is waiting for.
      await this.readReports(signal);
      this.confirmed = true;
      return undefined;
    }
    if (decided.move.kind === "write" && decided.move.record.cutoff > record.cutoff) {
      // The gates have the last word on a slice, now that its nodes are known.
      const entering = health.placement.between(record.cutoff, decided.move.record.cutoff).map(({ name }) => name);
      ({ at, decided } = await this.decide(look, drains, entering, signal));
    }

    const { move } = decided;
    this.blockedSinceMs = move.kind === "wait" && move.blocked ? (this.blockedSinceMs ?? nowMs) : undefined;
    // The ledger goes first, so that whoever reads the record finds one to match. Only a rollback cannot wait for it.
    const isUrgent = move.kind === "write" && isRollback({ before: record, after: move.record });
    if (isUrgent) await this.write(move.record, signal);
    await rollout.keep(ledgerAfter(at, decided, ledger));
    this.previous = health;
    if (move.kind === "write" && !isUrgent) await this.write(markUnchecked(record, move.record, at.rulings), signal);
    if (move.kind === "done") return this.end("done", signal);
    options.onStatus?.(this.status(move.kind === "wait" ? health : this.health()));
    if (move.kind === "write") return undefined;
    if (drains) this.drainer.act(this.withCanaries(drains, at), signal);
    return this.sleep(move.forMs, (move.blocked ? 20 : QUIET_GAP_MS) + health.nodes.length / 25, signal);
  }

  /** The drains again, if the gates have just changed which nodes are canaries. */
  private withCanaries(drains: Drains, at: StepInput): Drains {
    if (at.record.state.name === "rolling-back") return drains;
    const [last, next] = [this.canaries, canariesOf(at)];
    this.canaries = next;
    const isSame = last !== undefined && String([...last.steps]) === String([...next.steps]);
    return isSame ? drains : (this.drainer.look(this.rollout.followed, next) ?? drains);
  }

  private async decide(look: Look, drains: Drains | undefined, entering: string[] | undefined, signal: AbortSignal) {
    const { until, blockedSinceMs } = this;
    const isRollingBack = look.record.state.name === "rolling-back";
    const rulings = isRollingBack ? [] : await this.gates.admit(look, entering, signal);
    for (const { fit, outcome } of rulings)
      if (fit && outcome === "abstain") this.warn(doubtsOf(fit).join(" ") || undefined);
    const at = {
      ...look,
      rulings,
      drains,
      until,
      blockedSinceMs,
      by: this.target.actor,
      force: this.options.force ?? false,
    };
    return { at, decided: step(at) };
  }

  private async write(after: RolloutRecord, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    const before = this.rollout.record;
    for (const warning of await this.rollout.write(after)) this.options.onTrouble?.(warning);
    this.options.onWrite?.(before, after);
  }

  private async end(ending: Ending, signal: AbortSignal): Promise<undefined> {
    const { rollout, gates, target } = this;
    const { ledger } = rollout;
    if (ending === "rolled-back" && ledger) {
      const verdicts = await gates.lastWord(ledger.verdicts, signal);
      await rollout.keep({ ...ledger, verdicts, at: new Date(target.store.now()).toISOString() });
    }
    this.ended = { ending, atMs: target.store.now() };
  }

  /** A look costs time in proportion to the fleet, so no change wakes the loop before `leastMs`. */
  private async sleep(forMs: number, leastMs: number, signal: AbortSignal): Promise<undefined> {
    const { clock } = this.target;
    const gapMs = Math.min(leastMs, forMs);
    await clock.sleep(gapMs, signal);
    await this.fleet.wakeup.wait(
      clock,
      Math.min(forMs - gapMs, this.fromMetrics ? METRIC_REPORTS_MS : Infinity),
      signal,
    );
  }

  private async readReports(signal: AbortSignal): Promise<void> {
    const { store, ref, clock } = this.target;
    const { metrics } = this.options;
    if (!this.fromMetrics) return this.fleet.rereadReports(signal);
    if (!metrics) return this.fleet.reports.replace([]);
    const query = (scope: AbortSignal) => reportsFromMetrics(metrics, ref, store.now(), scope);
    this.fleet.reports.replace(await withDeadline(clock, LEAST_PATIENCE_MS, "Prometheus", signal, query));
  }

  private lacksEvidence({ nodes }: FleetHealth): boolean {
    const { record } = this.rollout;
    if (record.state.name === "rolling-back" || !purposeOf(record).needsAgents) return false;
    if (strategyOf(record).evidence === "none") return nodes.length === 0;
    // Once nodes are on the candidate, a fleet that has fallen silent is for the deadline to judge.
    return !nodes.some(({ report }) => report && (record.cutoff > 0 || isFresh(report, this.target.store.now())));
  }

  private health(): FleetHealth | undefined {
    return this.rollout.health({ watchingSinceMs: this.watchingSinceMs, down: this.rollout.ledger?.down });
  }

  private status(health: FleetHealth | undefined): Status {
    const { record, ledger, failures } = this.rollout;
    return statusOf(this.target, { record, ledger, failures, health });
  }
}

/** Reconciles a record in a store. Two at once are safe: every write is conditional. */
export async function reconcile(target: Target, options: DriveOptions): Promise<Reconciled> {
  const fleet = new FleetCache(target, options.nodeWatch);
  const rollout = new StoredRollout(target, fleet, options.attempt, await load(target));
  const { record } = rollout;
  const drives = isMoving(record) && attemptId(record) === options.attempt;
  const fromMetrics = drives && strategyOf(record).evidence === "metrics";
  return scoped(options.signal, (signal) => {
    void fleet.watch(signal, { reports: !fromMetrics });
    void target.store.watch(target.ref, rollout.changes, signal);
    return new Reconciler(target, rollout, fleet, options, fromMetrics).run(signal);
  });
}

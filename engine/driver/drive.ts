// The thin loop around `step`: watch, decide, write at most once, sleep.
import { backoffMs, scoped } from "../base/clock.js";
import { encodeRecord } from "../record/codec.js";
import { isFresh } from "../record/report.js";
import { HashrollError, hasCode, messageOf } from "../base/errors.js";
import { namesOf } from "../health/node-health.js";
import type { Metrics } from "../gates/promql.js";
import type { Gate } from "../gates/verdict.js";
import { attemptId, patchedByHand, phaseOf, type RolloutRecord } from "../record/record.js";
import { percentOf } from "../record/share.js";
import { strategyOf, type Strategy } from "../record/strategy.js";
import { statusOf, type Status } from "../status/status.js";
import type { Survey } from "../health/survey.js";
import { prune } from "../store/archive.js";
import { LOST_RACE } from "../store/commit.js";
import { Live } from "../store/live.js";
import { load, requireRecord, stampOf, type Loaded, type Target } from "../store/target.js";
import { prepareWrite } from "../store/write.js";
import { askGates, gatesToAsk } from "./asked-gates.js";
import { LedgerKeeper } from "./ledger-keeper.js";
import { Lookout, type NodeWatch } from "../health/fleet-cache.js";
import { reportsFromMetrics } from "./metric-reports.js";
import { step, type Asked, type Step, type Until } from "./step.js";

export interface DriveOptions {
  readonly until: Until;
  /** The attempt to drive. The loop ends if the record moves on to another. */
  readonly attempt: string;
  readonly force?: boolean | undefined;
  readonly metrics?: Metrics | undefined;
  readonly gates?: readonly Gate[] | undefined;
  readonly signal?: AbortSignal | undefined;
  readonly nodeWatch?: NodeWatch | undefined;
  /** Called after each look at the fleet. */
  readonly onStatus?: ((status: Status) => void) | undefined;
  /** Called after each write of the record by this driver. */
  readonly onWrite?: ((before: RolloutRecord, after: RolloutRecord) => void) | undefined;
  readonly onTrouble?: ((message: string) => void) | undefined;
}

export type Ending = "promoted" | "done" | "paused" | "rolled-back" | "superseded" | "no-evidence" | "interrupted";

export interface Driven {
  readonly ending: Ending;
  readonly status: Status;
}

const REREAD_MS = 30_000;
/** The least time between looks while nothing is awaited, as in a bake. A failure is noticed that much later. */
const QUIET_GAP_MS = 500;
const METRIC_REPORTS_MS = 1000;
/** Agents started beside the driver get this long to report before it concludes that there are none. */
const FIRST_REPORT_MS = 10_000;
const LASTING = ["forbidden", "unauthorized", "denied", "invalid", "no-record"];

function endingOf(record: RolloutRecord, attempt: string): Ending | undefined {
  if (record.meta.old.attempt === attempt) return "promoted";
  if (attemptId(record) !== attempt) return "superseded";
  if (record.meta.retreat && !patchedByHand(record)) return undefined;
  const phase = phaseOf(record);
  if (phase === "progressing") return undefined;
  const lowered = !patchedByHand(record) && record.meta.reason?.code === "rollback";
  return phase === "rolled-back" || lowered ? "rolled-back" : "paused";
}

class Driver {
  private readonly lookout: Lookout;
  private readonly keeper: LedgerKeeper;
  private readonly recordWatch: Live<Loaded["configMap"]>;
  private readonly fromMetrics: boolean;
  private read = { version: -1, atMs: 0 };
  private asked: (Asked & { stage: string }) | undefined;
  private ledgerFor: string | undefined;
  private watchingSinceMs: number | undefined;
  private blockedSinceMs: number | undefined;
  private confirmed = false;

  constructor(
    private readonly target: Target,
    private readonly options: DriveOptions,
    private loaded: Loaded,
  ) {
    this.lookout = new Lookout(target, options.nodeWatch);
    this.keeper = new LedgerKeeper(target);
    this.recordWatch = new Live(
      () => "",
      this.lookout.wakeup.notify,
      (a, b) => a.metadata.resourceVersion !== b.metadata.resourceVersion,
    );
    this.fromMetrics = strategyOf(loaded.record).evidence === "metrics";
  }

  async run(signal: AbortSignal): Promise<Driven> {
    const { store, ref, clock } = this.target;
    void this.lookout.watch(signal, { reports: !this.fromMetrics });
    void store.watch(ref, this.recordWatch, signal);
    let trouble: { sinceMs: number; count: number } | undefined;
    while (!signal.aborted) {
      try {
        const ending = await this.pass(signal);
        if (ending) return { ending, status: this.status() };
        trouble = undefined;
      } catch (error) {
        if (this.options.signal?.aborted) break;
        if (!(error instanceof HashrollError) || error.kind !== "unavailable") throw error;
        this.read.version = -1;
        trouble = { sinceMs: trouble?.sinceMs ?? clock.elapsedMs(), count: (trouble?.count ?? 0) + 1 };
        if (!hasCode(error, ...LOST_RACE)) {
          const patienceMs = Math.max(strategyOf(this.loaded.record).deadlineMs, REREAD_MS);
          if (hasCode(error, ...LASTING) || clock.elapsedMs() - trouble.sinceMs > patienceMs) throw error;
          this.watchingSinceMs = this.blockedSinceMs = undefined;
          this.options.onTrouble?.(messageOf(error));
        }
        await clock.sleep(backoffMs(clock, trouble.count, 50, 2000), signal);
      }
    }
    return { ending: "interrupted", status: this.status() };
  }

  private async pass(signal: AbortSignal): Promise<Ending | undefined> {
    const { store, clock, ref } = this.target;
    const { options, lookout } = this;
    // A notification only means "look again": what a watch delivers may be older than this driver's own last write.
    if (this.read.version !== this.recordWatch.version || clock.elapsedMs() - this.read.atMs > REREAD_MS) {
      this.read = { version: this.recordWatch.version, atMs: clock.elapsedMs() };
      this.loaded = await load(this.target);
    }
    const { record } = this.loaded;
    const ending = endingOf(record, options.attempt);
    if (ending) return ending;

    const strategy = strategyOf(record);
    if (this.fromMetrics) await this.readReports(signal);
    const { behind } = lookout;
    if (behind) {
      await lookout.wakeup.wait(clock, 1000, signal);
      if (behind.error instanceof Error) throw behind.error;
      return undefined;
    }
    const stage = `${record.meta.progress?.goal ?? 0} ${record.meta.progress?.baking ?? ""} ${record.meta.progress?.resumed ?? ""}`;
    if (this.ledgerFor !== stage && this.keeper.ledger?.awaited?.baking !== (record.meta.progress?.baking ?? null))
      await this.keeper.read(options.attempt);
    this.ledgerFor = stage;

    const stamp = stampOf(this.target);
    this.watchingSinceMs ??= stamp.nowMs;
    const survey = lookout.survey(record) ?? { standings: [], buckets: new Uint32Array(), outsiders: [] };
    if (!record.meta.retreat && !this.hasEvidence(record, strategy, survey)) {
      if (stamp.nowMs - this.watchingSinceMs >= Math.min(strategy.deadlineMs, FIRST_REPORT_MS)) return "no-evidence";
      await lookout.wakeup.wait(clock, 250, signal);
      return undefined;
    }

    const gates = options.until === "promoted" ? this.gates(record, strategy) : [];
    const { move, ...notes } = step({
      record,
      strategy,
      survey,
      stamp,
      until: options.until,
      force: options.force ?? false,
      heartbeats: lookout.cluster.heartbeats.items,
      ledger: this.keeper.ledger,
      watchingSinceMs: this.watchingSinceMs,
      blockedSinceMs: this.blockedSinceMs,
      asked: gates.length === 0 ? undefined : this.asked?.stage === stage ? this.asked : null,
    });
    const { confirmed } = this;
    this.confirmed = false;
    if (move.kind === "ask") {
      const running = (side: string) =>
        namesOf(
          survey.standings.filter(
            (node) =>
              node.side === side && (side === "old" || node.state === "updated" || strategy.evidence === "none"),
          ),
        );
      const nodes = { new: running("new"), old: running("old") };
      const question = {
        ...ref,
        attempt: record.meta.attempt,
        revision: record.meta.new?.revision ?? "",
        percent: percentOf(record.cutoff),
        baked: move.baked,
        nodes,
      };
      this.asked = { stage, baked: move.baked, verdicts: await askGates(gates, question, signal), atMs: store.now() };
      return undefined;
    }
    if (move.kind === "write" && move.passing && !confirmed) {
      // A stalled watch shows a healthy past. Before a stage passes, the reports are read once more.
      await this.readReports(signal);
      this.confirmed = true;
      return undefined;
    }

    this.blockedSinceMs = move.kind === "wait" && move.blocked ? (this.blockedSinceMs ?? stamp.nowMs) : undefined;
    await this.act(move, { attempt: options.attempt, at: new Date(stamp.nowMs).toISOString(), ...notes }, signal);
    if (move.kind === "done") return "done";
    options.onStatus?.(this.status(move.kind === "wait" ? survey : undefined));
    if (move.kind === "wait") {
      // A look costs time in proportion to the fleet, so a larger fleet is looked at less often: the work per report stays flat.
      const gapMs = Math.min((move.blocked ? 20 : QUIET_GAP_MS) + survey.standings.length / 25, move.forMs);
      await clock.sleep(gapMs, signal);
      await lookout.wakeup.wait(
        clock,
        Math.min(move.forMs - gapMs, this.fromMetrics ? METRIC_REPORTS_MS : Infinity),
        signal,
      );
    }
    return undefined;
  }

  private async act(
    move: Step["move"],
    ledger: Parameters<LedgerKeeper["keep"]>[0],
    signal: AbortSignal,
  ): Promise<void> {
    const { target, loaded } = this;
    const lowering =
      move.kind === "write" && move.record.meta.new !== undefined && move.record.cutoff < loaded.record.cutoff;
    if (!lowering) await this.keeper.keep(ledger);
    if (move.kind !== "write" || signal.aborted) return;

    // A rollback is one write, and goes first.
    const next = lowering
      ? encodeRecord(move.record, loaded.configMap)
      : await prepareWrite(target, loaded, move.record);
    this.loaded = requireRecord(target, await target.store.update(next));
    this.options.onWrite?.(loaded.record, move.record);
    if (lowering) await this.keeper.keep(ledger);
    if (!move.record.meta.new)
      await prune(target).catch((error: unknown) => this.options.onTrouble?.(messageOf(error)));
  }

  private async readReports(signal: AbortSignal): Promise<void> {
    const { store, ref } = this.target;
    const { metrics } = this.options;
    const { reports } = this.lookout;
    if (this.fromMetrics)
      return reports.replace(metrics ? await reportsFromMetrics(metrics, ref, store.now(), signal) : []);
    // The watch goes on during the read, so what it has delivered meanwhile is the newer of the two.
    const before = new Map(reports.items);
    for (const report of await store.reports(ref, signal)) {
      const known = reports.items.get(report.node);
      if (known === before.get(report.node) && report.heardMs >= (known?.heardMs ?? 0)) reports.put(report);
    }
  }

  private hasEvidence(record: RolloutRecord, { evidence }: Strategy, { standings }: Survey): boolean {
    if (evidence === "none") return standings.length > 0;
    // Once nodes are on the candidate, a fleet that has fallen silent is for the deadline to judge.
    return standings.some(({ report }) => report && (record.cutoff > 0 || isFresh(report, this.target.store.now())));
  }

  private gates({ meta }: RolloutRecord, strategy: Strategy): Gate[] {
    const ageMs = this.target.store.now() - Date.parse(meta.progress?.resumed ?? meta.progress?.entered ?? "");
    return gatesToAsk(strategy.spec, this.options, ageMs || 0);
  }

  private status(known?: Survey): Status {
    const { store, ref } = this.target;
    const { record } = this.loaded;
    const survey = known ?? (this.lookout.behind ? undefined : this.lookout.survey(record));
    return statusOf({
      location: store.location,
      ref,
      record,
      survey,
      ledger: this.keeper.ledger,
      nowMs: store.now(),
      warnings: [],
    });
  }
}

/** Drives one attempt until it ends, or as far as `until` says. Two at once are safe: every write is conditional. */
export async function drive(target: Target, options: DriveOptions): Promise<Driven> {
  const driver = new Driver(target, options, await load(target));
  return scoped(options.signal, (signal) => driver.run(signal));
}

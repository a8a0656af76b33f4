// What a driver and a person may do to a record, and what an agent may say. Each write and each report is judged as it
// happens, from what the world did and not from what the engine believes. provenance.ts judges what nodes run.
import type { HeardReport } from "../../engine/record/report.js";
import type { Line } from "./link.js";
import type { Service } from "./service.js";
import { FULL, type Stored } from "./stored.js";
import type { TrackedRecord } from "./tracked-record.js";

/** The most that a driver's view of the fleet can lag while its watches work. */
export const LAG_MS = 10_000;
const ALWAYS_HARMFUL = ["unloadable", "broken", "deadly"];
const CLOCK_ERROR_MS = 1000;
/** The longest that a report is on its way. */
const REPORT_DELAY_MS = 3500;

/** The verbs whose first write may go on from a person's pause, from a percentage set by hand, and ahead of a wave. */
const LIFTS = {
  person: /^(resume|revert|(advance|promote) .*--force)/,
  patch: /^(resume|revert|advance|promote|pause|rollback)/,
  wave: /^(advance|promote) .*--force/,
};
/** The verbs that take a rollout through its gates, as the controller does. */
const DRIVES = /^(run|apply)/;

export function isSkipped(node: string, { meta }: Stored): boolean {
  const { skip, attempt, new: candidate } = meta;
  return skip?.attempt === attempt && candidate?.revision.startsWith(skip.revision) && skip.nodes.includes(node);
}

export class Checks {
  /** What people have done to stop the present attempt. */
  readonly holds = new Set<keyof typeof LIFTS>();
  /** By the store's clock: when the record was last paused, and the last pause that no driver can have overlooked. */
  private pausedMs = Infinity;
  private gap: { readonly fromMs: number; readonly untilMs: number } | undefined;
  private replacedCanaries = 0;
  /** Since the present attempt began. */
  private hasPersonActed = false;
  /** How many writes were not a driver's own. */
  personWrites = 0;

  constructor(private readonly record: TrackedRecord) {}

  private get world() {
    return this.record.cluster.world;
  }

  onReadyOnCandidate({ name, lapse }: Service, report: HeardReport): void {
    const { time, epochMs } = this.world;
    if (lapse?.personWrites !== this.personWrites || time.nowMs < lapse.atMs + REPORT_DELAY_MS) return;
    const wasReady = ({ state, attempt, heardMs }) =>
      state === "ready" && attempt === report.attempt && heardMs <= epochMs + lapse.atMs;
    this.world.require(!this.record.reports.get(name).some(wasReady), "flapping", () => `${name} is ready again`);
  }

  onWrite(before: Stored | undefined, after: Stored | undefined, writer: Line): void {
    const isDriver = writer.who === "driver" || DRIVES.test(writer.verb ?? "");
    const isNewAttempt = after?.attempt !== undefined && after.attempt !== before?.attempt;
    if (!isDriver || isNewAttempt) {
      this.replacedCanaries = 0;
      this.personWrites++;
      this.hasPersonActed = !isNewAttempt || writer.who === "kubectl";
    }
    if (!before || !after || writer.who === "kubectl") return this.onEdit(after);

    this.notePause(before, after);
    this.requireRollbackGoesOn(before, after, writer);
    this.requireRevertGoesOn(before, after, writer);
    this.requireHoldsKept(before, after, writer);
    if (isNewAttempt) this.requireGitStartsNothingKnownBad(before, after, writer);
    else if (isDriver && before.attempt) this.onDriverWrite(before, after, writer);
  }

  /** Whatever stopped a rollout goes with the version that an edit replaces. */
  private onEdit(after: Stored | undefined): void {
    this.holds.clear();
    [this.pausedMs, this.gap] = [Infinity, undefined];
    if (after?.isPatched) this.holds.add("patch");
  }

  private notePause(before: Stored, after: Stored): void {
    const [{ store, world }, { pausedMs }] = [this.record.cluster, this];
    const noticedMs = pausedMs + (world.counts.faults ? LAG_MS : 2 * CLOCK_ERROR_MS);
    if (before.phase === "paused" && store.now() > noticedMs) this.gap = { fromMs: pausedMs, untilMs: store.now() };
    if (before.phase !== "paused" && after.phase === "paused") this.pausedMs = store.now();
  }

  private requireRollbackGoesOn(before: Stored, after: Stored, { who }: Line): void {
    if (before.attempt !== after.attempt || before.meta.retreat?.goal !== 0 || before.isPatched) return;
    const goesOn = after.cutoff === 0 || (after.meta.retreat?.goal === 0 && after.cutoff <= before.cutoff);
    this.world.require(goesOn, "rollback", () => `the ${who} cancelled a rollback`);
  }

  /** Only a person who types `rollback` sends nodes back to the config that a revert is leaving. */
  private requireRevertGoesOn(before: Stored, after: Stored, { who, verb }: Line): void {
    if (!before.isReverting || verb?.startsWith("rollback")) return;
    const goesOn = after.isReverting && after.cutoff >= before.cutoff;
    const hasLeft = !after.marksBad(after.meta.old.revision);
    this.world.require(goesOn || hasLeft, "revert", () => `${verb ?? `the ${who}`} turned a revert back`);
  }

  private requireHoldsKept(before: Stored, after: Stored, { who, verb = "", recordWrites }: Line): void {
    const { world, holds } = this;
    const writer = verb || `the ${who}`;
    const isRevert = (after.meta.new ?? after.meta.old).reverts !== undefined;
    const isSameAttempt = before.attempt === after.attempt;
    const goesForward = after.cutoff > before.cutoff || !isSameAttempt;
    world.require(!before.meta.frozen || !goesForward || isRevert, "frozen", () => `${writer} went on`);
    world.require(
      !before.meta.frozen || after.meta.frozen || verb === "unfreeze",
      "frozen",
      () => `${writer} ended it`,
    );

    const isForWaves = verb.includes("--contexts");
    for (const hold of holds) {
      // waves.ts checks that a wave is opened only in its turn.
      const isItsJob = hold === "wave" ? isForWaves : isRevert && verb.startsWith("uninstall");
      const isLifted = isItsJob || (recordWrites === 0 && LIFTS[hold].test(verb));
      if (isLifted || after.meta.attempt !== before.meta.attempt || after.phase === "rolled-back") holds.delete(hold);
      else world.require(!goesForward && after.phase === "paused", "held", () => `${writer} lifted a hold: ${hold}`);
    }
    if (verb === "pause") holds.add("person");
    if (isForWaves && !isSameAttempt && after.phase === "paused") holds.add("wave");
  }

  private requireGitStartsNothingKnownBad(before: Stored, after: Stored, { who }: Line): void {
    const { revision } = after.meta.new;
    const isKnownBad = before.marksBad(revision) || revision === before.meta.new?.revision;
    this.world.require(who !== "driver" || !isKnownBad, "git", () => "the controller started a config again");
  }

  private onDriverWrite(before: Stored, after: Stored, { verb }: Line): void {
    const { world } = this;
    const candidate = after.meta.new;
    const rises = after.cutoff > before.cutoff || !candidate;
    const opensWave = verb?.includes("--contexts") && !rises;
    const staysStopped = !rises && after.phase !== "progressing";
    const mayWrite = before.phase === "progressing" || staysStopped || opensWave;
    world.require(mayWrite, "rollback", () => `a driver went on from ${before.phase}`);
    if (after.phase !== before.phase)
      world.count({ stable: "promotions", paused: "pauses" }[after.phase] ?? "rollbacks");
    // A revert passes no stage.
    if (before.isRevert) return;

    const nature = world.natureOf(before.meta.new.revision);
    world.require(candidate || !ALWAYS_HARMFUL.includes(nature), "evidence", () => `a ${nature} config was promoted`);
    // A person may decide to go on, and a fleet that starts no pod on the old side either can prove nothing.
    const isExcused =
      this.hasPersonActed || before.meta.old.lost || world.natureOf(before.meta.old.revision) === "podless";
    world.require(candidate || nature !== "podless" || isExcused, "test pod", () => "a podless config was promoted");
    const leftStage = !candidate || after.meta.progress?.stage > (before.meta.progress?.stage ?? Infinity);
    if (leftStage && before.cutoff > 0) this.requireEvidence(before);
    if (candidate && rises) this.requireWithinStage(before, after);
    if (candidate && rises) this.requirePace(before, after);
    if (leftStage) this.replacedCanaries = 0;
    else if (nature === "deadly" && after.meta.progress?.goal > before.meta.progress?.goal)
      this.onAnotherCanary(before);
  }

  private onAnotherCanary(before: Stored): void {
    const canaries = this.record.cluster.machines.filter(({ name }) => before.selects(name));
    if (canaries.every(({ left }) => left)) this.replacedCanaries++;
    const allowed = 1 + this.world.shape.strategy.maxMissing;
    this.world.require(this.replacedCanaries <= allowed, "canaries", () => "a stage went on losing them");
  }

  /** The nodes that a driver cannot have overlooked or set apart, between two cutoffs. */
  private steady(stored: Stored, from: number, to: number): Service[] {
    return this.record.steadySince(Date.parse(stored.meta.started)).filter(({ name }) => {
      const place = stored.placeOf(name);
      return place >= from && place < to && !isSkipped(name, stored);
    });
  }

  private said({ name }: Service, { attempt }: Stored, ...states: string[]): HeardReport[] {
    const reports = this.record.reports.get(name) ?? [];
    return reports.filter((report) => report.attempt === attempt && states.includes(report.state));
  }

  /** A stage reaches its share of the fleet. If that would add no node, it adds one. */
  private requireWithinStage(before: Stored, after: Stored): void {
    const { world } = this;
    const { goal, stage } = after.meta.progress;
    world.require(after.cutoff <= goal, "bounded", () => "a slice went past its stage");
    const last = before.meta.progress ?? { goal: before.cutoff, stage: before.cutoff === 0 ? -1 : stage };
    if (goal <= last.goal) return;
    const stages = world.shape.strategy.stages.map((each) => each.to ?? each);
    const share = stages[Math.min(stage, last.stage + 1)] ?? 100;
    const countBelow = (cutoff: number) => this.steady(after, 0, cutoff).length;
    const stated = typeof share === "number" ? countBelow((share * FULL) / 100) : parseInt(share);
    const [reached, allowed] = [countBelow(goal), Math.max(stated, countBelow(last.goal) + 1)];
    world.require(reached <= allowed, "bounded", () => `the stage ${share} reaches ${reached} nodes`);
  }

  private requireEvidence(stored: Stored): void {
    const { world, record } = this;
    const { strategy } = world.shape;
    const { store, machines } = record.cluster;
    const require = (holds, detail) => world.require(holds, "evidence", detail);
    const bakingMs = Date.parse(stored.meta.progress?.baking);
    const hasBakedSince = (sinceMs) => store.now() - sinceMs >= parseFloat(strategy.bake) - CLOCK_ERROR_MS;
    // A stage that waits for an approval has passed already.
    if (stored.meta.progress?.approved) return;
    require(hasBakedSince(bakingMs), () => "a stage did not bake");
    const { fromMs = Infinity, untilMs } = this.gap ?? {};
    const wasWatched = fromMs - bakingMs >= parseFloat(strategy.bake) - CLOCK_ERROR_MS || hasBakedSince(untilMs);
    require(wasWatched, () => "a stage passed on a bake that nobody watched");
    const bakedMs = bakingMs + parseFloat(strategy.bake) - CLOCK_ERROR_MS;
    // A driver whose clock is ahead may date a short bake later than the answers that followed it.
    const isAfterBake = ({ heardMs, answers }: HeardReport) =>
      heardMs >= bakedMs &&
      (heardMs >= bakingMs || (answers !== undefined && answers === stored.meta.progress.asked?.at));
    const vouches = (node) => !isSkipped(node.name, stored) && this.said(node, stored, "ready").some(isAfterBake);
    require(machines.some(vouches), () => "a stage passed with no node heard from");

    const nodes = this.steady(stored, 0, stored.cutoff);
    const unheard = nodes.filter((node) => !vouches(node)).map(({ name }) => name);
    require(unheard.length <= strategy.maxMissing + strategy.maxFailures, () => `a stage passed without ${unheard}`);

    const hasFailed = ({ name }: Service) => {
      const reports = record.reports.get(name) ?? [];
      const lastOld = reports.findLastIndex(({ heardMs }) => heardMs < store.now() - LAG_MS);
      const isFailure = ({ state, attempt }) => state === "failed" && attempt === stored.attempt;
      return lastOld >= 0 && reports.slice(lastOld).every(isFailure);
    };
    require(nodes.filter(hasFailed).length <= strategy.maxFailures, () => "a stage passed over failed nodes");
  }

  private requirePace(before: Stored, after: Stored): void {
    const { world } = this;
    const { strategy, hasNodes } = world.shape;
    const admitted = this.steady(after, before.cutoff, after.cutoff);
    if (admitted.length === 0) return;
    const isUnsettled = (node: Service) => this.said(node, after, "ready", "failed").length === 0;
    const unsettled = this.steady(after, 0, before.cutoff).filter(isUnsettled);
    const flying = [...unsettled, ...admitted];
    const names = () => `in flight together: ${flying.map(({ name }) => name)}`;
    const allowed = strategy.maxInFlight + Math.min(strategy.maxMissing, unsettled.length);
    world.require(flying.length <= allowed, "pacing", names);
    const isControlPlane = ({ machine }: Service) => machine.controlPlane;
    const addsOne = hasNodes && admitted.some(isControlPlane);
    world.require(!addsOne || flying.filter(isControlPlane).length === 1, "pacing", names);
  }
}

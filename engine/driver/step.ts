// The driver's whole judgement, with no I/O: a look at the rollout and the gates' rulings in, one move out.
import { formatDuration } from "../base/duration.js";
import { LIMITS } from "../base/limits.js";
import { plural } from "../base/text.js";
import { SPARE_CANARIES, withCanaries } from "../fleet/canaries.js";
import { cutoffSelecting, selects } from "../fleet/placement.js";
import { bakeMsOf, nextStage } from "../fleet/stages.js";
import { askedAfterBake, atDeadline, missingAllowed, unsettled, vanishedAllowed } from "../gates/fleet-gates.js";
import type { Activity, Ledger } from "../gates/ledger.js";
import type { Look } from "../gates/look.js";
import { mostSevere, type Answer } from "../gates/verdict.js";
import { counted, namesOf, withVerdict } from "../health/node-health.js";
import { usesDrain, withDisruption } from "../record/disruption.js";
import { pause } from "../record/holds.js";
import { purposeOf } from "../record/purpose.js";
import { attemptId, brokenSides, type RolloutRecord } from "../record/record.js";
import { formatPercent, FULL } from "../record/share.js";
import { storedProgress } from "../record/state.js";
import { amend, enterStage, iso, promote, withDetails, withProgress, type Stamp } from "../record/transitions.js";
import { verdictsOf, type Ruling } from "./admit.js";
import type { Until } from "./ending.js";
import { beginRollback, continueRollback } from "./going-back.js";
import { sliceOfStage, sliceOfWayOut } from "./slicer.js";

export interface StepInput extends Look {
  readonly rulings: readonly Ruling[];
  readonly by: string;
  readonly until: Until;
  /** Pace, but let no gate stop the advance. */
  readonly force: boolean;
  /** While nodes are out for a drain, or wait for one. That holds the next slice and the bake. */
  readonly drains?: { readonly verdict: Answer | undefined; readonly movedMs: number } | undefined;
  /** Since when this driver has seen the stage held up. */
  readonly blockedSinceMs: number | undefined;
}

export type Move =
  /** `rereads` marks a write that passes a stage or gives it up at the deadline. The reports are read once more first. */
  | { readonly kind: "write"; readonly record: RolloutRecord; readonly rereads?: boolean }
  | { readonly kind: "wait"; readonly forMs: number; readonly blocked?: boolean }
  | { readonly kind: "done" };

export interface Step extends Pick<Ledger, "code" | "activity" | "deadline"> {
  readonly move: Move;
}

type At = StepInput & Stamp;

const TICK_MS = 5000;
/** A driver that has just started, or just come through an outage, watches this long before it calls time. */
const LEAST_BLOCKED_MS = 60_000;
const MAX_DOWN_LISTED = 2000;
const MAX_WATCHED = 20;
/** Answers come at 500 a second, as the Leases of 5,000 kubelets do. */
const MS_PER_ANSWER = 2;

function write(record: RolloutRecord, code: Activity, activity: string, rereads = false): Step {
  return { move: { kind: "write", record, rereads }, code, activity };
}

function sleep(code: Activity, activity: string, forMs = TICK_MS, blocked = false): Step {
  return { move: { kind: "wait", forMs: Math.min(forMs, TICK_MS), blocked }, code, activity };
}

const done = (activity: string): Step => ({ move: { kind: "done" }, code: "ending", activity });

/** Nodes where the fleet is known, since the percentage that selects them is seldom a round one. */
function describeGoal({ record, health: { placement } }: At, goal: number): string {
  const total = placement.nodes.length;
  if (goal === FULL && total > 0 && placement.countAt(record.cutoff) === total)
    return "100%, for nodes that join later";
  return total === 0
    ? formatPercent(goal)
    : `${placement.countAt(goal).toLocaleString("en")} of ${plural(total, "node")}`;
}

function failedNodes({ health }: At): string[] {
  return namesOf(withVerdict(health.new, "failed", "kubelet-down").slice(0, LIMITS.failuresPerAttempt));
}

function pauseFor(at: At, code: string, message: string): Step {
  return write(
    withDetails(pause(at.record, "gate", { code, message }, at), { failed: failedNodes(at) }),
    "ending",
    "Pausing",
  );
}

function failFor(at: At, message: string): Step {
  const { name, onFailure } = purposeOf(at.record);
  if (onFailure === "pause") return pauseFor(at, `${name}-failed`, message);
  const pacedBy = at.strategy.pacedRollback ? at.health : undefined;
  const rollback = { goal: 0, reason: { code: "failed", message }, pacedBy, failed: failedNodes(at) };
  return write(beginRollback(at.record, rollback, at), "going-back", "Rolling back");
}

/** Waits, or if that has gone on past the deadline, rolls back or pauses. */
function waitUntilDeadline(at: At, code: Activity, reason: string, beganMs = 0): Step {
  const { record, nowMs, strategy, blockedSinceMs = nowMs } = at;
  // Before the first slice nothing has moved, so the deadline counts from when this wait began.
  const movedMs = storedProgress(record) ? Date.parse(at.progress.moved) : blockedSinceMs;
  const bakedMs = at.bakeEndsMs <= nowMs ? Date.parse(askedAfterBake(at) ?? "") || at.bakeEndsMs : 0;
  const sinceMs = Math.max(movedMs, beganMs, at.drains?.movedMs ?? 0, bakedMs);
  const watchedMs = blockedSinceMs + Math.min(strategy.deadlineMs, LEAST_BLOCKED_MS);
  const endsMs = Math.max(sinceMs + strategy.deadlineMs, watchedMs);
  if (nowMs < endsMs) return { ...sleep(code, reason, endsMs - nowMs, true), deadline: new Date(endsMs).toISOString() };
  const answer = atDeadline(at, reason);
  const fails = answer.outcome === "fail" && !at.force;
  const ending = fails ? failFor(at, answer.reason) : pauseFor(at, "deadline", answer.reason);
  return ending.move.kind === "write" ? { ...ending, move: { ...ending.move, rereads: true } } : ending;
}

/** A wait, if any gate says so of those whose "wait" holds up these things. */
function waitForGates(at: At, ...held: Ruling["holds"][]): Step | undefined {
  const waiting = at.rulings.filter((each) => each.outcome === "wait" && !each.bakesAgain && held.includes(each.holds));
  const ruling = waiting.find(({ holds }) => holds === "schedule") ?? waiting[0];
  if (!ruling || at.force) return undefined;
  if (ruling.holds === "schedule") return sleep("waiting-for-window", ruling.message);
  return waitUntilDeadline(at, "waiting-for-gate", ruling.message, ruling.beganMs);
}

function nextSlice({ record, health, force, rulings }: At, goal: number): number {
  return sliceOfStage(record, Math.min(goal, ...rulings.map(({ ceiling = FULL }) => ceiling)), health, force);
}

function raisePercent(at: At, goal: number): Step {
  const waiting = waitForGates(at, "slice", "schedule");
  if (waiting) return waiting;
  const cutoff = nextSlice(at, goal);
  if (cutoff === at.record.cutoff)
    return waitUntilDeadline(at, "waiting-for-nodes", unsettled(at)?.reason ?? "Waiting for nodes to settle.");
  const progress = { ...at.progress, goal, moved: iso(at), baking: undefined };
  return write(withProgress(at.record, progress, cutoff), "moving", `Moving to ${describeGoal(at, goal)}`);
}

/** If every node of this stage is gone, down or tolerated, nothing has tested the candidate, so admit one more. */
function admitAnotherCanary(at: At): Step | undefined {
  const ofThisStage = at.awaited.filter(({ bucket }) => !selects(at.progress.from, bucket));
  if (withVerdict(ofThisStage, "ok", "pending").length > 0) return undefined;
  if (withVerdict(at.awaited, "missing").length > missingAllowed(at)) return undefined;
  const [next] = counted(at.health.old);
  if (!next) return undefined;
  // The nodes gate judges the canaries that it sees vanish. These counts are in the record, so they hold even if no
  // driver saw them go. Nothing says why those went, so this never rolls back.
  const { goal, extraCanaries = 0, lostCanaries = 0 } = at.progress;
  const lastIsHere = ofThisStage.some(({ bucket }) => extraCanaries === 0 || cutoffSelecting(bucket) === goal);
  const counts = { extraCanaries: extraCanaries + 1, lostCanaries: lostCanaries + Number(!lastIsHere) };
  // A canary that stays was tolerated, or was down already.
  const gone = counts.extraCanaries - ofThisStage.filter(({ node }) => !node.leaving).length;
  if (counts.lostCanaries > vanishedAllowed(at) || gone > SPARE_CANARIES + missingAllowed(at))
    return pauseFor(at, "gate", `No canary of this stage lasted: they were removed ${gone} times.`);
  return raisePercent({ ...at, progress: { ...at.progress, ...counts } }, cutoffSelecting(next.bucket));
}

/** The fleet may have changed since `start`. At 0% other canaries can be pinned, and no node moves. */
function renewCanaries({ record, strategy, health, nowMs }: At): Step | undefined {
  const [first] = strategy.stages;
  if (!first || record.cutoff > 0 || record.meta.canaries === undefined) return undefined;
  const order = withCanaries(record.meta, first.share, health.nodes, nowMs);
  return order === record.meta ? undefined : write(amend(record, order), "moving", "Choosing the first canaries");
}

function leaveStage(at: At): Step {
  const { record, strategy, progress, health } = at;
  if (record.cutoff >= FULL) return write(promote(record, at), "ending", "Promoting", true);
  const next = nextStage(strategy, progress.stage, record.cutoff, health.placement);
  const goal = describeGoal(at, next.goal);
  if (next.approve && !progress.approved) {
    const reason = { code: "approval", message: `The stage at ${formatPercent(next.goal)} needs approval.` };
    return write(pause(withProgress(record, progress), "approval", reason, at), "ending", "Waiting for approval");
  }
  const entered = enterStage(record, next, nextSlice(at, next.goal), at);
  const entering = write(entered, "moving", `Moving to ${goal}`, record.cutoff > 0);
  return waitForGates(at, "slice", "schedule") ?? renewCanaries(at) ?? entering;
}

function bakeAgain(at: At): Step | undefined {
  if (at.force || !at.rulings.some(({ bakesAgain }) => bakesAgain)) return undefined;
  return write(withProgress(at.record, { ...at.progress, baking: iso(at) }), "baking", "Baking again");
}

/** A stage passes only on reports that were made after its bake, so its nodes are asked when nothing else holds it up. */
function askNodes(at: At): Step | undefined {
  const { record, progress, strategy, health, nowMs } = at;
  const ageMs = nowMs - Date.parse(askedAfterBake(at) ?? "");
  // No wait for answers lasts longer than this. After another kind of wait, such as for a window, they are too old.
  if (at.force || strategy.evidence === "none" || ageMs <= strategy.deadlineMs + LEAST_BLOCKED_MS) return undefined;
  // Whoever resumed it may have a clock that is a little ahead.
  const askedAt = iso({ ...at, nowMs: Math.max(nowMs, Date.parse(progress.resumed ?? "") || 0) });
  const asked = { at: askedAt, spreadMs: health.new.length * MS_PER_ANSWER };
  return write(withProgress(record, { ...progress, asked }), "waiting-for-nodes", "Asking the nodes how they are");
}

/** Only its agent can tell a dead kubelet, which fails the stage, from a lost machine, which may be tolerated. */
function watchDownNodes({ record, progress, health }: At): Step | undefined {
  const down = withVerdict(health.new, "missing").filter(({ downSinceMs }) => downSinceMs !== undefined);
  const watched = namesOf(down.filter(({ report }) => report?.promptMs !== undefined)).slice(0, MAX_WATCHED);
  if (watched.every((name) => progress.watched?.includes(name))) return undefined;
  return write(withProgress(record, { ...progress, watched }), "waiting-for-nodes", "Asking the nodes that are down");
}

function waitForDrains(at: At): Step | undefined {
  const { record, health, drains, nowMs, bakeEndsMs } = at;
  const { new: candidate } = record.meta;
  if (!drains?.verdict || !candidate || record.cutoff === 0) return undefined;
  // A node's own config can call for a drain where the two sides alone do not. The way back will need one too.
  const isAsked = health.new.some(({ report }) => report?.drain && report.attempt === attemptId(record));
  if (isAsked && record.sealed && !usesDrain(candidate))
    return write(amend(record, { new: withDisruption(candidate, "drain") }), "draining", "Draining");
  if (drains.verdict.outcome === "pause") return pauseFor(at, "deadline", drains.verdict.reason);
  const isBaking = nowMs < bakeEndsMs && bakeEndsMs < Infinity;
  return isBaking ? undefined : waitUntilDeadline(at, "draining", drains.verdict.reason);
}

/** A stage goes through these in order: its slices, settling, the bake, and a last word from every gate. */
function stepThroughStage(at: At): Step {
  const { record, progress, nowMs, until } = at;
  const testing = waitForGates(at, "all");
  if (until === "reached" && record.cutoff >= progress.goal) return testing ?? done("Done");
  // A gap in watching is no evidence of health, so the bake begins again.
  if (progress.baking !== undefined && progress.baking < (at.unwatchedUntil ?? ""))
    return write(withProgress(record, { ...progress, moved: iso(at), baking: undefined }), "baking", "Baking again");
  const held = waitForDrains(at) ?? testing;
  if (held) return held;
  if (record.cutoff < progress.goal) return raisePercent(at, progress.goal);
  if (until === "settled" && at.health.new.length === 0) return done("Done");
  if (record.cutoff === 0) return leaveStage(at);
  const replacement = until === "promoted" ? admitAnotherCanary(at) : undefined;
  if (replacement) return replacement;

  const bakeMs = bakeMsOf(at.strategy, progress);
  if (progress.baking === undefined || until === "settled") {
    const waiting = unsettled(at);
    if (waiting) return waitUntilDeadline(at, "waiting-for-nodes", waiting.reason);
    if (until === "settled") return waitForGates(at, "slice") ?? done("Settled");
    return write(withProgress(record, { ...progress, baking: iso(at) }), "baking", "Baking");
  }
  if (nowMs < at.bakeEndsMs) return sleep("baking", `Baking for ${formatDuration(bakeMs)}`, at.bakeEndsMs - nowMs);
  const waiting = waitForGates(at, "stage", "slice");
  if (waiting) return waiting;
  const leaving = bakeAgain(at) ?? leaveStage(at);
  return (leaving.move.kind === "write" ? askNodes(at) : undefined) ?? leaving;
}

/** The slices of a revert, and then its promotion. */
function stepOut(at: At): Step {
  const { record, health, nowMs } = at;
  const progress = { ...at.progress, goal: FULL };
  const { cutoff, from, inFlight } = sliceOfWayOut(record, progress, health, nowMs);
  const activity = "Reverting in slices";
  if (record.cutoff >= FULL && inFlight.length === 0) return write(promote(record, at), "ending", activity);
  if (cutoff === record.cutoff && storedProgress(record)) return sleep("going-back", activity, 1000, true);
  return write(withProgress(record, { ...progress, from, moved: iso(at) }, cutoff), "going-back", activity);
}

/** For a record that is moving. */
export function step(at: StepInput): Step {
  const { record } = at;
  if (record.state.name === "rolling-back") {
    const next = continueRollback(record, at.health, at);
    const activity = `Rolling back to ${describeGoal(at, record.state.retreat.goal)} in slices`;
    return next === record
      ? sleep("going-back", activity, at.strategy.deadlineMs / 4)
      : write(next, "going-back", activity);
  }
  if (brokenSides(record).length > 0) return pauseFor(at, "seal", "A side was edited in place, which breaks its seal.");
  const worst = at.force ? undefined : mostSevere(at.rulings);
  if (worst?.outcome === "fail") return failFor(at, worst.message);
  if (worst?.outcome === "pause") return pauseFor(at, "gate", worst.message);
  return purposeOf(record).isWayOut ? stepOut(at) : (watchDownNodes(at) ?? stepThroughStage(at));
}

/** What the next look needs to know, be it by this driver or another. */
export function ledgerAfter(at: StepInput, { move, ...said }: Step, earlier: Ledger | undefined): Ledger {
  const { record, health, vanished, unwatchedUntil } = at;
  const next = move.kind === "write" ? move.record : record;
  const admitted = health.old.filter(({ bucket }) => selects(next.cutoff, bucket));
  const down = [...withVerdict(health.new, "excluded"), ...admitted].filter(
    (node) => node.downSinceMs !== undefined && !node.isBooting,
  );
  const baking = storedProgress(next)?.baking;
  const bakeBegins = baking !== undefined && baking !== at.progress.baking;
  return {
    ...{ attempt: attemptId(record) ?? "", at: iso(at), ...said, vanished, unwatchedUntil },
    // The verdicts that began a rollback stand while it goes on.
    verdicts: record.state.name === "rolling-back" ? (earlier?.verdicts ?? []) : verdictsOf(at, at.rulings),
    tests: at.rulings.find(({ tests }) => tests)?.tests ?? earlier?.tests,
    down: namesOf(down.slice(0, MAX_DOWN_LISTED)),
    awaited: bakeBegins ? { baking, buckets: health.new.map(({ bucket }) => bucket) } : earlier?.awaited,
  };
}

// The driver's whole judgement, with no I/O: the record and what is known of the fleet in, one move out.
import type { Ledger } from "../gates/ledger.js";
import { isControlPlane } from "../fleet/node.js";
import { atDeadline, missingAllowed, unsettled, type StageFacts } from "../gates/fleet-gates.js";
import { called, counted, namesOf } from "../health/node-health.js";
import { mostSevere, type Verdict } from "../gates/verdict.js";
import { formatDuration } from "../base/duration.js";
import { sealIsBroken, type Progress, type RolloutRecord } from "../record/record.js";
import { formatPercent, FULL } from "../record/share.js";
import { bakeMsOf, nextStage, progressOf } from "../fleet/stages.js";
import { allowed, DEFAULT_IN_FLIGHT, type Strategy } from "../record/strategy.js";
import { amend, enterStage, logged, lower, pause, promote, rollBack, type Stamp } from "../record/transitions.js";
import { withinWindows } from "../record/window.js";
import { describeOutsiders } from "../status/status.js";
import type { Survey } from "../health/survey.js";
import { fleetVerdicts, stageFacts, type Sight } from "./assess.js";
import { sliceUp } from "./pacing.js";
import { retreatCutoff } from "./retreat.js";

/** How far to drive: to promotion, until the present goal has settled, or only until it is written. */
export type Until = "promoted" | "settled" | "reached";

/** The latest answers of the gates that have to be asked, for this stage. */
export interface Asked {
  readonly verdicts: readonly Verdict[];
  readonly atMs: number;
  /** They were asked after the bake had ended. */
  readonly baked: boolean;
}

export interface StepInput extends Omit<Sight, "standings" | "nowMs"> {
  /** Progressing, or in a paced rollback. */
  readonly record: RolloutRecord;
  readonly strategy: Strategy;
  readonly survey: Survey;
  readonly stamp: Stamp;
  readonly until: Until;
  /** Pace, but let no failure stop the advance. */
  readonly force: boolean;
  /** Undefined when there are no such gates; null when they have not answered for this stage. */
  readonly asked: Asked | null | undefined;
  /** Since when this driver has seen the stage held up. */
  readonly blockedSinceMs: number | undefined;
}

export type Move =
  /** `passing` marks a write that lets a stage through, for which the evidence is read once more. */
  | { readonly kind: "write"; readonly record: RolloutRecord; readonly passing?: boolean }
  | { readonly kind: "ask"; readonly baked: boolean }
  | { readonly kind: "wait"; readonly forMs: number; readonly blocked?: boolean }
  | { readonly kind: "done" };

export interface Step extends Pick<Ledger, "activity" | "verdicts" | "down" | "awaited"> {
  readonly move: Move;
}

type Decision = Pick<Step, "move" | "activity">;

interface Situation extends StepInput {
  readonly nowMs: number;
  readonly progress: Progress;
  readonly facts: StageFacts;
  readonly verdicts: readonly Verdict[];
  /** Infinity until the bake begins. */
  readonly bakeEndsMs: number;
}

const TICK_MS = 5000;
/** A driver that has just started, or just come through an outage, watches this long before it calls time. */
const LEAST_BLOCKED_MS = 60_000;
const MAX_DOWN_LISTED = 2000;

const write = (record: RolloutRecord, activity: string, passing = false): Decision => ({
  move: { kind: "write", record, passing },
  activity,
});
const sleep = (activity: string, forMs = TICK_MS): Decision => ({
  move: { kind: "wait", forMs: Math.min(forMs, TICK_MS) },
  activity,
});
const timeOf = ({ nowMs }: Situation) => new Date(nowMs).toISOString();

function halt({ record, strategy, survey, stamp, nowMs }: Situation, { gate, outcome, reason }: Verdict): Decision {
  const named = ["reports", "nodes", "deadline", "seal"].includes(gate);
  const why = {
    code: gate === "deadline" || gate === "seal" ? gate : "gate",
    message: named ? reason : `Gate ${gate}: ${reason}`,
  };
  if (outcome !== "fail") return write(pause(record, why, stamp), "Pausing");
  const cutoff = strategy.pacedRollback ? retreatCutoff(record, 0, strategy, survey.standings, nowMs) : 0;
  return write(rollBack(record, 0, cutoff, { ...why, code: "failed" }, stamp), "Rolling back");
}

/** Waits, or if that has gone on past the deadline, rolls back or pauses. */
function blocked(at: Situation, reason: string): Decision {
  const { nowMs, progress, strategy } = at;
  const sinceMs = Math.max(Date.parse(progress.moved), at.bakeEndsMs <= nowMs ? at.bakeEndsMs : 0);
  const watchedMs = (at.blockedSinceMs ?? nowMs) + Math.min(strategy.deadlineMs, LEAST_BLOCKED_MS);
  const leftMs = Math.max(sinceMs + strategy.deadlineMs, watchedMs) - nowMs;
  if (leftMs > 0) return { move: { kind: "wait", forMs: Math.min(leftMs, TICK_MS), blocked: true }, activity: reason };
  const answer = atDeadline(at.facts.rollCall, Date.parse(at.record.meta.started ?? "") || 0, reason);
  return halt(at, { gate: "deadline", ...answer, ...(at.force && { outcome: "pause" }) });
}

/** The furthest cutoff towards `goal` that pacing allows now. */
function slice({ facts, strategy, survey, record, force }: Situation, goal: number): number {
  const reverting = called(facts.rollCall.new, "failed").filter(
    ({ report }) => !force && report?.revision === undefined,
  );
  const unsettledNodes = [...called(facts.rollCall.new, "pending", "missing", "sick"), ...reverting];
  const missing = called(unsettledNodes, "missing", "sick").length;
  const moving = unsettledNodes.length - (force ? missing : Math.min(missing, missingAllowed(facts)));
  const limit = Math.max(1, allowed(strategy.maxInFlight ?? DEFAULT_IN_FLIGHT, survey.standings.length));
  // A missing control-plane node is never tolerated here: taking a second one down could cost the quorum.
  const controlPlaneMoving = unsettledNodes.some(({ node }) => isControlPlane(node));
  const flight = { room: Math.max(0, limit - moving), controlPlaneMoving, idle: moving === 0 && !controlPlaneMoving };
  const cutoff = sliceUp(survey.standings, record.cutoff, goal, flight);
  // Every write goes to every node, so a slice waits for half of the room, unless it is the stage's last.
  return cutoff < goal && flight.room * 2 < limit ? record.cutoff : cutoff;
}

/** Why the percentage may not rise at all just now, if there is a reason. */
function barred(at: Situation): Decision | undefined {
  if (at.force) return undefined;
  if (at.survey.outsiders.length > 0) return blocked(at, describeOutsiders(at.survey.outsiders));
  const { windows, timeZone, spec } = at.strategy;
  if (at.until !== "promoted" || withinWindows(windows, timeZone, at.nowMs)) return undefined;
  return sleep(`Waiting for a time window: ${spec.windows?.join(", ") ?? ""} (${timeZone})`);
}

function climb(at: Situation, goal: number): Decision {
  const bar = barred(at);
  if (bar) return bar;
  const cutoff = slice(at, goal);
  if (cutoff === at.record.cutoff) return blocked(at, unsettled(at.facts)?.reason ?? "Waiting for nodes to settle.");
  const progress = { ...at.progress, goal, moved: timeOf(at), baking: undefined };
  return write(amend(at.record, { progress }, cutoff), `Moving to ${formatPercent(goal)}`);
}

/** The stage's own nodes are all gone, down or tolerated, so it takes one more: it must have a witness. */
function raisedGoal({ facts, progress }: Situation): number | undefined {
  const added = facts.awaited.filter(({ bucket }) => bucket >= progress.from);
  const tolerable = called(facts.awaited, "missing").length <= missingAllowed(facts);
  const next = counted(facts.rollCall.old)[0];
  return next && tolerable && called(added, "ok", "pending").length === 0 ? next.bucket + 1 : undefined;
}

function leaveStage(at: Situation): Decision {
  const { record, strategy, progress, stamp } = at;
  if (record.cutoff >= FULL) return write(promote(record, stamp), "Promoting", true);
  const next = nextStage(strategy, progress.stage, record.cutoff, at.survey.buckets);
  const goal = formatPercent(next.goal);
  if (next.approve && !progress.approved) {
    const reason = { code: "approval", message: `The stage at ${goal} needs approval.` };
    return write(pause(amend(record, { progress }), reason, stamp), "Waiting for approval");
  }
  return (
    barred(at) ?? write(enterStage(record, next, slice(at, next.goal), stamp), `Moving to ${goal}`, record.cutoff > 0)
  );
}

function decide(at: Situation): Decision {
  const { record, progress, facts, asked, nowMs, until } = at;
  const worst = mostSevere(at.verdicts);
  if (worst && !at.force && (worst.outcome === "fail" || worst.outcome === "pause")) return halt(at, worst);

  // Asked gates begin with the first bake, since before it no node can have been affected.
  const baked = nowMs >= at.bakeEndsMs;
  const bakeMs = bakeMsOf(at.strategy, progress);
  const askEveryMs = Math.min(15_000, Math.max(1000, bakeMs / 2));
  const asking = asked !== undefined && (progress.baking !== undefined || progress.from > 0);
  const askInMs = !asking ? Infinity : asked?.baked === baked ? asked.atMs + askEveryMs - nowMs : 0;
  if (askInMs <= 0) return { move: { kind: "ask", baked }, activity: "Asking the gates" };

  if (record.cutoff < progress.goal) return climb(at, progress.goal);
  if (until === "reached" || (until === "settled" && facts.rollCall.new.length === 0))
    return { move: { kind: "done" }, activity: "Done" };
  if (record.cutoff === 0) return leaveStage(at);
  const raised = until === "promoted" ? raisedGoal(at) : undefined;
  if (raised !== undefined) return climb(at, raised);

  if (progress.baking === undefined || until === "settled") {
    const waiting = unsettled(facts);
    if (waiting) return blocked(at, waiting.reason);
    if (until === "settled") return { move: { kind: "done" }, activity: "Settled" };
    return write(amend(record, { progress: { ...progress, baking: timeOf(at) } }), "Baking");
  }
  if (!baked) return sleep(`Baking for ${formatDuration(bakeMs)}`, Math.min(at.bakeEndsMs - nowMs, askInMs));
  if (worst?.outcome !== "wait") return leaveStage(at);
  const held = blocked(
    at,
    worst.gate === "reports" || worst.gate === "nodes" ? worst.reason : `Gate ${worst.gate}: ${worst.reason}`,
  );
  return held.move.kind === "wait"
    ? { ...held, move: { ...held.move, forMs: Math.min(held.move.forMs, askInMs) } }
    : held;
}

function retreat(at: Situation, goal: number): Decision {
  const { record, stamp } = at;
  const cutoff = retreatCutoff(record, goal, at.strategy, at.survey.standings, at.nowMs);
  const activity = `Rolling back to ${formatPercent(goal)} in slices`;
  if (cutoff === record.cutoff && cutoff > goal) return sleep(activity, at.strategy.deadlineMs / 4);
  const next = lower(record, goal, cutoff, stamp);
  return write(cutoff > goal ? next : logged(next, stamp, "rolled-back"), activity);
}

export function step(input: StepInput): Step {
  const { record, strategy, survey } = input;
  const { nowMs } = input.stamp;
  const progress = progressOf(record, strategy, survey.buckets, nowMs);
  const facts = stageFacts(strategy, progress, { ...input, standings: survey.standings, nowMs });
  const verdicts = record.cutoff === 0 ? [] : [...fleetVerdicts(facts), ...(input.asked?.verdicts ?? [])];
  const bakeEndsMs = (facts.bakingSinceMs ?? Infinity) + bakeMsOf(strategy, progress);
  const at = { ...input, nowMs, progress, facts, verdicts, bakeEndsMs };

  const { retreat: descent } = record.meta;
  const decision = descent
    ? retreat(at, descent.goal)
    : sealIsBroken(record, "old") || sealIsBroken(record, "new")
      ? halt(at, { gate: "seal", outcome: "pause", reason: "A side was edited in place, which breaks its seal." })
      : decide(at);

  const next = decision.move.kind === "write" ? decision.move.record : record;
  const admitted = facts.rollCall.old.filter(({ bucket }) => bucket < next.cutoff);
  const down = [...called(facts.rollCall.new, "apart"), ...admitted].filter((node) => node.downSinceMs !== undefined);
  const baking = next.meta.progress?.baking;
  const begun = baking !== undefined && baking !== progress.baking;
  const awaited = begun ? { baking, buckets: facts.rollCall.new.map(({ bucket }) => bucket) } : input.ledger?.awaited;
  return { ...decision, verdicts, down: namesOf(down.slice(0, MAX_DOWN_LISTED)), awaited };
}

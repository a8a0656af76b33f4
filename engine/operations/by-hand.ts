// One look at the gates, for `advance`, `promote`, `assign` and `plan`. They stop where a driver would.
import { scoped } from "../base/clock.js";
import { refused } from "../base/errors.js";
import { listSome, plural } from "../base/text.js";
import { Gates, type Ruling } from "../driver/admit.js";
import type { GateContext } from "../driver/judge.js";
import type { FleetNode } from "../fleet/node.js";
import { bakeMsOf, stagesAhead } from "../fleet/stages.js";
import { doubtsOf } from "../gates/fit.js";
import type { Look } from "../gates/look.js";
import { markUnchecked } from "../gates/workload/unchecked.js";
import { namesOf } from "../health/node-health.js";
import type { RolloutRecord } from "../record/record.js";
import { phaseOf } from "../record/state.js";
import { withDetails } from "../record/transitions.js";
import { withinWindows } from "../record/window.js";

/** What the gates say of giving the candidate to `entering` now. */
export function admitOnce(
  context: GateContext,
  look: Look,
  entering: readonly FleetNode[],
  signal?: AbortSignal,
): Promise<Ruling[]> {
  const names = entering.map(({ name }) => name);
  return scoped(signal, (scope) => new Gates(context).admit(look, names, scope));
}

/** A person need not wait for nodes that are only slow, or for a bake. */
export const stopsPerson = ({ outcome, isFirm }: Ruling) => outcome === "fail" || outcome === "pause" || !!isFirm;

/** Throws the first ruling that stops a person. `override` says how to go on regardless. Returns warnings. */
export function requireAdmitted(rulings: readonly Ruling[], override: string, force = false): string[] {
  const stops = rulings.filter(stopsPerson);
  const [first] = stops;
  if (first && !force) {
    const [code, remedy] = first.refusal;
    throw first.error ?? refused(code, first.reason, { next: `${remedy}, or to go on regardless: ${override}` });
  }
  return [...stops.map(({ reason }) => reason), ...rulings.flatMap(({ fit }) => (fit ? doubtsOf(fit) : []))];
}

/** What a person should know of the fleet, although no gate stops for it. */
export function fleetWarnings({ health }: Look): string[] {
  if (!health.nodes.some(({ report }) => report))
    return ["No agent has reported, so nothing shows how nodes are taking the candidate."];
  const warnings: string[] = [];
  const lagging = namesOf(health.new.filter(({ state }) => !["updated", "failed", "skipped"].includes(state)));
  if (lagging.length > 0)
    warnings.push(
      `${plural(lagging.length, "node")} selected earlier cannot be seen running it: ${listSome(lagging)}.`,
    );
  const unhealthy = namesOf(health.old.filter(({ state }) => state === "unhealthy"));
  if (unhealthy.length > 0)
    warnings.push(`Unhealthy on the old side, which does not count against the candidate: ${listSome(unhealthy)}.`);
  return warnings;
}

/** What a step to `goal` goes without, where a driver would not have. A promotion is a step from 100% to 100%. */
function skippedByHand({ record, strategy, progress, health, nowMs, bakingSinceMs = nowMs }: Look, goal: number) {
  const rises = goal > record.cutoff;
  const leavesStage = record.cutoff > 0 && (!rises || goal > progress.goal);
  const ahead = stagesAhead(strategy, progress.stage, progress.goal, health.placement);
  const reached = ahead.filter((stage) => stage.goal <= goal);
  const wentWithout = {
    stages: reached.some((stage) => stage.goal < goal),
    approval: reached.some(({ approve }) => approve) && !progress.approved,
    bake: leavesStage && nowMs - bakingSinceMs < bakeMsOf(strategy, progress),
    gates: leavesStage,
    window: rises && !withinWindows(strategy.windows, strategy.timeZone, nowMs),
    pause: phaseOf(record) === "paused",
  };
  return Object.entries(wentWithout).flatMap(([name, isSkipped]) => (isSkipped ? name : []));
}

/** `next`, with what the step to `goal` skipped and overrode in the event that it logged. */
export function withStepDetails(
  next: RolloutRecord,
  look: Look,
  {
    goal,
    rulings,
    force,
  }: { readonly goal: number; readonly rulings: readonly Ruling[]; readonly force?: boolean | undefined },
): RolloutRecord {
  const overrode = rulings.filter(stopsPerson).map(({ gate }) => gate);
  const detailed = withDetails(next, { forced: force, overrode, skipped: skippedByHand(look, goal) });
  return markUnchecked(look.record, detailed, rulings);
}

// Which nodes have a canary's mark: cordoned until they pass their test pod, or kept from autoscalers. Pure.
import { LIMITS } from "../../base/limits.js";
import { canaryStepOf, type CanaryStep, type DrainMark } from "../../fleet/drain-mark.js";
import { selects, sideOf } from "../../fleet/placement.js";
import type { Finding, Look } from "../../gates/look.js";
import { needsCordon } from "../../gates/test-pod/tests.js";
import { counted, namesOf } from "../../health/node-health.js";
import { usesDrain } from "../../record/disruption.js";
import { purposeOf } from "../../record/purpose.js";
import { attemptId } from "../../record/record.js";
import { phaseOf } from "../../record/state.js";
import type { Until } from "../ending.js";
import { isListening, type DrainFacts } from "./plan.js";

export interface Canaries {
  readonly attempt: string | undefined;
  readonly steps: ReadonlyMap<string, CanaryStep>;
}

/** Stands for the attempt in the marks of a move between groups, which no record tells of. */
const MOVE = "move";

/**
 * What the attempt's own driver wants. An autoscaler removes an empty node first, and a drain empties one. So the first
 * nodes of a stage that drains are kept until its verdict, as are those of the first stage.
 */
export function canariesOf(at: Look & { readonly rulings: readonly Finding[]; readonly until: Until }): Canaries {
  const { record, strategy, progress, health, rulings, until } = at;
  const purpose = purposeOf(record);
  const willBake = until === "promoted" && !purpose.isWayOut && at.nowMs < at.bakeEndsMs + strategy.deadlineMs;
  const keeps = willBake && (progress.from === 0 || usesDrain(record.meta.new));
  const ofThisStage = keeps ? counted(health.new).filter(({ bucket }) => !selects(progress.from, bucket)) : [];
  const tests = rulings.find((ruling) => ruling.tests)?.tests ?? [];
  return {
    attempt: purpose.name === "move" ? MOVE : attemptId(record),
    steps: new Map<string, CanaryStep>([
      ...namesOf(ofThisStage.slice(0, LIMITS.kindsPinned)).map((name) => [name, "kept"] as const),
      ...tests.filter(needsCordon).map(({ node }) => [node, "testing"] as const),
    ]),
  };
}

type Seen = Omit<DrainFacts, "canaries" | "attempt">;

/** Whether it still runs a candidate that it has been told to leave. */
export function isOnItsWayBack(name: string, { record, reports, nowMs }: Seen): boolean {
  const report = reports.get(name);
  if (!report || !isListening(report, nowMs) || sideOf(record, name) !== "old") return false;
  return report.state === "applying" || (report.side === "new" && report.attempt !== record.meta.old.attempt);
}

/** What any other driver leaves in place. A cordon whose driver has died lasts one deadline, and so does one on the way back. */
export function canariesLeftBy(seen: Seen): [string, CanaryStep][] {
  const { ref, record, nodes, nowMs, deadlineMs } = seen;
  const hasJustEnded = nowMs - Date.parse(record.meta.events.at(-1)?.at ?? "") < deadlineMs;
  function stays(name: string, { step, attempt, at }: DrainMark): boolean {
    const isYoung = nowMs - Date.parse(at) < deadlineMs;
    const isUnderWay = attempt === MOVE ? isYoung : phaseOf(record) === "progressing" && attempt === attemptId(record);
    return step === "kept" ? isUnderWay : (isYoung && isUnderWay) || (hasJustEnded && isOnItsWayBack(name, seen));
  }
  const left: [string, CanaryStep][] = [];
  for (const { name, drain: mark } of nodes.values()) {
    const step = canaryStepOf(mark);
    if (step && mark?.record === ref && stays(name, mark)) left.push([name, step]);
  }
  return left;
}

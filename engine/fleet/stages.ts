import { refused } from "../base/errors.js";
import type { Progress, RolloutRecord } from "../record/record.js";
import { formatShare, FULL, type Share } from "../record/share.js";
import { storedProgress } from "../record/state.js";
import type { Strategy } from "../record/strategy.js";
import type { Placement } from "./placement.js";

/** Undefined where the fleet is not known. */
type Known = Placement | undefined;

export function cutoffOf(share: Share, placement: Known): number {
  if ("cutoff" in share) return share.cutoff;
  if (!placement) {
    throw refused("no-fleet", `${formatShare(share)} is a count, and the fleet is not known.`, {
      next: "Give a percentage, or name the nodes with --fleet FILE.",
    });
  }
  return placement.cutoffWithin(share.nodes);
}

/** The last stage that `cutoff` has reached; -1 below the first. */
export function stageAt(strategy: Strategy, cutoff: number, placement: Known): number {
  const ahead = strategy.stages.findIndex(({ share }) =>
    "cutoff" in share ? share.cutoff > cutoff : cutoff < (placement ? cutoffOf(share, placement) : 1),
  );
  return (ahead === -1 ? strategy.stages.length : ahead) - 1;
}

/** Where the record stands. One that no driver or `advance` has placed is at the start of its present percentage. */
export function progressOf(record: RolloutRecord, strategy: Strategy, placement: Known, nowMs: number): Progress {
  const progress = storedProgress(record);
  if (progress) return progress;
  const now = new Date(nowMs).toISOString();
  const stage = record.cutoff === 0 ? -1 : stageAt(strategy, record.cutoff, placement);
  return { stage, from: 0, goal: record.cutoff, entered: record.meta.started ?? now, moved: now };
}

export interface NextStage {
  readonly stage: number;
  readonly goal: number;
  readonly approve: boolean;
}

/** Nodes that are pinned last get a stage of their own, so a step that would take them with others stops before them. */
function shortOfLast(goal: number, cutoff: number, placement: Known): number {
  if (!placement) return goal;
  const others = placement.countAt(placement.cutoffBeforeLast);
  const takesBoth = placement.countAt(cutoff) < others && others < placement.countAt(goal);
  return takesBoth ? placement.cutoffBeforeLast : goal;
}

/** Whether this is the part of the final stage that comes before the nodes which are pinned last. */
export function isBeforeLast(strategy: Strategy, { stage, goal }: Pick<NextStage, "stage" | "goal">): boolean {
  return stage === strategy.stages.length - 1 && goal < FULL;
}

/** The stage after `stage`, raised until it selects a new node. Once every node is selected, only 100% is left. */
export function nextStage(strategy: Strategy, stage: number, cutoff: number, placement: Known): NextStage {
  const last = strategy.stages.length - 1;
  const least = placement?.nodes.length ? (placement.nextCutoff(cutoff) ?? FULL) : cutoff + 1;
  const index = Math.min(Math.max(stage, placement ? -1 : stageAt(strategy, cutoff, placement)) + 1, last);
  const goal = Math.max(cutoffOf(strategy.stages[index]?.share ?? { cutoff: FULL }, placement), least);
  const reached = goal >= FULL ? last : index;
  // The final stage is approved once, even where pins part it in two.
  const approve = stage < last && strategy.stages.slice(index, reached + 1).some((each) => each.approve);
  return { stage: reached, goal: shortOfLast(Math.min(goal, FULL), cutoff, placement), approve };
}

export function bakeMsOf(strategy: Strategy, progress: Progress): number {
  return strategy.stages[progress.stage]?.bakeMs ?? strategy.bakeMs;
}

/** The stages still to come after `stage` at `cutoff`, as a driver would take them with this fleet. */
export function stagesAhead(strategy: Strategy, stage: number, cutoff: number, placement: Known): NextStage[] {
  if (cutoff >= FULL) return [];
  const next = nextStage(strategy, stage, cutoff, placement);
  return [next, ...stagesAhead(strategy, next.stage, next.goal, placement)];
}

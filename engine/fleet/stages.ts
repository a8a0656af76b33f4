import { refused } from "../base/errors.js";
import { patchedByHand, type Progress, type RolloutRecord } from "../record/record.js";
import { formatShare, FULL, type Share } from "../record/share.js";
import type { Strategy } from "../record/strategy.js";

/** A fleet's buckets in rising order, or undefined where the fleet is not known. */
export type Ladder = Uint32Array | undefined;

/** How many of the rising `buckets` lie below `cutoff`. */
export function countBelow(buckets: Uint32Array, cutoff: number): number {
  let [low, high] = [0, buckets.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((buckets[middle] ?? FULL) < cutoff) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The lowest cutoff that selects a node which `cutoff` does not; undefined when none is left. */
export function nextCutoff(buckets: Uint32Array, cutoff: number): number | undefined {
  const next = buckets[countBelow(buckets, cutoff)];
  return next === undefined ? undefined : next + 1;
}

/**
 * A count takes the lowest buckets: of [7, 40, 40, 90], 1 node is cutoff 8 and 3 nodes is 41. Two nodes is 40,
 * which selects one, because nodes that share a bucket move together and a count is never exceeded.
 */
export function cutoffOf(share: Share, ladder: Ladder): number {
  if ("cutoff" in share) return share.cutoff;
  if (!ladder) {
    throw refused("no-fleet", `${formatShare(share)} is a count, and the fleet is not known.`, {
      next: "Give a percentage, or name the nodes with --fleet FILE.",
    });
  }
  if (share.nodes === 0) return 0;
  const [last, after] = [ladder[share.nodes - 1], ladder[share.nodes]];
  return last === undefined || after === undefined ? FULL : Math.min(last + 1, after);
}

/** The last stage that `cutoff` has reached; -1 below the first. */
export function stageAt(strategy: Strategy, cutoff: number, ladder: Ladder): number {
  const ahead = strategy.stages.findIndex(({ share }) =>
    "cutoff" in share ? share.cutoff > cutoff : cutoff < (ladder ? cutoffOf(share, ladder) : 1),
  );
  return (ahead === -1 ? strategy.stages.length : ahead) - 1;
}

/** Where the record stands. One that no driver or `advance` has placed is at the start of its present percentage. */
export function progressOf(record: RolloutRecord, strategy: Strategy, ladder: Ladder, nowMs: number): Progress {
  const { progress } = record.meta;
  if (progress && !patchedByHand(record)) return progress;
  const now = new Date(nowMs).toISOString();
  const stage = record.cutoff === 0 ? -1 : stageAt(strategy, record.cutoff, ladder);
  return { stage, from: 0, goal: record.cutoff, entered: record.meta.started ?? now, moved: now };
}

export interface NextStage {
  readonly stage: number;
  readonly goal: number;
  readonly approve: boolean;
}

/** The stage after `stage`, raised until it selects a new node. Once every node is selected, only 100% is left. */
export function nextStage(strategy: Strategy, stage: number, cutoff: number, ladder: Ladder): NextStage {
  const last = strategy.stages.length - 1;
  const least = ladder?.length ? (nextCutoff(ladder, cutoff) ?? FULL) : cutoff + 1;
  const index = Math.min(Math.max(stage, ladder ? -1 : stageAt(strategy, cutoff, ladder)) + 1, last);
  const goal = Math.max(cutoffOf(strategy.stages[index]?.share ?? { cutoff: FULL }, ladder), least);
  const reached = goal >= FULL ? last : index;
  const approve = strategy.stages.slice(index, reached + 1).some((each) => each.approve);
  return { stage: reached, goal: Math.min(goal, FULL), approve };
}

export function bakeMsOf(strategy: Strategy, progress: Progress): number {
  return strategy.stages[progress.stage]?.bakeMs ?? strategy.bakeMs;
}

/** The stages still to come after `stage` at `cutoff`, as a driver would take them with this fleet. */
export function stagesAhead(strategy: Strategy, stage: number, cutoff: number, ladder: Ladder): NextStage[] {
  if (cutoff >= FULL) return [];
  const next = nextStage(strategy, stage, cutoff, ladder);
  return [next, ...stagesAhead(strategy, next.stage, next.goal, ladder)];
}

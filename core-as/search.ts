// The salt search: tries salts until its work is spent, and keeps the best.
//
// Salts are ranked by these, in order, lowest first:
//   1. `penalty`: an empty first stage, then control-plane nodes in the first stage, then in any one stage
//   2. `excess`: the worst ratio of a miss to its tolerance, or 1 if all are within it
//   3. `miss`: the worst miss in nodes
//   4. `squares`: the sum of squared misses
import { BUCKETS } from "./point";
import { Group, Problem, goalOf } from "./problem";
import { computePoints, countBelow, cutoffTaking, usePoints, work } from "./tally";

const EMPTY_FIRST_STAGE: u64 = 1 << 62;
/** Below this, stages are often raised, so stated cutoffs predict little; and a full score is cheap. */
const SCREEN_FROM_NODES: u32 = 256;
/** The whole fleet's miss is the sum of its groups', so at full weight it would crowd theirs out. */
const FLEET_WEIGHT: f64 = 0.5;

let excess: f64, miss: f64, squares: f64;
let bestPenalty: u64, bestExcess: f64, bestMiss: f64, bestSquares: f64;
let triedSalts: u32 = 0;

/** Sets each stage's `reached` as a driver would: a stage that adds no node is raised until it adds one. */
function reachStages(problem: Problem, salt: u32): u64 {
  computePoints(problem.fleet.keys, problem.fleet.size, salt);
  let penalty: u64 = 0;
  for (let index: u32 = 0, taken: u32 = 0; index < problem.stageCount; index++) {
    const stage = problem.stage(index);
    let cutoff = stage.nodes > 0 ? cutoffTaking(stage.nodes) : stage.cutoff;
    let count = countBelow(cutoff);
    if (count <= taken) {
      if (index == 0) penalty = EMPTY_FIRST_STAGE;
      if (penalty > bestPenalty) break;
      cutoff = cutoffTaking(taken + 1);
      count = countBelow(cutoff);
    }
    stage.reached = cutoff;
    taken = count;
  }
  return penalty;
}

function controlPlanePenalty(problem: Problem, salt: u32, stated: bool): u64 {
  if (problem.controlPlane.size == 0) return 0;
  computePoints(problem.controlPlane.keys, problem.controlPlane.size, salt);
  let first = problem.allowedFirst,
    together = problem.allowedTogether;
  for (let index: u32 = 0, before: u32 = 0; index < problem.stageCount; index++) {
    const stage = problem.stage(index);
    const count = max(before, countBelow(stated ? stage.cutoff : stage.reached));
    if (index == 0) first = max(first, count);
    together = max(together, count - before);
    before = count;
  }
  return ((<u64>(first - problem.allowedFirst)) << 31) | (together - problem.allowedTogether);
}

/** Whether the misses so far already rank below the best salt's. They only grow. */
function isBeaten(): bool {
  return excess > bestExcess || (excess == bestExcess && miss > bestMiss);
}

/** Adds a group's misses. With `mayStop`, returns false as soon as the salt is beaten. */
function addMisses(problem: Problem, group: Group, weight: f64, salt: u32, stated: bool, mayStop: bool): bool {
  let computed = false;
  // Late stages miss by the most, so they come first.
  for (let index = <i32>problem.stageCount - 1; index >= 0; index--) {
    const stage = problem.stage(index);
    if (stage.cutoff == BUCKETS || (stated && stage.nodes > 0)) continue;
    if (!computed) computePoints(group.keys, group.size, salt);
    computed = true;
    const goal = goalOf(group, index);
    const off = abs(<f64>countBelow(stated ? stage.cutoff : stage.reached) - goal.target);
    if (off > goal.tolerance) excess = max(excess, off / goal.tolerance);
    if (off * weight > miss) miss = off * weight;
    squares += off * off;
    if (mayStop && isBeaten()) return false;
  }
  return true;
}

function spreadHolds(problem: Problem, salt: u32, stated: bool, mayStop: bool): bool {
  excess = 1;
  miss = squares = 0;
  for (let index: u32 = 0; index < problem.groupCount; index++) {
    if (!addMisses(problem, problem.group(index), 1, salt, stated, mayStop)) return false;
  }
  return addMisses(problem, problem.fleet, FLEET_WEIGHT, salt, stated, mayStop);
}

/**
 * Judges by the stated cutoffs, which needs no pass over the whole fleet: most salts fall at the control plane or at
 * the first group. A wrong guess can lose a good salt, but never keeps a bad one, since survivors are scored in full.
 */
function looksPromising(problem: Problem, salt: u32): bool {
  const penalty = controlPlanePenalty(problem, salt, true);
  return penalty < bestPenalty || (penalty == bestPenalty && spreadHolds(problem, salt, true, true));
}

function keepIfBest(problem: Problem, salt: u32): bool {
  let penalty = reachStages(problem, salt);
  if (penalty > bestPenalty) return false;
  penalty |= controlPlanePenalty(problem, salt, false);
  const tied = penalty == bestPenalty;
  if (penalty > bestPenalty || !spreadHolds(problem, salt, false, tied)) return false;
  if (tied && excess == bestExcess && miss == bestMiss && squares >= bestSquares) return false;
  bestPenalty = penalty;
  bestExcess = excess;
  bestMiss = miss;
  bestSquares = squares;
  return true;
}

/** A permutation of the 32-bit integers. */
function scramble(value: u32): u32 {
  value = (value ^ (value >> 16)) * 0x85ebca6b;
  value = (value ^ (value >> 13)) * 0xc2b2ae35;
  return value ^ (value >> 16);
}

/** Returns the best salt. Counting up from `from` would lead nearby starts to one winner, so each has its own order. */
export function search(problem: Problem, from: u32, maxWork: u32): u32 {
  usePoints(problem.points);
  bestPenalty = u64.MAX_VALUE;
  const screens = problem.fleet.size >= SCREEN_FROM_NODES;
  let best = from;
  triedSalts = 0;
  do {
    const salt = scramble(scramble(triedSalts++) + scramble(from));
    if ((!screens || looksPromising(problem, salt)) && keepIfBest(problem, salt)) best = salt;
  } while (work < maxWork && (bestPenalty != 0 || bestMiss != 0));
  return best;
}

/** How many salts the last search tried. */
export function tried(): u32 {
  return triedSalts;
}

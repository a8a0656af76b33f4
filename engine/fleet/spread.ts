// What a balanced rollout looks like: the groups of a fleet, and each one's fair part of each stage.
import type { Goal } from "../bucket/search.js";
import { FULL, type Share } from "../record/share.js";
import type { FleetNode } from "./node.js";

/** The nodes that have one value of a label, or that lack the label. */
export interface LabelGroup {
  readonly key: string;
  readonly value: string | undefined;
  /** Indexes into the fleet. */
  readonly members: readonly number[];
}

/** For each distinct key, its groups, largest first. */
export function groupsByLabel(nodes: readonly FleetNode[], spread: readonly string[]): LabelGroup[][] {
  return [...new Set(spread)].map((key) => {
    const byValue = new Map<string | undefined, number[]>();
    nodes.forEach(({ labels }, index) => {
      const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
      const members = byValue.get(value);
      if (members) members.push(index);
      else byValue.set(value, [index]);
    });
    return Array.from(byValue, ([value, members]) => ({ key, value, members })).sort(
      (a, b) => b.members.length - a.members.length,
    );
  });
}

/** A stage, and the number of nodes that it is meant to have reached, which need not be whole. */
export interface SizedStage {
  readonly share: Share;
  readonly target: number;
}

/** Sizes the stages for a fleet. Each is meant to add at least one node, and the last to reach them all. */
export function sizeStages(stages: readonly Share[], fleetSize: number): SizedStage[] {
  const last = stages.at(-1);
  const complete = last && "cutoff" in last && last.cutoff === FULL ? stages : [...stages, { cutoff: FULL }];
  let target = 0;
  return complete.map((share) => {
    const stated = "nodes" in share ? share.nodes : (fleetSize * share.cutoff) / FULL;
    target = Math.min(fleetSize, Math.max(stated, target + 1));
    return { share, target };
  });
}

/**
 * A miss matters when it is over half the target or a tenth of the group, but a few nodes never do: 4, or as few as 2
 * in a small group. So a zone of 1,000 may be 5 off at 1%, 25 off at 5% and 100 off at 50%.
 */
export function goalOf(groupSize: number, stage: SizedStage, fleetSize: number): Goal {
  const target = (groupSize * stage.target) / fleetSize;
  const few = Math.min(4, Math.max(2, groupSize / 3));
  return { target, tolerance: Math.max(few, Math.min(target / 2, groupSize / 10)) };
}

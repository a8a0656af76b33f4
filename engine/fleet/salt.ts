import { searchSalts, type SearchGroup } from "../bucket/search.js";
import { FULL, type Share } from "../record/share.js";
import { assessBalance, type Balance } from "./balance.js";
import { isControlPlane, type FleetNode } from "./node.js";
import { goalOf, groupsByLabel, sizeStages } from "./spread.js";

/** The search's work, in points computed: in proportion to the fleet, between these bounds. */
const WORK = { perNode: 100_000, least: 20_000_000, most: 250_000_000 } as const;

/** The search follows this many values of a label, the largest. The assessment of its result covers them all. */
const VALUES_PER_LABEL = 1024;

/** The salt that best suits a fleet. `from` is a random 32-bit integer that decides which salts are tried. */
export function chooseSalt(
  nodes: readonly FleetNode[],
  stages: readonly Share[],
  spread: readonly string[],
  from: number,
): Balance & { salt: number; tried: number } {
  const found = nodes.length === 0 ? { salt: from, tried: 0 } : search(nodes, stages, spread, from);
  return { ...assessBalance(nodes, found.salt, stages, spread), ...found };
}

function search(nodes: readonly FleetNode[], stages: readonly Share[], spread: readonly string[], from: number) {
  const size = nodes.length;
  const sized = sizeStages(stages, size);
  const withGoals = (members: readonly number[]): SearchGroup => ({
    members,
    goals: sized.map((stage) => goalOf(members.length, stage, size)),
  });
  const everyone = nodes.map((_, index) => index);
  const controlPlane = nodes.flatMap((node, index) => (isControlPlane(node) ? [index] : []));
  const hasWorkers = controlPlane.length < size;

  const groups = groupsByLabel(nodes, spread)
    .flatMap((label) => label.slice(0, VALUES_PER_LABEL))
    // One node cannot be spread, and the whole fleet is scored anyway.
    .filter(({ members }) => members.length > 1 && members.length < size)
    // The largest groups miss by the most, so they rule a salt out soonest.
    .sort((a, b) => b.members.length - a.members.length);

  const problem = {
    names: nodes.map(({ name }) => name),
    stages: sized.map(({ share }) =>
      "nodes" in share
        ? { cutoff: Math.floor(Math.min(1, share.nodes / size) * FULL), nodes: Math.min(share.nodes, size) }
        : { cutoff: share.cutoff, nodes: 0 },
    ),
    fleet: withGoals(everyone),
    groups: groups.map(({ members }) => withGoals(members)),
    controlPlane,
    allowedFirst: hasWorkers ? 0 : size,
    allowedTogether: allowedTogether(controlPlane.length, sized.length - (hasWorkers ? 1 : 0)),
  };
  return searchSalts(problem, from, Math.min(WORK.most, Math.max(WORK.least, size * WORK.perNode)));
}

/** One to a stage where the stages allow. Otherwise any minority will do, which leaves salts to choose the spread from. */
function allowedTogether(controlPlane: number, openStages: number): number {
  if (controlPlane <= openStages) return 1;
  return Math.max(Math.ceil(controlPlane / Math.max(1, openStages)), Math.floor((controlPlane - 1) / 2));
}

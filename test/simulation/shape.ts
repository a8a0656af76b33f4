// What a seed picks before its story begins.
import type { Random } from "./random.js";

/**
 * Most stories are short ones about one to three nodes, dense with ways out. Some are long ones about a fleet.
 * `lastRollout` is the chance that a story ends with a good config, which must then reach every node.
 */
export const LONG_EVERY = 200;
export const SHORT = {
  nodes: [1, 3],
  stormMs: 15_000,
  lastRollout: 0.2,
  pace: 0.125,
  stages: [[100], [100], ["1node"]],
  reportEveryMs: 5000,
};
const LONG = {
  nodes: [3, 9],
  stormMs: 240_000,
  lastRollout: 1,
  pace: 1,
  stages: [[50], [10, 50], ["1node", "3nodes"], [1, 5, 25, 50]],
  reportEveryMs: 15_000,
};

/** How many short stories in a hundred are of each kind. */
const STORIES = { "one record": 62, git: 10, uninstall: 10, waves: 7, groups: 6, "two records": 5 };
const BY_SHARE = Object.entries(STORIES).flatMap(([story, share]) => Array<string>(share).fill(story));

export interface Shape {
  readonly story: keyof typeof STORIES;
  readonly size: typeof SHORT;
  readonly strategy;
  /** A cluster, and not a directory. */
  readonly hasNodes: boolean;
  /** It has pods, and configs that need a drain or a reboot. */
  readonly hasDrains?: boolean;
  /** Its configs say so in a layout. Otherwise only the agents know. */
  readonly declaresDrains?: boolean;
  /** Its agents have a preset, so that drivers start test pods. */
  readonly hasTestPods?: boolean;
  /** How long an evicted pod takes to go. */
  readonly evictionMs?: number;
  /** Its configs have files for two services. */
  readonly hasRoots?: boolean;
  /** Its configs have a template on a label, and that label changes. */
  readonly hasTemplates?: boolean;
  /** A service that was ill stays so for a while on other files. */
  readonly recoversSlowly?: boolean;
  readonly idleReportEveryMs?: number;
  /** By default each agent has its own. */
  readonly agentSettings?: object;
}

export function shapeOf(seed: number, random: Random): Shape {
  const size = seed % LONG_EVERY === 0 ? LONG : SHORT;
  const story = (size === LONG ? "one record" : random.pick(BY_SHARE)) as Shape["story"];
  const hasNodes = story === "groups" || story === "two records" || random.chance(0.7);
  const hasDrains = hasNodes && size === SHORT && story !== "waves" && (story === "two records" || random.chance(0.15));
  const strategy = {
    stages: random.pick(size.stages),
    bake: `${Math.round(random.between(1000, story === "waves" ? 60_000 : 20_000) * size.pace)}ms`,
    deadline: hasDrains ? "2m" : "1m",
    maxInFlight: random.between(1, size === LONG ? 4 : 2),
    maxMissing: Number(random.chance(0.25)),
    maxFailures: Number(random.chance(0.15)),
    pacedRollback: random.chance(0.25),
  };
  return {
    ...{ story, size, strategy, hasNodes, hasDrains },
    declaresDrains: hasDrains && random.chance(0.5),
    evictionMs: hasDrains && random.chance(0.1) ? 35_000 : 0,
    hasTestPods: hasDrains && seed % 2 === 0,
    hasRoots: seed % 7 === 3,
    hasTemplates: hasNodes && size === SHORT && random.chance(0.15),
    recoversSlowly: random.chance(0.3),
    // Two fleets in three have the interval of the shipped manifests.
    idleReportEveryMs: seed % 3 === 2 ? undefined : 600_000,
  };
}

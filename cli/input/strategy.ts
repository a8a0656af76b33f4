import { readInputFile } from "../../engine/adapters/host/input-file.js";
import { checkStrategy, parseStrategyFile, type StrategySpec } from "../../engine/record/strategy-schema.js";
import { badInput } from "../../engine/base/errors.js";
import { LIMITS } from "../../engine/base/limits.js";
import { formatShare, parseShare } from "../../engine/record/share.js";
import { resolveStrategy } from "../../engine/record/strategy.js";

export interface StrategyFlags extends Partial<
  Record<
    | "strategy"
    | "stages"
    | "bake"
    | "deadline"
    | "maxInFlight"
    | "maxFailures"
    | "maxMissing"
    | "timeZone"
    | "evidence",
    string
  >
> {
  readonly approve?: readonly string[];
  readonly window?: readonly string[];
  readonly spread?: readonly string[];
  readonly pacedRollback?: boolean;
}

/** Commas part the items, unless semicolons do, which leaves "12,5" a decimal. */
function itemsOf(list: string): string[] {
  return list
    .replace(/\s+(?=%|node)/gi, "")
    .split(list.includes(";") ? /[;\s]+/ : /[,\s]+/)
    .filter(Boolean);
}

function withApprovals(spec: StrategySpec, approve: readonly string[]): StrategySpec {
  const wanted = approve.flatMap(itemsOf).map((text) => formatShare(parseShare(text)));
  const { stages, bakeMs } = resolveStrategy(spec);
  const names = stages.map(({ share }) => formatShare(share));
  const stray = wanted.find((name) => !names.includes(name));
  if (stray !== undefined)
    throw badInput("bad-strategy", `--approve ${stray} is not one of the stages: ${names.join(", ")}.`);
  const entries = stages.map((stage) => {
    const to = formatShare(stage.share);
    return {
      to,
      approve: stage.approve || wanted.includes(to),
      ...(stage.bakeMs !== bakeMs && { bake: `${stage.bakeMs}ms` }),
    };
  });
  return { ...spec, stages: entries.map((entry) => (entry.approve || entry.bake ? entry : entry.to)) };
}

/** The strategy file with the flags over it. `stored` gives the stages that `--approve` alone refers to. */
export async function readStrategy(flags: StrategyFlags, stored?: () => Promise<StrategySpec>): Promise<StrategySpec> {
  const {
    strategy: path,
    stages,
    bake,
    deadline,
    maxInFlight,
    maxFailures,
    maxMissing,
    pacedRollback,
    timeZone,
    evidence,
  } = flags;
  const file = path === undefined ? {} : parseStrategyFile(await readInputFile(path, LIMITS.documentBytes), path);
  const lists = {
    stages: stages === undefined ? undefined : itemsOf(stages),
    windows: flags.window,
    spread: flags.spread?.flatMap(itemsOf),
  };
  const given = { ...lists, bake, deadline, maxInFlight, maxFailures, maxMissing, pacedRollback, timeZone, evidence };
  const { spec } = resolveStrategy({ ...file, ...checkStrategy(given, "A flag is wrong") }, path);
  return flags.approve
    ? withApprovals({ stages: spec.stages ?? (await stored?.())?.stages, ...spec }, flags.approve)
    : spec;
}

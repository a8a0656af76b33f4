import type { StartOptions } from "../../engine/operations/start.js";
import { resolveStrategy } from "../../engine/record/strategy.js";
import { load } from "../../engine/store/target.js";
import type { Invocation } from "../invocation.js";
import { showProgress } from "../render/progress.js";
import { parseSalt } from "./salt.js";
import { readStrategy, type StrategyFlags } from "./strategy.js";

export interface CandidateFlags extends StrategyFlags, Omit<StartOptions, "salt" | "strategy"> {
  readonly salt?: string;
}

/** The options that `start` and `undo` share. */
export async function candidateOptions(call: Invocation<CandidateFlags>): Promise<StartOptions> {
  const { flags } = call;
  const standing = async () =>
    resolveStrategy((await load(await call.target()).catch(() => undefined))?.record.meta.standing).spec;
  const salt = flags.salt === undefined ? undefined : parseSalt(flags.salt);
  return { ...flags, salt, strategy: await readStrategy(flags, standing), ...showProgress(call) };
}

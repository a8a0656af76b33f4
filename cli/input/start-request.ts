import { readStrategy, standingStrategy, type StartOptions } from "../../engine/index.js";
import { CANDIDATE, IF_CHANGED, INIT, REAPPLY, SAVE_STRATEGY, SCOPE, STRATEGY, WRITE } from "../flags/sets.js";
import type { GivenConfig } from "./files.js";
import type { Invocation } from "./invocation.js";
import { parseSalt } from "./numbers.js";

export async function startRequest(call: Invocation, given?: GivenConfig): Promise<Omit<StartOptions, "onStatus">> {
  const { salt, ...candidate } = call.read({
    ...CANDIDATE,
    ...IF_CHANGED,
    ...REAPPLY,
    ...SCOPE,
    ...SAVE_STRATEGY,
    ...WRITE,
  });
  const beneath = async () => ({ ...(await standingStrategy(await call.target())), ...given?.config.strategy });
  return {
    ...candidate,
    ...given?.checks,
    salt: salt === undefined ? undefined : parseSalt(salt),
    strategy: await readStrategy(call.read(STRATEGY), beneath),
  };
}

export async function initRequest(call: Invocation, { config, checks }: GivenConfig) {
  const strategy = await readStrategy(call.read(STRATEGY), () => Promise.resolve(config.strategy ?? {}));
  return { ...call.read({ ...INIT, ...SCOPE, ...WRITE }), ...checks, strategy };
}

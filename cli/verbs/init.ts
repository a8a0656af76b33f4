import { init, type InitOptions } from "../../engine/operations/init.js";
import { readFiles, type CheckFlags } from "../input/files.js";
import { readStrategy, type StrategyFlags } from "../input/strategy.js";
import type { Invocation } from "../invocation.js";
import { showWritten } from "../render/written.js";

export default async function (call: Invocation<CheckFlags & StrategyFlags & Omit<InitOptions, "strategy">>) {
  const files = await readFiles(call);
  const options = { ...call.flags, strategy: await readStrategy(call.flags) };
  showWritten(call, await call.busy("Creating the record", init(await call.target(), files, options)));
}

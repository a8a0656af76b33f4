import { listSome, plural } from "../../engine/base/text.js";
import { assign } from "../../engine/operations/assign.js";
import { formatRef } from "../../engine/record/record.js";
import { gateOptions, type GateFlags } from "../input/gates.js";
import { readStrategy, type StrategyFlags } from "../input/strategy.js";
import type { Invocation } from "../invocation.js";
import { bold, dim } from "../render/lines.js";

export default async function (call: Invocation<StrategyFlags & GateFlags & { selector?: string; dryRun?: boolean }>) {
  const { flags } = call;
  const strategy = await readStrategy(flags);
  let last = "";
  const onProgress = (node: string, activity: string) => {
    const line = `${node}: ${activity}`;
    if (line !== last && /^(Baking for|\d|Gate)/.test(activity)) call.err.print([(last = line)]);
  };
  const options = { ...flags, ...gateOptions(flags), nodes: call.args, strategy, onProgress, signal: call.signal };
  call.show(await assign(await call.target(), options), (result) => {
    const { location, dryRun, moved, unchanged } = result;
    return [
      [bold(formatRef(result)), dim(` in ${location}`)],
      `${dryRun ? "Would move" : "Moved"} ${plural(moved.length, "node")} into the group${moved.length > 0 ? `: ${listSome(moved, 10)}` : ""}.`,
      ...(unchanged.length > 0 ? [`Already in it: ${listSome(unchanged, 10)}.`] : []),
    ];
  });
}

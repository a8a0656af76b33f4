import { formatRef, listSome, plural } from "../../engine/format.js";
import { assign, readStrategy, type Activity } from "../../engine/index.js";
import { ASSIGN } from "../flags/sets.js";
import { readGates } from "../input/gates.js";
import type { Invocation } from "../input/invocation.js";
import { bold, dim } from "../render/lines.js";
import { showProgress } from "../render/progress.js";

const SHOWN: Activity[] = ["draining", "waiting-for-nodes", "baking", "waiting-for-gate"];

export async function assignVerb(call: Invocation) {
  const { selector, dryRun, ...strategyInput } = call.read(ASSIGN);
  const strategy = await readStrategy(strategyInput);
  let last = "";
  const onProgress = (node: string, activity: string, code: Activity) => {
    const line = `${node}: ${activity}`;
    if (line !== last && SHOWN.includes(code)) call.err.print([(last = line)]);
  };
  const { onTrouble } = showProgress(call);
  const listeners = { onProgress, onTrouble, signal: call.signal };
  const request = { nodes: call.args, selector, dryRun, ...readGates(call), strategy, ...listeners };
  const result = await assign(await call.target(), request);
  const { location, moved, unchanged } = result;
  const names = moved.length > 0 ? `: ${listSome(moved, 10)}` : "";
  call.show(result, () => [
    [bold(formatRef(result)), dim(` in ${location}`)],
    `${dryRun ? "Would move" : "Moved"} ${plural(moved.length, "node")} into the group${names}.`,
    ...(unchanged.length > 0 ? [`Already in it: ${listSome(unchanged, 10)}.`] : []),
  ]);
}

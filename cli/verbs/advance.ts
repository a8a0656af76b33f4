import { advance, type AdvanceOptions } from "../../engine/operations/advance.js";
import { parseShare } from "../../engine/record/share.js";
import { gateOptions, type GateFlags } from "../input/gates.js";
import type { Invocation } from "../invocation.js";
import { showProgress } from "../render/progress.js";
import { showWritten } from "../render/written.js";

export default async function (call: Invocation<AdvanceOptions & GateFlags>) {
  const { flags } = call;
  // Bad input is reported as that, whether or not a cluster can be reached.
  if (flags.to !== undefined) parseShare(String(flags.to));
  showWritten(call, await advance(await call.target(), { ...flags, ...gateOptions(flags), ...showProgress(call) }));
}

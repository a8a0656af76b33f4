import { setFlagsFromString } from "node:v8";
import { runController, type ControllerOptions } from "../../engine/app/controller.js";
import { formatRef } from "../../engine/record/record.js";
import { gateOptions, type GateFlags } from "../input/gates.js";
import type { Invocation } from "../invocation.js";

export default async function (call: Invocation<ControllerOptions & GateFlags & { watchNamespace?: string[] }>) {
  // Listing thousands of Nodes would otherwise grow the heap for good.
  setFlagsFromString("--semi-space-growth-factor=1 --optimize-for-size");
  const { flags, out } = call;
  await runController({
    ...flags,
    ...gateOptions(flags),
    watchNamespaces: flags.watchNamespace,
    signal: call.signal,
    onNotice: ({ about, ...notice }) =>
      out.json({ time: new Date().toISOString(), record: about && formatRef(about), ...notice }, { compact: true }),
  });
}

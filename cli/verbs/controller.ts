import { setFlagsFromString } from "node:v8";
import { formatRef } from "../../engine/format.js";
import { runController } from "../../engine/index.js";
import { CONTROLLER } from "../flags/sets.js";
import { readGates } from "../input/gates.js";
import type { Invocation } from "../input/invocation.js";

export async function controllerVerb(call: Invocation) {
  // Listing thousands of Nodes would otherwise grow the heap for good.
  setFlagsFromString("--semi-space-growth-factor=1 --optimize-for-size");
  await runController({
    ...call.connection,
    ...call.read(CONTROLLER),
    ...readGates(call),
    signal: call.signal,
    onNotice: ({ about, ...notice }) =>
      call.out.json(
        { time: new Date().toISOString(), record: about && formatRef(about), ...notice },
        { compact: true },
      ),
  });
}

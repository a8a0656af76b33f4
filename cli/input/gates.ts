import { commandGate, prometheus, webhookGate, type RunOptions } from "../../engine/index.js";
import { GATES } from "../flags/sets.js";
import type { Invocation } from "./invocation.js";

export function readGates(call: Invocation): Pick<RunOptions, "metrics" | "gates" | "testImage"> {
  const { url, tokenFile, testImage, webhooks = [], commands = [] } = call.read(GATES);
  return {
    metrics: url === undefined ? undefined : prometheus(url, { tokenFile }),
    testImage,
    gates: [...webhooks.map(webhookGate), ...commands.map(commandGate)],
  };
}

import { commandGate, webhookGate } from "../../engine/adapters/host/external-gates.js";
import { prometheus } from "../../engine/adapters/prometheus/prometheus.js";
import type { RunOptions } from "../../engine/operations/run.js";

export interface GateFlags {
  readonly prometheus?: string;
  readonly prometheusTokenFile?: string;
  readonly gateWebhook?: readonly string[];
  readonly gateCommand?: readonly string[];
}

export function gateOptions(flags: GateFlags): Pick<RunOptions, "metrics" | "gates"> {
  return {
    metrics:
      flags.prometheus === undefined
        ? undefined
        : prometheus(flags.prometheus, { tokenFile: flags.prometheusTokenFile }),
    gates: [...(flags.gateWebhook ?? []).map(webhookGate), ...(flags.gateCommand ?? []).map(commandGate)],
  };
}

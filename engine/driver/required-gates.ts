import { FLEET_GATES } from "../gates/fleet-gates.js";
import { wait, type Gate, type Verdict } from "../gates/verdict.js";
import type { RolloutRecord } from "../record/record.js";
import { WORKLOAD } from "../record/strategy-schema.js";
import { strategyOf } from "../record/strategy.js";
import type { Until } from "./step.js";

/** A verdict of "wait" for each gate that the strategy or the driver's own options require, and the driver lacks. */
export function lackingGates(
  record: RolloutRecord,
  options: { readonly until: Until; readonly require?: readonly string[] | undefined },
  asked: readonly Gate[],
  workload: Verdict | undefined,
): Verdict[] {
  const { spec } = strategyOf(record);
  const present = [...Object.keys(FLEET_GATES), ...(workload ? [WORKLOAD] : []), ...asked.map(({ name }) => name)];
  // A strategy may turn off what the controller requires. A person's `advance` passes no stage, so it asks no gates.
  const applies = (gate: string) => (gate === WORKLOAD ? spec.workload !== false : options.until === "promoted");
  return [...new Set([...(spec.require ?? []), ...(options.require ?? [])])]
    .filter((gate) => applies(gate) && !present.includes(gate))
    .map((gate) => ({ gate, ...wait(`It is required, and this driver has only: ${present.join(", ")}.`) }));
}

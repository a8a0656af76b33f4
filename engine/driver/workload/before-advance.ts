import { scoped } from "../../base/clock.js";
import { FleetCache } from "../../health/fleet-cache.js";
import { attemptId, type RolloutRecord } from "../../record/record.js";
import type { Target } from "../../store/target.js";
import { judgesWorkload, WorkloadGate, type WorkloadOptions } from "./workload-gate.js";

/**
 * For `advance --wait`, which raises the percentage itself and only then starts a driver. Stores the baseline of
 * the nodes that `after` adds, and gives the record to write.
 */
export async function admitInOneWrite(
  target: Target,
  before: RolloutRecord,
  after: RolloutRecord,
  { testImage, signal: parent }: Pick<WorkloadOptions, "testImage"> & { readonly signal?: AbortSignal | undefined },
): Promise<RolloutRecord> {
  if (!judgesWorkload(target, before)) return after;
  return scoped(parent, async (signal) => {
    // Only a watch gives Nodes with their status.
    const fleet = new FleetCache(target);
    void fleet.watch(signal);
    while (fleet.behind && !signal.aborted) await fleet.waitForWatches(signal);
    const health = fleet.health(before);
    const entering = health?.placement.between(before.cutoff, after.cutoff).map(({ name }) => name) ?? [];
    const gate = new WorkloadGate(target, fleet, { attempt: attemptId(before) ?? "", testImage });
    await gate.admitOrRefuse(before, health, entering, signal);
    return gate.noted(before, after);
  });
}

// One look at a record's fleet, judged as its driver would judge it.
import { decodeLedger, ledgerRef } from "../gates/ledger.js";
import { FleetCache, type ReadOptions } from "../health/fleet-cache.js";
import { attemptId, liveCutoff, type RolloutRecord } from "../record/record.js";
import { keepFailures } from "../store/history.js";
import type { Target } from "../store/target.js";
import type { Writer } from "../store/writer.js";

export async function observe(target: Target, record: RolloutRecord, options: Partial<ReadOptions> = {}) {
  // Only a kubelet that runs the candidate can count against it.
  const need = liveCutoff(record) > 0 ? "kubelets" : (options.need ?? "reports");
  const [fleet, stored] = await Promise.all([
    new FleetCache(target).read({ ...options, need }),
    record.meta.new && target.store.get(ledgerRef(target.ref)).catch(() => undefined),
  ]);
  const ledger = decodeLedger(stored, attemptId(record));
  return { fleet, ledger, health: fleet.health(record, { down: ledger?.down }) };
}

/** For a verb that ends an attempt, which may have had no driver to keep its failures. */
export async function keepFailuresOf(writer: Writer, record: RolloutRecord, fleet: FleetCache): Promise<void> {
  const failures = fleet.failures(record);
  if (failures.length > 0 && !writer.dryRun) await keepFailures(writer, failures);
}

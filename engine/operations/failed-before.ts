// For `start`: whether these files were rolled back before, and how to reach the same nodes first again.
import { listSome } from "../base/text.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { addFailures } from "../record/failure.js";
import { shortRevision } from "../record/files.js";
import { type RolloutEvent, type RolloutRecord } from "../record/record.js";
import { eventsIn, failuresIn, historyRef } from "../store/history.js";
import type { Target } from "../store/target.js";

export interface FailedBefore extends Pick<RolloutEvent, "salt" | "first"> {
  /** When, where and why. */
  readonly message: string;
}

/** The last rollback that took this revision off nodes, unless it has been promoted since. */
export async function failedBefore(
  { store, ref }: Target,
  record: RolloutRecord,
  revision: string,
  fleet: FleetCache,
): Promise<FailedBefore | undefined> {
  if (record.meta.attempt === 0) return undefined;
  const history = await store.get(historyRef(ref));
  const short = shortRevision(revision);
  const ofRevision = eventsIn(history, record).filter((event) => event.revision === short);
  const rollback = ofRevision.findLast(({ action, salt }) => action === "promote" || salt !== undefined);
  if (rollback?.salt === undefined) return undefined;

  const known = addFailures(failuresIn(history), fleet.failures(record));
  const failures = known.filter(({ attempt }) => attempt === rollback.attempt);
  const nodes = [...new Set([...(rollback.failed ?? []), ...failures.map(({ node }) => node)])];
  const where = nodes.length > 0 ? `, having failed on ${listSome(nodes)}` : "";
  const when = `${rollback.at.slice(0, 16).replace("T", " ")} UTC`;
  const message = `${short} was rolled back before, at ${when}${where}. ${rollback.message ?? ""}`.trim();
  return { salt: rollback.salt, first: rollback.first, message };
}

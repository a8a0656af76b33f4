import { hasCode } from "../base/errors.js";
import { rollback, type RollbackOptions } from "../operations/rollback.js";
import type { Target } from "../store/target.js";

/** Rolls one revision back to 0% if it is the candidate. A cluster that has promoted it, or has another, is left alone. */
export async function closeCandidate(target: Target, revision: string, options: RollbackOptions): Promise<void> {
  await rollback(target, { ...options, expect: revision }).catch((error: unknown) => {
    if (!hasCode(error, "unexpected-revision", "no-record", "nodes-behind")) throw error;
  });
}

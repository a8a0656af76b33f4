import { backoffMs } from "../base/clock.js";
import type { ConfigMap } from "../record/configmap.js";
import { hasCode, unavailable } from "../base/errors.js";
import { formatRef } from "../record/record.js";
import type { Store } from "./store.js";
import type { Target } from "./target.js";

/** The codes of a write whose condition failed: read again and decide again. */
export const LOST_RACE = ["conflict", "already-exists", "not-found"];
const MAX_TRIES = 60;

export function save(store: Store, configMap: ConfigMap): Promise<ConfigMap> {
  return configMap.metadata.resourceVersion === undefined ? store.create(configMap) : store.update(configMap);
}

export interface Proposal<T> {
  /** Undefined when there is nothing to write. */
  readonly write: ConfigMap | undefined;
  readonly result: T;
  /** Whether a later read shows that this write happened. Without it the write must be safe to decide twice. */
  readonly landed?: (now: ConfigMap) => boolean;
}

/**
 * Reads, decides and writes on condition that nothing changed between, deciding afresh after each lost race.
 * A write whose answer was lost is looked for before anything is decided again, so it never happens twice.
 */
export async function commit<T>(
  { store, ref, clock }: Pick<Target, "store" | "ref" | "clock">,
  decide: (current: ConfigMap | undefined) => Proposal<T> | Promise<Proposal<T>>,
): Promise<T> {
  const unanswered: Proposal<T>[] = [];
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const current = await store.get(ref);
    const landed = current && unanswered.find((proposal) => proposal.landed?.(current));
    if (landed) return landed.result;

    const proposal = await decide(current);
    try {
      if (proposal.write) await save(store, proposal.write);
      return proposal.result;
    } catch (error) {
      const unknown = hasCode(error, "unknown-outcome");
      if (unknown && unanswered.push(proposal) > 3) throw error;
      // On a create, "not found" is about the namespace, and no later try will differ.
      if (!unknown && (!hasCode(error, ...LOST_RACE) || (!current && hasCode(error, "not-found")))) throw error;
    }
    await clock.sleep(backoffMs(clock, tries, 10, 500));
  }
  throw unavailable("contended", `${formatRef(ref)} changed under each of ${MAX_TRIES} tries to write it.`, {
    next: "Try again.",
  });
}

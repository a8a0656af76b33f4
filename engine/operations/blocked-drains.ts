// For `plan`: the pods and disruption budgets that would hold up a drain now.
import { HashrollError } from "../base/errors.js";
import { forEachLimited } from "../base/parallel.js";
import { listSome, plural } from "../base/text.js";
import { whyNotEvicted } from "../driver/drain/moves.js";
import { isWork } from "../fleet/pod.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import type { PodToEvict } from "../store/store.js";
import type { Target } from "../store/target.js";

const PARALLEL_LISTS = 8;
const WORKLOADS_SHOWN = 20;

/** A warning for each workload that could not leave these nodes, or one that says why that is not known. */
export async function blockedDrainWarnings(
  { store: { drains } }: Target,
  nodes: readonly string[],
  strategy: StrategySpec,
): Promise<string[]> {
  if (!drains) return [];
  const stop = new AbortController();
  // Pods of one workload in one state get one answer, so only the first is asked about.
  const asked = new Map<string, { readonly nodes: Set<string>; why?: string | undefined }>();
  const ask = async (pod: PodToEvict) => {
    const key = JSON.stringify([pod.workload, pod.state, pod.protection]);
    if (asked.get(key)?.nodes.add(pod.node)) return;
    const answer = { nodes: new Set([pod.node]), why: whyNotEvicted(pod, strategy) };
    asked.set(key, answer);
    const refusal = answer.why === undefined ? await drains.tryEvict?.(pod, stop.signal) : undefined;
    if (refusal !== undefined) answer.why = `${pod.name} cannot be evicted. ${refusal}`;
  };
  try {
    await forEachLimited(nodes, PARALLEL_LISTS, async (node) => {
      for (const pod of await drains.podsOn(node, stop.signal))
        if (isWork(pod) && pod.state !== "terminating") await ask(pod);
    });
  } catch (error) {
    if (!(error instanceof HashrollError)) throw error;
    return [`What would block a drain was not checked. ${error.message}`];
  } finally {
    stop.abort();
  }
  const warnings = [...asked.values()]
    .flatMap(({ nodes: on, why }) =>
      why ? `The drain of ${listSome([...on].sort())} would be blocked now. ${why}` : [],
    )
    .sort();
  const more = warnings.splice(WORKLOADS_SHOWN).length;
  return more > 0 ? [...warnings, `${plural(more, "more workload")} would block a drain too.`] : warnings;
}

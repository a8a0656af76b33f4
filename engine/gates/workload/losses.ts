// The pods that a candidate cost. No rollback brings them back, so a person is told which they were.
import { listSome, plural } from "../../base/text.js";
import type { Pod } from "../../fleet/pod.js";
import { clearlyMore, type Tally } from "../statistics.js";
import type { Answer } from "../verdict.js";
import type { Baseline } from "./baseline.js";
import type { Evidence } from "./evidence.js";

const MAX_LISTED = 200;

/** Those of `lost` that these nodes have lost since the baseline. */
export function lostSince(baseline: Baseline, nodes: ReadonlySet<string>, lost: readonly Pod[]): Pod[] {
  const known = new Set(baseline.known.flatMap(([node, ids]) => ids.map((id) => `${node} ${id}`)));
  return lost.filter(({ node, id }) => nodes.has(node) && !known.has(`${node} ${id}`));
}

export function describeLosses(lost: readonly Pod[]): string {
  const names = (pods: readonly Pod[]) =>
    listSome(
      pods.map(({ name }) => name),
      5,
    );
  const bare = lost.filter(({ kind }) => kind === "bare");
  const replacement =
    bare.length > 0 ? `No controller will replace ${names(bare)}.` : "Each has a controller to replace it.";
  return `A rollback does not bring back the ${plural(lost.length, "pod")} lost: ${names(lost)}. ${replacement}`;
}

/** `answer`, with the lost pods in its reason and as a list. Those that need a person come first. */
export function withLosses(answer: Answer, lost: readonly Pod[]): Answer {
  if (lost.length === 0) return answer;
  const listed = lost
    .toSorted((a, b) => Number(b.kind === "bare") - Number(a.kind === "bare"))
    .slice(0, MAX_LISTED)
    .map(({ name, node, reason = "", kind }) => ({ pod: name, node, reason, hasController: kind !== "bare" }));
  return { ...answer, reason: `${answer.reason} ${describeLosses(lost)}`, lost: listed };
}

/**
 * A pod that was evicted and deleted while no driver watched leaves no trace but its absence. So this compares how many
 * of the baseline's pods are gone from each side. If the new side has lost clearly more, it gives the words for that,
 * and the baseline without those pods, so that they are told of once.
 */
export function unexplainedLosses(baseline: Baseline, { nodes, lists }: Evidence) {
  const sides = new Map(nodes.filter(({ wasDrained }) => !wasDrained).map(({ name, side }) => [name, side]));
  const gone: Record<"old" | "new", Tally> = { old: { hit: 0, of: 0 }, new: { hit: 0, of: 0 } };
  const sample = baseline.sample.map((sampled) => {
    const [side, list] = [sides.get(sampled.node), lists.get(sampled.node)];
    if (!side || !list || !sampled.pods) return sampled;
    const before = Object.entries(sampled.pods.well);
    const left = before.filter(([id]) => list.pods.some((pod) => pod.id === id));
    gone[side] = { hit: gone[side].hit + before.length - left.length, of: gone[side].of + before.length };
    return { ...sampled, pods: { ...sampled.pods, well: Object.fromEntries(left) } };
  });
  const isOneSided = gone.old.hit === 0 && gone.new.hit > 1 && gone.new.hit * 2 >= gone.new.of;
  if (!isOneSided && !clearlyMore(gone.new, gone.old)) return undefined;
  const counts = `${gone.new.hit} of ${plural(gone.new.of, "pod")} left the new side, against ${gone.old.hit} of ${gone.old.of} on the old`;
  const reason = `While no driver was watching, ${counts}. Find out why before you resume: kubectl get events -A`;
  return { reason, baseline: { ...baseline, sample } };
}

// The pods that a candidate cost. No rollback brings them back, so a person is told which they were.
import { listSome, plural } from "../../base/text.js";
import type { Pod } from "../../fleet/pod.js";
import type { Answer } from "../verdict.js";
import type { Baseline } from "./baseline.js";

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

import * as v from "valibot";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import type { HeardReport } from "./report.js";

export const NodeFailureSchema = v.object({
  /** The attempt's id. */
  attempt: v.string(),
  node: v.string(),
  /** When it was first heard of. */
  at: v.string(),
  reason: v.nullable(v.string()),
  message: v.string(),
});

/** A candidate's failure on one node. */
export type NodeFailure = v.InferOutput<typeof NodeFailureSchema>;

/** The failure that a report tells of: the node's present state, or one that it has since left behind. */
export function failureIn(report: HeardReport): NodeFailure | undefined {
  const failure = report.state === "failed" && report.side === "new" ? report : report.lastFailure;
  if (failure?.attempt === undefined) return undefined;
  const { attempt, reason = null, message = "" } = failure;
  const at = new Date(report.heardMs).toISOString();
  return { attempt, node: report.node, at, reason, message: clip(message, LIMITS.reportMessageLength) };
}

/** Adds the failures that are news, as long as their attempt has room. */
export function mergeFailures(kept: readonly NodeFailure[], seen: readonly NodeFailure[]): NodeFailure[] {
  const merged = [...kept];
  for (const failure of seen.toSorted((a, b) => a.at.localeCompare(b.at))) {
    const ofAttempt = merged.filter(({ attempt }) => attempt === failure.attempt);
    const isNews = !ofAttempt.some(({ node }) => node === failure.node);
    if (isNews && ofAttempt.length < LIMITS.failuresPerAttempt) merged.push(failure);
  }
  return merged.slice(-LIMITS.keptFailures);
}

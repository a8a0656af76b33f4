import { Buffer } from "node:buffer";
import * as v from "valibot";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import type { HeardReport } from "./report.js";

export const NodeFailureSchema = v.object({
  /** The attempt's id. */
  attempt: v.string(),
  node: v.string(),
  /** When it failed, or else when that was first heard of. */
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
  const at = new Date(Math.min(report.failedAtMs ?? Infinity, report.heardMs)).toISOString();
  return { attempt, node: report.node, at, reason, message: clip(message, LIMITS.reportMessageLength) };
}

const keyOf = ({ attempt, node }: NodeFailure) => `${attempt} ${node}`;
const bytesOf = (failure: NodeFailure) => Buffer.byteLength(JSON.stringify(failure));

/** `known`, and then the failures that are news, oldest first. A node fails an attempt once. */
export function addFailures(known: readonly NodeFailure[], seen: readonly NodeFailure[]): NodeFailure[] {
  const all = new Map(known.map((failure) => [keyOf(failure), failure]));
  for (const failure of seen.toSorted((a, b) => a.at.localeCompare(b.at)))
    if (!all.has(keyOf(failure))) all.set(keyOf(failure), failure);
  return [...all.values()];
}

/** As many of those as a history has room for. A later attempt comes before an earlier, and its first failures first. */
export function mergeFailures(kept: readonly NodeFailure[], seen: readonly NodeFailure[]): NodeFailure[] {
  const all = addFailures(kept, seen);
  const attempts = [...new Set(all.map(({ attempt }) => attempt))];
  const byWorth = attempts
    .reverse()
    .flatMap((id) => all.filter(({ attempt }) => attempt === id).slice(0, LIMITS.failuresPerAttempt));
  const fitting = new Set<NodeFailure>();
  let bytes = 0;
  for (const failure of byWorth.slice(0, LIMITS.keptFailures)) {
    bytes += bytesOf(failure);
    if (bytes <= LIMITS.keptFailureBytes) fitting.add(failure);
  }
  return all.filter((failure) => fitting.has(failure));
}

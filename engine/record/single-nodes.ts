// What a record says about single nodes: that one is skipped, or that one may try again.
import { refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { shortRevision } from "./files.js";
import type { RolloutRecord } from "./record.js";
import { isGivenUp } from "./state.js";
import { amend, logged, requireCandidate, withDetails, type Stamp } from "./transitions.js";

function skippedIn({ meta }: RolloutRecord, attempt: number): readonly string[] {
  const { skip, new: candidate } = meta;
  return skip?.attempt === attempt && candidate?.revision.startsWith(skip.revision) ? skip.nodes : [];
}

export const skippedNodes = (record: RolloutRecord) => skippedIn(record, record.meta.attempt);

/** When the node was last told to try again; 0 if never. */
export function retriedAtMs({ meta }: RolloutRecord, node: string): number {
  const retry = meta.retries?.find((each) => each.node === node);
  return retry ? Date.parse(retry.at) : 0;
}

function requireFew(nodes: readonly string[], next: string): void {
  if (nodes.length <= LIMITS.singledOutNodes) return;
  const why = `That makes ${nodes.length} nodes, and a record singles out at most ${LIMITS.singledOutNodes}.`;
  throw refused("too-many-nodes", why, { next });
}

/** Once an attempt is rolled back there is nothing left to skip in it, so the skip is for the next. */
export function skip(record: RolloutRecord, nodes: readonly string[], stamp: Stamp): RolloutRecord {
  const revision = shortRevision(requireCandidate(record).revision);
  const attempt = record.meta.attempt + (isGivenUp(record) ? 1 : 0);
  const earlier = skippedIn(record, attempt);
  const added = nodes.filter((node) => !earlier.includes(node));
  if (added.length === 0) return record;
  const all = [...earlier, ...added];
  requireFew(all, "Tolerate them by number: rollout run --max-failures COUNT");
  const next = amend(record, { skip: { attempt, revision, nodes: all } });
  return withDetails(logged(next, stamp, "skip"), { nodes: added });
}

/** `atMs` must be later than each node's last report, which is how a driver tells the old failure from a new one. */
export function retryNodes(record: RolloutRecord, nodes: readonly string[], atMs: number, stamp: Stamp): RolloutRecord {
  if (nodes.length === 0) return record;
  requireFew(nodes, "Name fewer at a time.");
  const others = (record.meta.retries ?? []).filter(({ node }) => !nodes.includes(node));
  const added = nodes.map((node) => ({ node, at: new Date(atMs).toISOString() }));
  const retries = [...others, ...added].slice(-LIMITS.singledOutNodes);
  return withDetails(logged(amend(record, { retries }), stamp, "retry-node"), { nodes });
}

// Where a cluster stands with one revision, from its record alone. That is all the state that a rollout in waves has. Pure.
import { refused } from "../base/errors.js";
import { listSome } from "../base/text.js";
import { revisionPrefix } from "../operations/change.js";
import { shortRevision } from "../record/files.js";
import { isMarkedBad, type RolloutRecord } from "../record/record.js";
import { hasLiveCandidate, isGivenUp } from "../record/state.js";
import type { InCluster } from "./cluster.js";

/** "failed" is rolled back, on the way there, or reverted. "absent" is a cluster where it was never started. */
export type ClusterProgress = "waiting" | "under-way" | "promoted" | "failed" | "absent";

export function progressIn(record: RolloutRecord, revision: string): ClusterProgress {
  const { old, new: candidate } = record.meta;
  if (candidate?.revision === revision) {
    if (isGivenUp(record)) return "failed";
    return record.holds.wave ? "waiting" : "under-way";
  }
  if (isMarkedBad(record, revision)) return "failed";
  return old.revision === revision ? "promoted" : "absent";
}

type Seen = readonly InCluster<RolloutRecord>[];

/** Each revision that `read` finds, with the clusters that have it. */
function revisionsIn(seen: Seen, read: (record: RolloutRecord) => string | undefined): Map<string, string[]> {
  const found = new Map<string, string[]>();
  for (const { context, result: record } of seen) {
    const revision = record && read(record);
    if (revision) found.set(revision, [...(found.get(revision) ?? []), context]);
  }
  return found;
}

/** The revision that these clusters are rolling out or, if none is, the one that they last tried or promoted. */
export function revisionUnderWay(seen: Seen, expect: string | undefined): string {
  const prefix = expect === undefined ? "" : revisionPrefix(expect);
  const readings: ((record: RolloutRecord) => string | undefined)[] = [
    (record) => (hasLiveCandidate(record) ? record.meta.new?.revision : undefined),
    (record) => record.meta.new?.revision,
    (record) => record.meta.old.revision,
  ];
  for (const read of readings) {
    const found = [...revisionsIn(seen, read)].filter(([revision]) => revision.startsWith(prefix));
    const [first, second] = found;
    if (first && !second) return first[0];
    if (!first) continue;
    const where = found.map(([revision, contexts]) => `${shortRevision(revision)} in ${listSome(contexts)}`);
    throw refused("clusters-differ", `The clusters have no candidate in common: ${where.join("; ")}.`, {
      next: "rollout start PATH",
    });
  }
  throw refused("unexpected-revision", `No cluster has the revision ${shortRevision(prefix)}.`, {
    next: "rollout status",
  });
}

/** A wave must not begin if a later one could never follow it. */
export function requireStartedEverywhere(seen: Seen, revision: string): void {
  const lacking = seen.filter(({ result }) => result && progressIn(result, revision) === "absent");
  if (lacking.length === 0) return;
  const names = listSome(lacking.map(({ context }) => context));
  throw refused("not-started", `${shortRevision(revision)} was not started in ${names}.`, {
    next: "rollout start PATH",
  });
}

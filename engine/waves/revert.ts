// A bad config is often promoted in only some clusters. To revert the others would take a good one from them.
import { refused } from "../base/errors.js";
import { revisionPrefix, written, type Written } from "../operations/change.js";
import { revert, wayBack, type RevertOptions } from "../operations/revert.js";
import { shortRevision } from "../record/files.js";
import { isReverting } from "../record/purpose.js";
import { liveCutoff, type RolloutRecord } from "../record/record.js";
import { load, type Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { closeCandidate } from "./close.js";
import {
  errorIn,
  inEachCluster,
  promptly,
  readRecords,
  type Cluster,
  type EachOptions,
  type InCluster,
} from "./cluster.js";

export type RevertClustersOptions = Omit<RevertOptions, "onStatus"> & EachOptions<Written>;

/** The short revision that a revert of this record leaves, or has left. */
function leaving({ meta }: RolloutRecord): string {
  return meta.new?.reverts ?? meta.old.reverts ?? shortRevision(meta.old.revision);
}

/** Whether `other` has been past the config that `record` is still on. */
function isBehind(record: RolloutRecord, other: RolloutRecord): boolean {
  return leaving(other) !== leaving(record) && other.meta.old.ancestors.map(shortRevision).includes(leaving(record));
}

/** The latest config that any cluster promoted. Where the records leave that in doubt, a person must name it. */
function badRevisionIn(seen: readonly InCluster<RolloutRecord>[]): string {
  const records = seen.flatMap(({ result }) => result ?? []);
  const [first] = seen;
  if (first?.error && records.length === 0) throw errorIn(first.context, first.error);
  const latest = records.filter((record) => !records.some((other) => isBehind(record, other)));
  const [bad, rival] = new Set(latest.map(leaving));
  // A cluster that does not answer may be the only one to have promoted a candidate that these still hold.
  const mayBeElsewhere =
    records.length < seen.length &&
    latest.every(({ meta }) => meta.new !== undefined && meta.new.reverts === undefined);
  if (bad !== undefined && rival === undefined && !mayBeElsewhere) return bad;
  const states = seen.map(({ context, result }) => `${context} ${result ? `has ${leaving(result)}` : "was not read"}`);
  throw refused("clusters-differ", `It is not clear which config is the bad one: ${states.join(", ")}.`, {
    next: "rollout revert --expect REVISION",
  });
}

/**
 * Reverts every cluster that promoted the bad config, all at once, and closes it where it is still the candidate.
 * `expect` names the bad config. With `revision` alone, every cluster goes back to that.
 */
export async function revertClusters(
  clusters: readonly Cluster[],
  { expect, ...options }: RevertClustersOptions = {},
): Promise<InCluster<Written>[]> {
  const named = expect === undefined ? undefined : shortRevision(revisionPrefix(expect));
  const bad = named ?? (options.revision === undefined ? badRevisionIn(await readRecords(clusters)) : "");

  /** The record, and whether it is to be reverted. Whatever can refuse does so here. */
  async function decide(target: Target) {
    const { record } = await load(target);
    const hasMovedOn = bad === record.meta.old.reverts && liveCutoff(record) > 0 && !isReverting(record);
    const hasIt = !hasMovedOn && [leaving(record), record.meta.old.revision].some((each) => each.startsWith(bad));
    // `revert` alone would take a config that an earlier revert brought back for good.
    if (hasIt && !leaving(record).startsWith(bad) && options.revision === undefined)
      throw refused("reverted", `A revert brought ${bad} back.`, { next: "rollout revert --revision R" });
    if (hasIt) await wayBack(target, record, options);
    return { record, hasIt };
  }

  // A cluster that cannot be reached must not keep the others on a bad config. One that refuses stops them all.
  for (const { context, error } of await inEachCluster(clusters, (target) => promptly(target, decide(target)))) {
    if (error && error.kind !== "unavailable")
      throw errorIn(context, { ...error, message: `${error.message} Nothing was written in any cluster.` });
  }

  async function leaveBad(target: Target): Promise<Written> {
    const { record: before, hasIt } = await decide(target);
    if (hasIt) return revert(target, options);
    const reason = options.message ?? `${bad} is being reverted in other clusters.`;
    await closeCandidate(target, bad, { dryRun: options.dryRun, reason });
    const { record: after } = await load(target);
    const change = { before, after: after.state.name === before.state.name ? before : after };
    return written(writerFor(target, options), "rollback", change, undefined, [`Its old side is not ${bad}.`]);
  }
  return inEachCluster(clusters, leaveBad, options);
}

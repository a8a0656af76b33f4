// Gives many clusters their files. Either verb goes on from where a killed one stopped.
import { hasCode, refused } from "../base/errors.js";
import { written, type Written } from "../operations/change.js";
import { filesOfConfig } from "../operations/config.js";
import { init, type InitOptions } from "../operations/init.js";
import { start, type StartOptions } from "../operations/start.js";
import { decodeRecord } from "../record/codec.js";
import { NO_FILES, revisionOf, shortRevision, type Files } from "../record/files.js";
import { isMarkedBad } from "../record/record.js";
import { load, type Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { errorIn, formatWaves, inEachCluster, inWaves, type Cluster, type InCluster } from "./cluster.js";

export type StartWavesOptions = Omit<StartOptions, "after" | "onStatus">;

/** A cluster that has the record already, with these very files, is left as it is. */
export function initClusters(clusters: readonly Cluster[], files: Files = NO_FILES, options: InitOptions = {}) {
  return inEachCluster(clusters, (target) =>
    init(target, files, options).catch(async (error: unknown) => {
      const record = hasCode(error, "exists") ? (await load(target)).record : undefined;
      if (record?.meta.old.revision !== revisionOf(filesOfConfig(files))) throw error;
      return written(writerFor(target, options), "init", { before: record, after: record }, undefined);
    }),
  );
}

/** Files that were rolled back or reverted here are started again, as a plain `start` would. Others are left in place. */
async function isAskedAgain({ store, ref }: Target, revision: string): Promise<boolean> {
  const stored = await store.get(ref);
  const record = stored && decodeRecord(stored).record;
  if (!record) return false;
  return record.meta.new?.revision === revision ? record.state.name === "rolled-back" : isMarkedBad(record, revision);
}

function requireAll(outcomes: readonly InCluster<Written>[], consequence: string): void {
  const failures = outcomes.filter(({ error }) => error);
  const [first] = failures;
  if (!first?.error) return;
  const others = failures.slice(1).map(({ context, error }) => `${context}: ${error?.message ?? ""}`);
  throw errorIn(first.context, { ...first.error, message: [first.error.message, ...others, consequence].join(" ") });
}

/** Sets the candidate at 0% in every cluster, and holds it in each wave but the first. If any would refuse, none is written. */
export async function startWaves(
  clusters: readonly Cluster[],
  files: Files,
  options: StartWavesOptions = {},
): Promise<InCluster<Written>[]> {
  const revision = revisionOf(filesOfConfig(files));
  const waves = inWaves(clusters);
  const startIn =
    (dryRun: boolean) =>
    async (target: Target, { wave }: Cluster) => {
      const ifChanged =
        options.ifChanged === true || !(options.reapply === true || (await isAskedAgain(target, revision)));
      const after = formatWaves(clusters.filter((other) => other.wave < wave)) || undefined;
      return start(target, files, { ...options, ifChanged, after, dryRun });
    };

  const trials = await inEachCluster(clusters, startIn(true));
  requireAll(trials, "Nothing was written in any cluster.");
  const isNowhereNew = trials.every(({ result }) => result?.new?.revision !== revision && !result?.changed);
  if (isNowhereNew && !options.ifChanged)
    throw refused("no-change", `${shortRevision(revision)} is the old side in every cluster already.`);
  if (options.dryRun) return trials;

  // The first wave is written last: with `auto` it sets out at once.
  const outcomes: InCluster<Written>[] = [];
  for (const wave of waves.toReversed()) {
    outcomes.unshift(...(await inEachCluster(wave, startIn(false))));
    requireAll(outcomes, "Run this command again to start it in the remaining clusters.");
  }
  return outcomes;
}

// Takes one revision through waves of clusters. It keeps nothing: each cluster's record says where that cluster is.
import { scoped } from "../base/clock.js";
import { refused } from "../base/errors.js";
import { sayOnce } from "../base/say-once.js";
import { finish } from "../operations/apply.js";
import { change } from "../operations/change.js";
import type { RunOptions } from "../operations/run.js";
import { decodeRecord } from "../record/codec.js";
import { shortRevision } from "../record/files.js";
import { holdForWave, lift } from "../record/holds.js";
import { isMarkedBad, type RolloutRecord } from "../record/record.js";
import { reasonOf } from "../record/state.js";
import { resolveStrategy } from "../record/strategy.js";
import { logged } from "../record/transitions.js";
import type { Status } from "../status/status.js";
import { isPassingTrouble, keepLooking, patienceMsOf } from "../store/keep-looking.js";
import { liveConfigMaps } from "../store/live.js";
import { load } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { closeCandidate } from "./close.js";
import { errorIn, formatWaves, inEachCluster, inWaves, readRecords, type Cluster, type InCluster } from "./cluster.js";
import { endingOfWaves, type Failure, type Stop, type WavesDriven } from "./ending.js";
import { progressIn, requireStartedEverywhere, revisionUnderWay } from "./progress.js";
import { statusOfClusters } from "./view.js";

export interface WavesOptions extends Omit<RunOptions, "onStatus" | "onTrouble"> {
  readonly onStatus?: ((context: string, status: Status) => void) | undefined;
  readonly onTrouble?: ((context: string, message: string) => void) | undefined;
}

const LOOK_AGAIN_MS = 2000;

function failureIn(context: string, record: RolloutRecord, revision: string): Failure | undefined {
  if (progressIn(record, revision) !== "failed") return undefined;
  const wasReverted = isMarkedBad(record, revision) && record.meta.new?.revision !== revision;
  return { context, message: wasReverted ? "It was reverted as bad." : (reasonOf(record)?.message ?? "") };
}

class Waves {
  private failure: Failure | undefined;
  private closing: Promise<InCluster<unknown>[]> | undefined;
  /** The number of the wave that is being driven. */
  private wave = 0;
  /** For each cluster that is being driven. */
  private readonly drivers = new Map<string, AbortController>();

  constructor(
    private readonly clusters: readonly Cluster[],
    private readonly revision: string,
    private readonly patienceMs: number,
    private readonly options: WavesOptions,
    private readonly writes: boolean,
  ) {}

  async run(signal: AbortSignal | undefined): Promise<WavesDriven> {
    // The watches end first, so that none can begin to close a cluster after that has been waited for.
    const stops = await scoped(signal, (watching) => this.takeWavesThrough(watching));
    const closed = (await this.closing) ?? [];
    const statuses = await statusOfClusters(this.clusters);
    return endingOfWaves({ revision: this.revision, failure: this.failure, stops, closed, statuses });
  }

  /** Resolves with how each cluster of the last wave that was driven has stopped. */
  private async takeWavesThrough(signal: AbortSignal): Promise<InCluster<Stop>[]> {
    // Every cluster is watched to the end, since someone may revert one that has promoted.
    for (const { context, target } of this.clusters) {
      const records = liveConfigMaps(() => this.notice(context, records.first && decodeRecord(records.first).record));
      void target.store.watch(target.ref, records, signal);
    }
    let stops: InCluster<Stop>[] = [];
    for (const wave of inWaves(this.clusters)) {
      this.wave = wave[0]?.wave ?? 0;
      // A watch may be behind, and no wave may begin after a failure.
      const begun = this.clusters.filter((cluster) => cluster.wave <= this.wave);
      for (const { context, result } of await readRecords(begun)) this.notice(context, result);
      if (!this.failure) stops = await inEachCluster(wave, (_, cluster) => this.takeThrough(cluster, signal));
      if (this.failure || stops.some(({ result }) => result !== "promoted")) break;
    }
    return stops;
  }

  /** At the first sign of a failure, and not when that cluster's rollback has ended, every other cluster stops. */
  private notice(context: string, record: RolloutRecord | null | undefined): void {
    if (this.failure || !record) return;
    this.failure = failureIn(context, record, this.revision);
    if (!this.failure) return;
    for (const [other, driver] of this.drivers) if (other !== context) driver.abort();
    if (!this.writes) return;
    const isGoingBack = (cluster: Cluster) => cluster.context === context && this.drivers.has(context);
    const rest = this.clusters.filter((cluster) => cluster.wave >= this.wave && !isGoingBack(cluster));
    const reason = `It failed in ${context}. ${this.failure.message}`;
    this.closing = inEachCluster(rest, (target) => closeCandidate(target, this.revision, { reason }));
  }

  /** A cluster that cannot be reached is silence, so it is waited for until the deadline. */
  private async takeThrough(cluster: Cluster, parent: AbortSignal): Promise<Stop> {
    const { context, target } = cluster;
    const driver = new AbortController();
    this.drivers.set(context, driver);
    const signal = AbortSignal.any([parent, driver.signal]);
    const onTrouble = sayOnce((message) => this.options.onTrouble?.(context, message));
    const looking = { clock: target.clock, signal, patienceMs: () => this.patienceMs, onTrouble };
    const stop = await keepLooking(looking, async () => {
      const { record } = await load(target);
      this.notice(context, record);
      const found = await this.drive(cluster, record, signal);
      if (found === "failed") this.notice(context, (await load(target)).record);
      if (!found) await target.clock.sleep(LOOK_AGAIN_MS, signal);
      return found;
    }).finally(() => this.drivers.delete(context));
    return stop ?? "interrupted";
  }

  /** Undefined if the cluster has to be looked at again. */
  private async drive({ context, target }: Cluster, record: RolloutRecord, signal: AbortSignal) {
    const { revision, options, writes } = this;
    const progress = progressIn(record, revision);
    if (progress === "promoted" || progress === "failed") return progress;
    if (progress === "absent")
      throw refused("superseded", `${shortRevision(revision)} is not its candidate.`, { next: "rollout status" });
    if (signal.aborted || (progress === "waiting" && !writes)) return undefined;
    if (progress === "waiting") {
      await change(writerFor(target, options), revision, (now, stamp) =>
        now.holds.wave ? logged(lift(now, ["wave"], stamp), stamp, "resume") : now,
      );
    }

    const { ending, status } = await finish(target, revision, {
      ...options,
      // A cluster's controller drives what was started for it, with that cluster's own Prometheus.
      auto: !writes || record.meta.auto,
      signal,
      onStatus: (seen) => options.onStatus?.(context, seen),
      onTrouble: (message) => options.onTrouble?.(context, message),
    });
    if (ending === "rolled-back") return status.percent === 0 ? "failed" : "paused";
    const shouldRereadRecord = ending === "superseded" || ending === "done" || status.reason?.code === "wave";
    return shouldRereadRecord ? undefined : ending;
  }
}

/** A candidate that was started for one cluster's controller alone must wait for its wave too. */
async function holdLaterWaves(
  clusters: readonly Cluster[],
  seen: readonly InCluster<RolloutRecord>[],
  revision: string,
) {
  const recordOf = ({ context }: Cluster) => seen.find((each) => each.context === context)?.result;
  const hasYetToPromote = (cluster: Cluster) => recordOf(cluster)?.meta.old.revision !== revision;
  await inEachCluster(clusters, async (target, cluster) => {
    const earlier = clusters.filter(({ wave }) => wave < cluster.wave);
    const record = recordOf(cluster);
    if (!record?.meta.auto || !earlier.some(hasYetToPromote)) return;
    await change(writerFor(target, {}), revision, (now) => holdForWave(now, formatWaves(earlier)));
  });
}

async function throughWaves(clusters: readonly Cluster[], options: WavesOptions, writes: boolean) {
  const seen = await readRecords(clusters);
  for (const { context, error } of seen) {
    if (!error) continue;
    const thrown = errorIn(context, error);
    if (!isPassingTrouble(thrown) || seen.every(({ result }) => !result)) throw thrown;
  }
  const revision = revisionUnderWay(seen, options.expect);
  const hasFailed = seen.some(({ context, result }) => result && failureIn(context, result, revision));
  if (!hasFailed) requireStartedEverywhere(seen, revision);
  if (writes) await holdLaterWaves(clusters, seen, revision);
  const storedMs = Math.max(...seen.map(({ result }) => (result ? patienceMsOf(result) : 0)));
  const patienceMs = options.strategy?.deadline === undefined ? storedMs : resolveStrategy(options.strategy).deadlineMs;
  return new Waves(clusters, revision, patienceMs, options, writes).run(options.signal);
}

/** Drives each wave once the one before has promoted. Resolves with how that ended; a rollback or a pause is not thrown. */
export function runWaves(clusters: readonly Cluster[], options: WavesOptions = {}): Promise<WavesDriven> {
  return throughWaves(clusters, options, true);
}

/** Writes nothing, and resolves as `runWaves` would. */
export function waitForWaves(clusters: readonly Cluster[], options: WavesOptions = {}): Promise<WavesDriven> {
  return throughWaves(clusters, options, false);
}

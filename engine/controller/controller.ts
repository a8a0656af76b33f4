// What the leader does: drives every record started with --auto, and starts what desired ConfigMaps ask for.
import { KIND_LABEL, type ConfigMap } from "../record/configmap.js";
import { decodeRecord } from "../record/codec.js";
import { hasCode, unavailable } from "../base/errors.js";
import { fedRef, FEEDS_LABEL, requestOf } from "../record/desired.js";
import { reconcile, type DriveOptions } from "../driver/reconcile.js";
import { NodeWatch } from "../health/fleet-cache.js";
import { sayOnce } from "../base/say-once.js";
import { requireArrived } from "../operations/endings.js";
import { requireMetrics } from "../operations/run.js";
import { attemptId, formatRef, type Ref, type RolloutRecord } from "../record/record.js";
import { isMoving } from "../record/state.js";
import { strategyOf } from "../record/strategy.js";
import { feedsOf } from "../status/git.js";
import { copiedRef, COPY_KIND, keepCopy } from "../store/copy.js";
import type { Target } from "../store/target.js";
import { followGit } from "./desired.js";
import { noticeOf } from "./notice.js";
import { Outcomes, type OutcomeParts } from "./outcomes.js";
import { supervise, type Job } from "./supervise.js";

export interface ControllerParts
  extends OutcomeParts, Pick<DriveOptions, "metrics" | "gates" | "testImage" | "require" | "onStatus" | "nodeWatch"> {
  readonly actor: string;
  /** Hears of every record, driven or not, whenever one changes. */
  readonly onRecords?: ((records: ReadonlyMap<string, RolloutRecord>) => void) | undefined;
  /** Hears of every record that has a copy, by namespace/name, and whether it is missing. */
  readonly onMissing?: ((missing: ReadonlyMap<string, boolean>) => void) | undefined;
}

function targetOf({ store, clock, actor }: ControllerParts, { namespace, name }: Ref): Target {
  return { store, clock, actor, ref: { namespace, name } };
}

const isDriven = (record: RolloutRecord) => record.meta.auto === true && isMoving(record);

/** A record that the controller does not drive may still have nodes that ask for drains, or were left cordoned. */
async function reconcileRecord(
  parts: ControllerParts,
  configMap: ConfigMap,
  record: RolloutRecord,
  nodeWatch: NodeWatch,
) {
  const { metrics, gates, testImage, require, onStatus, signal, notify } = parts;
  const target = targetOf(parts, configMap.metadata);
  const about = { ...target.ref, uid: configMap.metadata.uid };
  const drives = isDriven(record);
  if (drives && record.state.name !== "rolling-back") requireMetrics(strategyOf(record).spec, metrics, "controller");
  try {
    const { driven } = await reconcile(target, {
      ...{ metrics, gates, testImage, require, onStatus, signal, nodeWatch },
      ...(drives ? { attempt: attemptId(record), waitsForNodes: true } : { rest: "standby" }),
      onWrite(before, after) {
        for (const event of after.meta.events.slice(before.meta.events.length)) notify(noticeOf(about, event));
      },
      onTrouble: sayOnce((message) => notify({ level: "warn", event: "trouble", message, about })),
    });
    // Every other ending is in the record. This one is not, and is tried again.
    if (driven.ending === "no-evidence") requireArrived(driven);
  } catch (error) {
    // The record has been deleted or broken. Its next version has a job of its own.
    if (drives || !hasCode(error, "no-record", "not-a-record", "broken", "too-new")) throw error;
  }
}

function driveJobs(parts: ControllerParts, configMaps: readonly ConfigMap[], nodeWatch: NodeWatch): Map<string, Job> {
  const [records, jobs] = [new Map<string, RolloutRecord>(), new Map<string, Job>()];
  for (const configMap of configMaps) {
    const { record } = decodeRecord(configMap);
    if (!record) continue;
    const key = formatRef(configMap.metadata);
    records.set(key, record);
    const version = configMap.metadata.resourceVersion ?? "";
    // A patch by hand updates no copy, and nor does a writer that was killed.
    const copy = async () => {
      const [trouble] = await keepCopy(targetOf(parts, configMap.metadata));
      if (trouble !== undefined) throw unavailable("no-copy", trouble);
    };
    if (!isDriven(record)) jobs.set(`copy of ${key}`, { configMap, version, run: copy });
    if (!isDriven(record) && !parts.store.drains) continue;
    const run = () => reconcileRecord(parts, configMap, record, nodeWatch);
    jobs.set(key, { configMap, version, run });
  }
  parts.onRecords?.(records);
  return jobs;
}

function feedJobs(parts: ControllerParts, configMaps: readonly ConfigMap[], outcomes: Outcomes): Map<string, Job> {
  const [feedsByRecord, jobs] = [new Map<string, ConfigMap[]>(), new Map<string, Job>()];
  for (const configMap of configMaps) {
    const target = targetOf(parts, fedRef(configMap));
    const key = formatRef(target.ref);
    const neighbours = configMaps.filter(({ metadata }) => metadata.namespace === target.ref.namespace);
    const feeds = feedsOf(target.ref, neighbours);
    const run = async () => {
      const done = await followGit(target, feeds, parts.signal).finally(() => outcomes.lookAgain(key));
      if (done) parts.notify({ level: "info", ...done, about: target.ref });
    };
    feedsByRecord.set(key, feeds);
    jobs.set(key, { configMap, version: requestOf(feeds), run });
  }
  outcomes.onFeeds(feedsByRecord);
  return jobs;
}

/** Resolves when the signal aborts. Two at once are safe, as any two drivers are. */
export async function control(parts: ControllerParts): Promise<void> {
  const { nodeWatch = new NodeWatch() } = parts;
  const outcomes = new Outcomes(parts);
  const onRecords = (records: ReadonlyMap<string, RolloutRecord>) => {
    outcomes.onRecords(records);
    parts.onRecords?.(records);
  };
  const seen = { records: new Set<string>(), copied: [] as string[] };
  const see = (now: Partial<typeof seen>) => {
    const { records, copied } = Object.assign(seen, now);
    parts.onMissing?.(new Map(copied.map((key) => [key, !records.has(key)])));
  };
  await Promise.all([
    outcomes.run(),
    nodeWatch.watch(parts.store, parts.signal),
    supervise(parts, `${KIND_LABEL}=record`, (configMaps) => {
      see({ records: new Set(configMaps.map(({ metadata }) => formatRef(metadata))) });
      return driveJobs({ ...parts, onRecords }, configMaps, nodeWatch);
    }),
    parts.onMissing &&
      supervise(parts, `${KIND_LABEL}=${COPY_KIND}`, (copies) => {
        see({ copied: copies.flatMap((copy) => copiedRef(copy) ?? []).map(formatRef) });
        return new Map();
      }),
    supervise(parts, FEEDS_LABEL, (configMaps) => feedJobs(parts, configMaps, outcomes)),
  ]);
}

// The promoted config is bad: mark it so, and go back to an earlier one.
import { refused } from "../base/errors.js";
import { plural } from "../base/text.js";
import { reconcile, type DriveOptions } from "../driver/reconcile.js";
import { disruptionOf } from "../presets/disruption.js";
import { encodeRecord, requireRoom } from "../record/codec.js";
import { revisionOf, shortRevision, type Files } from "../record/files.js";
import { isReverting } from "../record/purpose.js";
import { attemptId, liveCutoff, revisionBefore, type RolloutRecord } from "../record/record.js";
import { beginRevert, endRevertAtOnce, isRevertingTo, type WayBack } from "../record/revert.js";
import { formatPercent } from "../record/share.js";
import { mergeStrategy } from "../record/strategy.js";
import type { Status } from "../status/status.js";
import { knownFiles } from "../store/archive.js";
import { load, requireRecord, stampOf, type Target } from "../store/target.js";
import { writeRecord, type RecordChange } from "../store/write.js";
import { writerFor, type Writer } from "../store/writer.js";
import { requireExpected, revisionPrefix, written, type WriteOptions, type Written } from "./change.js";
import { requireBack } from "./endings.js";
import { findRevision } from "./revisions.js";
import { mayHaveDrains, readFleetBriefly } from "./rollback.js";
import { makeWay } from "./start.js";

export interface RevertOptions
  extends WriteOptions, Pick<WayBack, "maxInFlight">, Pick<DriveOptions, "signal" | "onStatus" | "onTrouble"> {
  /** The beginning of an earlier old side's revision. By default, the latest that is not marked bad. */
  readonly revision?: string | undefined;
  /** Move every node in one write, not in slices. */
  readonly now?: boolean | undefined;
}

/** The revision to go back to, or undefined if the fleet has gone back already. */
function wantedRevision(record: RolloutRecord, named: string | undefined): string | undefined {
  const { old, new: candidate } = record.meta;
  if (named !== undefined) return old.revision.startsWith(revisionPrefix(named)) ? undefined : named;
  if (candidate?.reverts !== undefined) return candidate.revision;
  if (old.reverts !== undefined) return undefined;
  const before = revisionBefore(record);
  if (before !== undefined) return before;
  throw refused("nothing-to-revert", "No earlier config was promoted that is not marked bad.", {
    next: liveCutoff(record) > 0 ? "rollout rollback" : "rollout start PATH",
  });
}

/** A revert skips the stages, so it gives nodes only files that have been through them. */
function requireEarlierOldSide({ meta }: RolloutRecord, revision: string): void {
  if (meta.old.ancestors.includes(revision)) return;
  const short = shortRevision(revision);
  throw refused("never-promoted", `${short} was never the old side, so it has to pass the stages.`, {
    next: `rollout undo --revision ${short}`,
  });
}

/** Whether nodes are on a candidate that is not this revert. */
const isInTheWay = (record: RolloutRecord, revision: string) =>
  liveCutoff(record) > 0 && !isRevertingTo(record, revision);

function requireClearWay(record: RolloutRecord, revision: string, options: RevertOptions): void {
  const { old, new: candidate } = record.meta;
  if (!candidate || !isInTheWay(record, revision)) return;
  const where = `${shortRevision(candidate.revision)} is at ${formatPercent(record.cutoff)}`;
  if (candidate.reverts !== undefined && !options.now) {
    throw refused("in-progress", `A revert to ${where}, and to begin again in slices would undo it.`, {
      next: `rollout revert --now --revision ${shortRevision(revision)}`,
    });
  }
  // Someone who means `rollback` must not move the whole fleet by a slip of the tongue.
  if (candidate.reverts === undefined && options.revision === undefined) {
    const orBoth = `If the promoted ${shortRevision(old.revision)} is bad: rollout revert --revision ${shortRevision(revision)}`;
    throw refused("in-progress", `The candidate ${where}, and revert is for a config that was promoted.`, {
      next: `If the candidate is bad: rollout rollback. ${orBoth}`,
    });
  }
}

/** The files to go back to, or undefined if the fleet has gone back already. Whatever can refuse does so here. */
export async function wayBack(
  target: Target,
  record: RolloutRecord,
  options: RevertOptions,
): Promise<Files | undefined> {
  const wanted = wantedRevision(record, options.revision);
  if (wanted === undefined && liveCutoff(record) > 0) {
    const why = `The fleet has gone back already, and another candidate is at ${formatPercent(record.cutoff)}.`;
    throw refused("in-progress", why, { next: "If that one is bad: rollout rollback" });
  }
  if (wanted === undefined) return undefined;
  const files = await findRevision(target, record, wanted);
  requireEarlierOldSide(record, revisionOf(files));
  requireClearWay(record, revisionOf(files), options);
  return files;
}

/** The write that begins a revert. With `now` it ends it too. */
function firstWrite(writer: Writer, options: RevertOptions): Promise<RecordChange> {
  return writeRecord(writer, async (current) => {
    const { record: before, configMap } = requireRecord(writer, current);
    const files = await wayBack(writer, before, options);
    if (!files) return { before, after: before };
    const stamp = stampOf(writer);
    const disruption = disruptionOf(await knownFiles(writer, before, "old"), files);
    const begun = beginRevert(before, { files, disruption, maxInFlight: options.maxInFlight }, stamp);
    const after = (options.now ?? false) || writer.dryRun ? endRevertAtOnce(begun, stamp) : begun;
    if (attemptId(after) !== attemptId(before)) requireRoom(after, encodeRecord(after, configMap));
    return { before, after, byReference: begun.meta.new?.ref === undefined ? [] : [["new", files]] };
  });
}

/** A node that is down takes the files when it is back, so it is no reason to fail. */
function warningsAfter({ nodes, actual }: Status): string[] {
  if (!nodes || !actual) return ["No agent has reported, so nothing shows that nodes have gone back."];
  if (actual.runningOld + actual.runningNew === nodes.total) return [];
  return [`It runs on ${actual.runningOld} of ${plural(nodes.total, "node")}. For the others: rollout status`];
}

const WAY_ON =
  "To go on: rollout revert. To pass over a node, first: rollout skip NODE. For every node at once: rollout revert --now";

/** Goes back in slices, with no bake, gate or window, and in spite of a freeze. Done twice, it only waits for the nodes. */
export async function revert(target: Target, options: RevertOptions = {}): Promise<Written> {
  mergeStrategy(undefined, { maxInFlight: options.maxInFlight });
  const writer = writerFor(target, options);
  const { signal, onStatus, onTrouble } = options;
  const inSlices = !options.now && !writer.dryRun;
  const { record } = await load(writer);
  requireExpected(record, options.expect);
  const files = inSlices && liveCutoff(record) > 0 ? await wayBack(writer, record, options) : undefined;
  if (files && isInTheWay(record, revisionOf(files))) await makeWay(writer, { signal, onStatus });

  const outcome = await firstWrite(writer, options);
  const fleet = await readFleetBriefly(writer);
  let { after } = outcome;
  const warnings = [...(outcome.warnings ?? [])];
  if (inSlices || (!writer.dryRun && mayHaveDrains(writer, after, fleet))) {
    const attempt = isReverting(after) ? attemptId(after) : undefined;
    const reconciled = await reconcile(writer, { attempt, rest: "nodes", signal, onStatus, onTrouble });
    requireBack(reconciled, WAY_ON);
    after = reconciled.record;
    warnings.push(...warningsAfter(reconciled.driven.status));
  }

  const hasMoved = after.meta.old.revision !== outcome.before.meta.old.revision;
  const { reverts } = after.meta.old;
  const notes = reverts === undefined ? [] : [`${reverts} is marked bad: only a person who names it starts it again.`];
  const change = {
    before: outcome.before,
    after: outcome.after === outcome.before && !hasMoved ? outcome.before : after,
  };
  const result = written(writer, "revert", { ...change, warnings }, fleet, notes);
  return { ...result, moved: result.nodes && (hasMoved ? result.nodes.total : 0) };
}

// The one way that a record is written.
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { decodeRecord, encodeRecord, setPercent } from "../record/codec.js";
import { blankConfigMap, contentBytes, type ConfigMap } from "../record/configmap.js";
import type { Files } from "../record/files.js";
import { attemptId, sealIsBroken, type RolloutRecord, type SideName } from "../record/record.js";
import { archive, fetchRevision, filesOf, prune } from "./archive.js";
import { commit } from "./commit.js";
import { keepCopy } from "./copy.js";
import { sameEvent, signEvents, spillEvents } from "./history.js";
import type { Target } from "./target.js";
import type { Writer } from "./writer.js";

export interface RecordChange {
  readonly before: RolloutRecord;
  /** The same object as `before` when there is nothing to write. */
  readonly after: RolloutRecord;
  /** Sides to store in ConfigMaps of their own before the record points to them. */
  readonly byReference?: readonly (readonly [SideName, Files])[];
  readonly warnings?: readonly string[];
}

export function isRollback({ before, after }: RecordChange): boolean {
  if (attemptId(before) !== attemptId(after) || before.meta.old.revision !== after.meta.old.revision) return false;
  return after.cutoff < before.cutoff || (after.state !== before.state && "reason" in after.state);
}

/** The sides that the change drops from the record. */
function departingSides({ before, after }: RecordChange): SideName[] {
  const staying = [after.meta.old.revision, after.meta.new?.revision];
  return (["old", "new"] as const).filter((side) => {
    const seal = before.meta[side];
    return seal !== undefined && !staying.includes(seal.revision) && !sealIsBroken(before, side);
  });
}

/**
 * The ConfigMap to write in place of `current`, once whatever the change drops is stored elsewhere. Dying between
 * the two leaves a spare copy and loses nothing.
 */
async function prepare(target: Target, current: ConfigMap | undefined, change: RecordChange): Promise<ConfigMap> {
  const { before, after } = change;
  for (const [side, files] of change.byReference ?? []) await archive(target, files, side);
  if (!current) return encodeRecord(after, blankConfigMap(target.ref, "record"));
  if (isRollback(change)) {
    // Nothing may stand in a rollback's way: it stores nothing first, and in a full record it writes only `percent`.
    const whole = encodeRecord(after, current);
    const fits = contentBytes(whole) <= LIMITS.recordBytes;
    return fits
      ? whole
      : setPercent(current, after.state.name === "rolling-back" ? after.state.retreat.goal : after.cutoff);
  }
  // Promoting files that are gone would leave nodes that join later with nothing, and no way back.
  if (after.meta.old.revision !== before.meta.old.revision) await filesOf(target, after, "old");
  for (const side of departingSides(change)) {
    // A side held by reference is stored already; claiming it again marks when it was last in use.
    const seal = before.meta[side];
    const files =
      seal?.ref === undefined ? before.files[side] : await fetchRevision(target.store, target.ref.namespace, seal);
    if (files) await archive(target, files, side);
  }
  return encodeRecord(await spillEvents(target, before, after), current);
}

/** Drops the revisions that the change has made surplus. The write stands either way, so a failure is a warning. */
async function pruneAfter(target: Target, change: RecordChange): Promise<string[]> {
  try {
    if (departingSides(change).length > 0) await prune(target);
    return [];
  } catch (error) {
    return [`Past revisions could not be pruned: ${messageOf(error)}`];
  }
}

/**
 * Whether a later read shows our write: it is what we sent, or it has moved on since and holds the event that we
 * logged. A write that logs nothing cannot be recognised then, and is safe to decide again.
 */
function hasLanded({ before, after }: RecordChange, sent: ConfigMap, now: ConfigMap): boolean {
  if (isDeepStrictEqual(now.data, sent.data)) return true;
  const event = after.meta.events.at(-1);
  if (!event || event === before.meta.events.at(-1)) return false;
  return decodeRecord(now).record?.meta.events.some((each) => sameEvent(each, event)) ?? false;
}

async function signed(target: Target, change: RecordChange): Promise<RecordChange> {
  return { ...change, after: await signEvents(target, change.before, change.after) };
}

/** For a driver, which has its own loop: one try, on condition that the record is still `current`. */
export async function writeOnce(target: Target, current: ConfigMap, change: RecordChange) {
  const stored = await target.store.update(await prepare(target, current, await signed(target, change)));
  return { stored, warnings: [...(await keepCopy(target)), ...(await pruneAfter(target, change))] };
}

/** For a verb: reads, decides and writes, and decides again after each lost race. A dry run only decides. */
export async function writeRecord(
  writer: Writer,
  decide: (current: ConfigMap | undefined) => RecordChange | Promise<RecordChange>,
): Promise<RecordChange> {
  if (writer.dryRun) return decide(await writer.store.get(writer.ref));
  let replacedOne = false as boolean;
  const change = await commit(writer, async (current) => {
    const result = await signed(writer, await decide(current));
    if (result.after === result.before) return { write: undefined, result };
    replacedOne = current !== undefined;
    const write = await prepare(writer, current, result);
    return { write, result, landed: (now) => hasLanded(result, write, now) };
  });
  const uncopied = change.after === change.before ? [] : await keepCopy(writer);
  const unpruned = replacedOne ? await pruneAfter(writer, change) : [];
  return { ...change, warnings: [...(change.warnings ?? []), ...uncopied, ...unpruned] };
}

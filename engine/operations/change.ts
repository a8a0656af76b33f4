// What every writing verb shares: read, check, decide, write once, and say what was done.
import { encodeRecord } from "../record/codec.js";
import { quote } from "../base/text.js";
import { badInput, refused } from "../base/errors.js";
import { lineupOf } from "../fleet/placement.js";
import { shortRevision } from "../record/files.js";
import { attemptId, liveCutoff, type RolloutRecord } from "../record/record.js";
import { percentOf } from "../record/share.js";
import { countBelow, type Ladder } from "../fleet/stages.js";
import type { Stamp } from "../record/transitions.js";
import { summaryOf, type Summary } from "../status/status.js";
import { fleetOf, type Headcount } from "../health/census.js";
import { commit } from "../store/commit.js";
import { requireRecord, stampOf, type Target } from "../store/target.js";
import { logsSameEvent, prepareWrite } from "../store/write.js";

export interface WriteOptions {
  /** Decide and report, but write nothing. */
  readonly dryRun?: boolean | undefined;
  /** Refuse unless the candidate, or with none the old side, has a revision that begins so. */
  readonly expect?: string | undefined;
}

/** The record after a write, and what the write did. */
export interface Written extends Summary {
  readonly action: string;
  readonly location: string;
  readonly dryRun: boolean;
  /** The controller drives it. */
  readonly auto: boolean;
  /** False when the record was already as asked. */
  readonly changed: boolean;
  /** The percentage before. */
  readonly from: number;
  /** How many nodes change side; null where the fleet is not known. */
  readonly moved: number | null;
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
}

export interface Change {
  readonly before: RolloutRecord;
  readonly after: RolloutRecord;
}

export interface Remarks {
  readonly notes?: readonly string[];
  readonly warnings?: readonly string[];
}

export function revisionPrefix(text: string): string {
  const prefix = text.trim().toLowerCase();
  if (/^[0-9a-f]{4,64}$/.test(prefix)) return prefix;
  throw badInput("bad-revision", `${quote(text)} is not a revision: give at least its first four hex digits.`, {
    next: "rollout history",
  });
}

export function requireExpected({ meta }: RolloutRecord, expect: string | undefined): void {
  const { revision } = meta.new ?? meta.old;
  if (expect === undefined || revision.startsWith(revisionPrefix(expect))) return;
  const actual = `${meta.new ? "The candidate" : "There is no candidate, and the old side"} is ${shortRevision(revision)}`;
  throw refused("unexpected-revision", `${actual}, not ${shortRevision(revisionPrefix(expect))} as expected.`, {
    next: "rollout status",
  });
}

/** Applies a transition to an existing record. After a lost race it decides again, but never for another attempt. */
export async function change(
  target: Target,
  options: WriteOptions,
  transition: (record: RolloutRecord, stamp: Stamp) => RolloutRecord | Promise<RolloutRecord>,
): Promise<Change> {
  let first: RolloutRecord | undefined;
  return commit(target, async (current) => {
    const loaded = requireRecord(target, current);
    const before = loaded.record;
    first ??= before;
    requireExpected(before, options.expect);
    if (before.meta.new && attemptId(before) !== attemptId(first)) {
      throw refused("superseded", "Another attempt began while this command ran, so it changed nothing.", {
        next: "rollout status",
      });
    }
    const after = await transition(before, stampOf(target));
    const result = { before, after };
    if (after === before || options.dryRun) return { write: undefined, result };
    const write = after.sealed ? await prepareWrite(target, loaded, after) : encodeRecord(after, loaded.configMap);
    return { write, result, landed: logsSameEvent(after) };
  });
}

export function ladderOf(target: Target, { meta }: RolloutRecord, count: Headcount): Ladder {
  const fleet = fleetOf(target, meta, count);
  return fleet && lineupOf(fleet, meta.salt).buckets;
}

export function written(
  target: Target,
  action: string,
  options: WriteOptions,
  { before, after }: Change,
  count: Headcount,
  remarks: Remarks = {},
): Written {
  const ladder = ladderOf(target, after, count);
  const selected = (record: RolloutRecord) => {
    const buckets =
      record.meta.salt === after.meta.salt || record.cutoff === 0 ? ladder : ladderOf(target, record, count);
    return buckets ? countBelow(buckets, liveCutoff(record)) : 0;
  };
  const sealing = !before.sealed && after.sealed && before.files.old.size + before.files.new.size > 0;
  return {
    action,
    location: target.store.location,
    dryRun: options.dryRun ?? false,
    auto: after.meta.auto ?? false,
    changed: after !== before,
    ...summaryOf(target.ref, after, ladder),
    from: percentOf(before.cutoff),
    moved: !ladder ? null : action === "promote" ? 0 : Math.abs(selected(after) - selected(before)),
    notes: [
      ...(remarks.notes ?? []),
      ...(sealing ? ["This hand-written record is now sealed: change its files with rollout start."] : []),
    ],
    warnings: remarks.warnings ?? [],
  };
}

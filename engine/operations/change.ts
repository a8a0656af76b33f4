// What every writing verb shares: read, check, decide, write once, and say what was done.
import { badInput, refused } from "../base/errors.js";
import { quote } from "../base/text.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { shortRevision } from "../record/files.js";
import { attemptId, liveCutoff, type RolloutRecord } from "../record/record.js";
import { percentOf } from "../record/share.js";
import type { Stamp } from "../record/transitions.js";
import { summaryOf, type Summary } from "../status/status.js";
import { actorOf, requireRecord, stampOf } from "../store/target.js";
import { writeRecord, type RecordChange } from "../store/write.js";
import type { Writer } from "../store/writer.js";

export interface WriteOptions {
  /** Decide and report, but write nothing. */
  readonly dryRun?: boolean | undefined;
  /** Refuse unless the candidate, or with none the old side, has a revision that begins so. */
  readonly expect?: string | undefined;
  /** Why, for the history. */
  readonly message?: string | undefined;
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
  /** What a step by hand went without, as its event in the history names it. */
  readonly skipped: readonly string[];
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
}

export function revisionPrefix(text: string): string {
  const prefix = text.trim().toLowerCase();
  if (/^[0-9a-f]{4,64}$/.test(prefix)) return prefix;
  throw badInput("bad-revision", `${quote(text)} is not a revision: give at least its first four hex digits.`, {
    next: "rollout history",
  });
}

/** Whether the candidate, or with none the old side, has a revision that begins so. */
export function hasRevision({ meta }: RolloutRecord, beginning: string): boolean {
  return (meta.new ?? meta.old).revision.startsWith(revisionPrefix(beginning));
}

export function requireExpected(record: RolloutRecord, expect: string | undefined): void {
  if (expect === undefined || hasRevision(record, expect)) return;
  const { meta } = record;
  const { revision } = meta.new ?? meta.old;
  const actual = `${meta.new ? "The candidate" : "There is no candidate, and the old side"} is ${shortRevision(revision)}`;
  throw refused("unexpected-revision", `${actual}, not ${shortRevision(revisionPrefix(expect))} as expected.`, {
    next: "rollout status",
  });
}

/** Applies a transition to an existing record. After a lost race it decides again, but never for another attempt. */
export async function change(
  writer: Writer,
  expect: string | undefined,
  transition: (record: RolloutRecord, stamp: Stamp) => RolloutRecord | Promise<RolloutRecord>,
): Promise<RecordChange> {
  let first: RolloutRecord | undefined;
  return writeRecord(writer, async (current) => {
    const { record: before } = requireRecord(writer, current);
    const by = await actorOf(writer);
    first ??= before;
    requireExpected(before, expect);
    if (before.meta.new && attemptId(before) !== attemptId(first)) {
      throw refused("superseded", "Another attempt began while this command ran, so it changed nothing.", {
        next: "rollout status",
      });
    }
    return { before, after: await transition(before, { ...stampOf(writer), by }) };
  });
}

export function written(
  writer: Writer,
  action: string,
  { before, after, warnings = [] }: RecordChange,
  fleet: FleetCache | undefined,
  notes: readonly string[] = [],
): Written {
  const selected = (record: RolloutRecord) =>
    liveCutoff(record) === 0 ? 0 : (fleet?.placement(record)?.countAt(record.cutoff) ?? 0);
  const moved = action === "promote" ? 0 : Math.abs(selected(before) - selected(after));
  const placement = fleet?.placement(after);
  const sealing = !before.sealed && after.sealed && before.files.old.size + before.files.new.size > 0;
  const event = after.meta.events.at(-1);
  const isUnheard = writer.message !== undefined && after !== before && !after.sealed;
  const unheard = isUnheard ? ["A hand-written record has no history, so the message was not kept."] : [];
  return {
    action,
    location: writer.store.location,
    dryRun: writer.dryRun,
    auto: after.meta.auto ?? false,
    changed: after !== before,
    ...summaryOf(writer.ref, after, placement),
    from: percentOf(before.cutoff),
    moved: placement ? moved : null,
    skipped: event === before.meta.events.at(-1) ? [] : (event?.skipped ?? []),
    notes: sealing
      ? [...notes, "This hand-written record is now sealed. To change its files: rollout start PATH"]
      : notes,
    warnings: [...(fleet?.warnings ?? []), ...warnings, ...unheard],
  };
}

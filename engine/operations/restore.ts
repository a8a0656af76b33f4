import { refused } from "../base/errors.js";
import { formatRef } from "../record/record.js";
import { refuseIfRetired } from "../record/retirement.js";
import { logged } from "../record/transitions.js";
import { copyRef, recordIn } from "../store/copy.js";
import { requireRecord, stampOf, type Target } from "../store/target.js";
import { writeRecord } from "../store/write.js";
import { writerFor } from "../store/writer.js";
import { requireExpected, written, type WriteOptions, type Written } from "./change.js";

/** Brings a deleted record back as it last was, so that no node has anything to do. One that exists is left alone. */
export async function restore(target: Target, options: WriteOptions = {}): Promise<Written> {
  const writer = writerFor(target, options);
  const outcome = await writeRecord(writer, async (current) => {
    const existing = current && requireRecord(writer, current).record;
    if (existing) return { before: existing, after: existing };
    const copy = await writer.store.get(copyRef(writer.ref));
    const record = copy && recordIn(copy);
    if (!record) {
      const why = `There is no copy of ${formatRef(writer.ref)} in ${writer.store.location} that can be read.`;
      throw refused("no-copy", why, { next: "Stage the files that its nodes run: rollout start --reapply PATH" });
    }
    refuseIfRetired(record);
    requireExpected(record, options.expect);
    // A hand-written record has no history, and logging would seal it.
    return { before: record, after: record.sealed ? logged(record, stampOf(writer), "restore") : { ...record } };
  });
  return written(writer, "restore", outcome, undefined);
}

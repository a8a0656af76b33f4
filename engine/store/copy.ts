// A second ConfigMap that follows the record, so that its strategy, holds and marks outlive a deletion.
import { isDeepStrictEqual } from "node:util";
import { HashrollError, refused } from "../base/errors.js";
import { decodeRecord } from "../record/codec.js";
import { blankConfigMap, refBeside, type ConfigMap } from "../record/configmap.js";
import { formatRef, type Ref, type RolloutRecord } from "../record/record.js";
import { isRetired } from "../record/retirement.js";
import { listArchived } from "./archive.js";
import { commit } from "./commit.js";
import { eventsIn, historyRef } from "./history.js";
import type { Target } from "./target.js";

export const COPY_KIND = "copy";
const NAME_ANNOTATION = "hashroll.io/record";
/** With a key called `percent`, the copy would be taken for a record. */
const PERCENT_KEY = "last-percent";

export const copyRef = (record: Ref) => refBeside(record, COPY_KIND);

/** Undefined for a record that was uninstalled, which is meant to be gone. */
export function copiedRef(copy: ConfigMap): Ref | undefined {
  const [record, name] = [recordIn(copy), copy.metadata.annotations?.[NAME_ANNOTATION]];
  return name === undefined || (record && isRetired(record)) ? undefined : { namespace: copy.metadata.namespace, name };
}

export function recordIn({ data, binaryData }: ConfigMap): RolloutRecord | undefined {
  return decodeRecord({ data: { ...data, percent: data?.[PERCENT_KEY] ?? "" }, binaryData }).record;
}

/**
 * Brings the copy up to date. The record is read after the copy, and the write is conditional, so a slow writer
 * never puts an earlier version over a later one. The record's own write stands either way, so a failure is a warning.
 */
export async function keepCopy(target: Target): Promise<string[]> {
  const ref = copyRef(target.ref);
  try {
    await commit({ ...target, ref }, async (current) => {
      const stored = await target.store.get(target.ref);
      if (!stored || !decodeRecord(stored).record) return { write: undefined, result: undefined };
      const { percent = "", ...rest } = stored.data ?? {};
      const [data, binaryData] = [{ ...rest, [PERCENT_KEY]: percent }, stored.binaryData];
      const base = current ?? blankConfigMap(ref, COPY_KIND);
      const metadata = { ...base.metadata, annotations: { [NAME_ANNOTATION]: target.ref.name } };
      const isSame = isDeepStrictEqual([base.data, base.binaryData], [data, binaryData]);
      return { write: isSame ? undefined : { ...base, metadata, data, binaryData }, result: undefined };
    });
    return [];
  } catch (error) {
    if (error instanceof HashrollError) return [`The record's copy could not be updated: ${error.message}`];
    throw error;
  }
}

/** For a record that was found missing. One made afresh would have forgotten its freeze and which configs were bad. */
export async function refuseIfDeleted(target: Target): Promise<void> {
  const { store, ref } = target;
  const [copy, history, archived] = await Promise.all([
    store.get(copyRef(ref)),
    store.get(historyRef(ref)),
    listArchived(target),
  ]);
  const hasPast = copy ? copiedRef(copy) : archived.length > 0 || eventsIn(history).length > 0;
  // Another writer may have just created it.
  if (!hasPast || (await store.get(ref))) return;
  const anew = "To begin anew, without its strategy, holds and marks: rollout start --reapply PATH";
  throw refused("deleted", `The record ${formatRef(ref)} has a history, and has been deleted.`, {
    next: copy ? `To bring it back: rollout restore. ${anew}` : anew,
  });
}

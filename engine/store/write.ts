import type { ConfigMap } from "../record/configmap.js";
import { decodeRecord, encodeRecord } from "../record/codec.js";
import { sealIsBroken, type RolloutRecord } from "../record/record.js";
import { archive, fetchRevision, filesOf } from "./archive.js";
import { sameEvent, spillEvents } from "./history.js";
import type { Loaded, Target } from "./target.js";

/** The sides that `next` drops from the record. */
export function departingSides(record: RolloutRecord, next: RolloutRecord): ("old" | "new")[] {
  const staying = [next.meta.old.revision, next.meta.new?.revision];
  return (["old", "new"] as const).filter((side) => {
    const seal = record.meta[side];
    return seal !== undefined && !staying.includes(seal.revision) && !sealIsBroken(record, side);
  });
}

/**
 * The ConfigMap that makes `next` the record, after storing elsewhere whatever it drops. Dying between the two
 * leaves a spare copy and loses nothing. A rollback does not come this way: it must be one write.
 */
export async function prepareWrite(
  target: Target,
  { configMap, record }: Loaded,
  next: RolloutRecord,
): Promise<ConfigMap> {
  if (configMap.metadata.resourceVersion === undefined) return encodeRecord(next, configMap);
  // Promoting files that are gone would leave nodes that join later with nothing, and no way back.
  if (next.meta.old.revision !== record.meta.old.revision) await filesOf(target, next, "old");
  for (const side of departingSides(record, next)) {
    // A side held by reference is stored already; claiming it again marks when it was last in use.
    const seal = record.meta[side];
    const files =
      seal?.ref === undefined ? record.files[side] : await fetchRevision(target.store, target.ref.namespace, seal);
    if (files) await archive(target, files, side);
  }
  return encodeRecord(await spillEvents(target, record, next), configMap);
}

/** Recognises the write of `next` in a later read, by the event that it logged. */
export function logsSameEvent(next: RolloutRecord): (now: ConfigMap) => boolean {
  const event = next.meta.events.at(-1);
  return (now) => {
    const { record } = decodeRecord(now);
    if (!record) return false;
    return next.sealed && event
      ? record.meta.events.some((each) => sameEvent(each, event))
      : record.cutoff === next.cutoff;
  };
}

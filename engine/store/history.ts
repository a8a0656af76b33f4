// Events are written into the record, in the same write as the change they describe, and moved from there to a
// history ConfigMap in batches so that the record stays small.
import * as v from "valibot";
import { blankConfigMap, ownName, type ConfigMap } from "../record/configmap.js";
import { readJson } from "../base/json.js";
import { EventSchema } from "../record/meta-schema.js";
import { BY_REFERENCE, type Ref, type RolloutEvent, type RolloutRecord } from "../record/record.js";
import { commit } from "./commit.js";
import type { Target } from "./target.js";

const KEY = "history.json";
const KEPT_EVENTS = 500;
const INLINE_BYTES = 4096;
const HistorySchema = v.looseObject({ format: v.literal(1), events: v.array(EventSchema) });

function historyRef({ namespace, name }: Ref): Ref {
  return { namespace, name: ownName("history", name) };
}

function decodeHistory(configMap: ConfigMap | undefined): v.InferOutput<typeof HistorySchema> | undefined {
  const parsed = readJson(HistorySchema, configMap?.data?.[KEY] ?? '{"format":1,"events":[]}');
  return parsed.problem === undefined ? parsed.value : undefined;
}

export function sameEvent(a: RolloutEvent, b: RolloutEvent): boolean {
  return a.seq === b.seq && a.at === b.at && a.by === b.by && a.action === b.action;
}

function merged(earlier: readonly RolloutEvent[], later: readonly RolloutEvent[]): RolloutEvent[] {
  return [...earlier, ...later.filter((event) => !earlier.some((known) => sameEvent(known, event)))];
}

/** Oldest first. */
export async function readEvents({ store, ref }: Target, record: RolloutRecord): Promise<RolloutEvent[]> {
  return merged(decodeHistory(await store.get(historyRef(ref)))?.events ?? [], record.meta.events);
}

/**
 * `next` without the events of `stored`, once those are safe in the history. Only events that are already in the
 * store move, so the history never tells of a write that then lost its race.
 */
export async function spillEvents(target: Target, stored: RolloutRecord, next: RolloutRecord): Promise<RolloutRecord> {
  const past = stored.meta.events;
  const fresh = next.meta.events.slice(past.length);
  const budget = next.meta.requires.includes(BY_REFERENCE) ? 0 : INLINE_BYTES;
  if (fresh.length === 0 || past.length === 0 || JSON.stringify(past).length <= budget) return next;

  const ref = historyRef(target.ref);
  const moved = await commit({ ...target, ref }, (current) => {
    // A history that this release cannot read is left as it is, and the events stay in the record.
    const history = decodeHistory(current);
    const json = JSON.stringify({ ...history, events: merged(history?.events ?? [], past).slice(-KEPT_EVENTS) });
    const base = current ?? blankConfigMap(ref, "history");
    return { write: history && { ...base, data: { ...base.data, [KEY]: json } }, result: history !== undefined };
  });
  return moved ? { ...next, meta: { ...next.meta, events: fresh } } : next;
}

// Events are written into the record, in the same write as the change they describe, and moved from there to a
// history ConfigMap in batches so that the record stays small. Failures of nodes go straight to the history.
import * as v from "valibot";
import { blankConfigMap, refBeside, type ConfigMap } from "../record/configmap.js";
import { readJson } from "../base/json.js";
import { ignoreExpected } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import { mergeFailures, NodeFailureSchema, type NodeFailure } from "../record/failure.js";
import { EventSchema } from "../record/meta-schema.js";
import { BY_REFERENCE, type Ref, type RolloutEvent, type RolloutRecord } from "../record/record.js";
import { commit } from "./commit.js";
import { actorOf, type Target } from "./target.js";

const KEY = "history.json";
const KEPT_EVENTS = 500;
const INLINE_BYTES = 4096;
const RefusalSchema = v.object({ request: v.string(), message: v.string() });
const HistorySchema = v.looseObject({
  format: v.literal(1),
  events: v.array(EventSchema),
  failures: v.fallback(v.optional(v.array(NodeFailureSchema)), undefined),
  refusal: v.fallback(v.optional(RefusalSchema), undefined),
});

/** Why the controller would not start what Git asked for. `request` tells which version of that it was. */
export type Refusal = v.InferOutput<typeof RefusalSchema>;

export const historyRef = (record: Ref) => refBeside(record, "history");

interface StoredHistory {
  readonly events: readonly RolloutEvent[];
  readonly failures?: readonly NodeFailure[] | undefined;
  readonly refusal?: Refusal | undefined;
}

function decodeHistory(configMap: ConfigMap | undefined): StoredHistory | undefined {
  return readJson(HistorySchema, configMap?.data?.[KEY] ?? '{"format":1,"events":[]}').value;
}

/** `next`, with the writer's identity and message in each event that it adds to `stored`. */
export async function signEvents(target: Target, stored: RolloutRecord, next: RolloutRecord): Promise<RolloutRecord> {
  const known = stored.meta.events.length;
  if (next.meta.events.length <= known) return next;
  const by = clip(await actorOf(target), LIMITS.actorLength);
  const given = target.message && clip(target.message, LIMITS.messageLength);
  const sign = (event: RolloutEvent): RolloutEvent => {
    const texts = [...new Set([given, event.message])].filter(Boolean);
    return { ...event, by, message: texts.length > 0 ? texts.join(" | ") : undefined };
  };
  const events = next.meta.events.map((event, index) => (index < known ? event : sign(event)));
  return { ...next, meta: { ...next.meta, events } };
}

export function sameEvent(a: RolloutEvent, b: RolloutEvent): boolean {
  return (["seq", "at", "by", "action", "percent", "revision"] as const).every((field) => a[field] === b[field]);
}

function merged(earlier: readonly RolloutEvent[], later: readonly RolloutEvent[]): RolloutEvent[] {
  return [...earlier, ...later.filter((event) => !earlier.some((known) => sameEvent(known, event)))];
}

/** The history's events and then the record's own, oldest first. */
export function eventsIn(configMap: ConfigMap | undefined, record?: RolloutRecord): RolloutEvent[] {
  return merged(decodeHistory(configMap)?.events ?? [], record?.meta.events ?? []);
}

export async function readEvents({ store, ref }: Target, record: RolloutRecord): Promise<RolloutEvent[]> {
  return eventsIn(await store.get(historyRef(ref)), record);
}

export function refusalIn(configMap: ConfigMap | undefined): Refusal | undefined {
  return decodeHistory(configMap)?.refusal;
}

export function failuresIn(configMap: ConfigMap | undefined): readonly NodeFailure[] {
  return decodeHistory(configMap)?.failures ?? [];
}

/** Resolves with the history as it now stands. One that this release cannot read is left as it is. */
function updateHistory(target: Target, update: (history: StoredHistory) => StoredHistory) {
  const ref = historyRef(target.ref);
  return commit({ ...target, ref }, (current) => {
    const history = decodeHistory(current);
    const next = history && update(history);
    const json = JSON.stringify(next);
    const base = current ?? blankConfigMap(ref, "history");
    const changed = json !== JSON.stringify(history);
    return { write: changed ? { ...base, data: { ...base.data, [KEY]: json } } : undefined, result: next };
  });
}

/** Undefined forgets the last one. */
export async function keepRefusal(target: Target, refusal: Refusal | undefined): Promise<void> {
  await updateHistory(target, (history) => ({ ...history, refusal }));
}

/** Resolves with all that are kept, or undefined if they could not be. That never stops a rollout or a rollback. */
export function keepFailures(target: Target, seen: readonly NodeFailure[]) {
  const add = (history: StoredHistory) =>
    seen.length === 0 ? history : { ...history, failures: mergeFailures(history.failures ?? [], seen) };
  return updateHistory(target, add).then((history) => history?.failures ?? [], ignoreExpected);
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

  const moved = await updateHistory(target, (history) => ({
    ...history,
    events: merged(history.events, past).slice(-KEPT_EVENTS),
  }));
  return moved ? { ...next, meta: { ...next.meta, events: fresh } } : next;
}

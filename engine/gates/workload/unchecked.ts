// How a record tells that a driver moved it without the right to read pods.
import type { RolloutRecord } from "../../record/record.js";

export const NOT_CHECKED = "pods not checked";
const PODS = "pods";

/** `after`, with the note on each step forward that it has logged since `before`, if a gate went without pods. */
export function markUnchecked(
  before: RolloutRecord,
  after: RolloutRecord,
  findings: readonly { readonly podsUnchecked?: boolean | undefined }[],
): RolloutRecord {
  if (!findings.some(({ podsUnchecked }) => podsUnchecked)) return after;
  const lastSeq = before.meta.events.at(-1)?.seq ?? 0;
  const events = after.meta.events.map((event) =>
    event.seq > lastSeq && ["advance", "promote"].includes(event.action)
      ? { ...event, message: NOT_CHECKED, skipped: [...(event.skipped ?? []), PODS] }
      : event,
  );
  return { ...after, meta: { ...after.meta, events } };
}

export function wentUnchecked({ meta }: RolloutRecord): boolean {
  return meta.events.at(-1)?.skipped?.includes(PODS) ?? false;
}

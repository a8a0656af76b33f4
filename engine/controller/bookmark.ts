// How far a record's events have been announced. It is a ConfigMap beside the record, so the next leader goes on from
// there, and writing it neither wakes a node nor races a driver.
import * as v from "valibot";
import { readJson } from "../base/json.js";
import { blankConfigMap, refBeside } from "../record/configmap.js";
import type { RolloutEvent } from "../record/record.js";
import { commit } from "../store/commit.js";
import type { Target } from "../store/target.js";

const KEY = "announced.json";
const BookmarkSchema = v.object({
  /** Of the last event that was sent. With no `seq`, none has been, and `at` is where to begin. */
  at: v.string(),
  seq: v.optional(v.number()),
  /** The last percentage set by hand that was told of. */
  patch: v.optional(v.string()),
});

export type Bookmark = v.InferOutput<typeof BookmarkSchema>;

export async function readBookmark({ store, ref }: Target): Promise<Bookmark | undefined> {
  const configMap = await store.get(refBeside(ref, "announced"));
  return readJson(BookmarkSchema, configMap?.data?.[KEY] ?? "").value;
}

export function writeBookmark(target: Target, bookmark: Bookmark): Promise<undefined> {
  const ref = refBeside(target.ref, "announced");
  const data = { [KEY]: JSON.stringify(bookmark) };
  return commit({ ...target, ref }, (current) => ({
    write: { ...(current ?? blankConfigMap(ref, "announced")), data },
    result: undefined,
  }));
}

/** A record that is re-created or restored uses its numbers again, so once the marked event is gone, time decides. */
export function eventsAfter({ seq, at }: Bookmark, events: readonly RolloutEvent[]): RolloutEvent[] {
  const marked = events.findIndex((event) => event.seq === seq && event.at === at);
  return marked === -1 ? events.filter((event) => event.at > at) : events.slice(marked + 1);
}

// Most writes of a record are slices, and most slices move other nodes. This tells so without decoding the record.
import { META_KEY } from "./codec.js";
import type { Contents } from "./configmap.js";
import type { StoredMeta } from "./meta-schema.js";
import { readPercent } from "./share.js";

const summaries = new WeakMap<Contents, string>();

/** `rollout.json` without what a driver notes as it goes along, except for its calls for a report. */
function summaryOf(contents: Contents): string {
  let summary = summaries.get(contents);
  if (summary !== undefined) return summary;
  const json = contents.data?.[META_KEY] ?? "";
  try {
    const { written, progress, retreat, events, ...rest } = JSON.parse(json) as StoredMeta;
    summary = JSON.stringify([rest, progress?.asked, progress?.watched]);
  } catch {
    summary = json;
  }
  summaries.set(contents, summary);
  return summary;
}

function haveSameFiles(before: Contents["data"] = {}, after: Contents["data"] = {}): boolean {
  const keys = Object.keys(after);
  const isSame = (key: string) => (key === "percent" || key === META_KEY ? key in before : after[key] === before[key]);
  return keys.length === Object.keys(before).length && keys.every(isSame);
}

/** The later version's cutoff, if that and the driver's notes are all that has changed. */
export function cutoffOfSlice(before: Contents, after: Contents): number | undefined {
  const isSlice =
    haveSameFiles(before.data, after.data) &&
    haveSameFiles(before.binaryData, after.binaryData) &&
    summaryOf(before) === summaryOf(after);
  return isSlice ? readPercent(after.data?.percent ?? "") : undefined;
}

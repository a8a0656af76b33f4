// When an agent is idle, and how much less it then asks of the API server. docs/contributing/performance.md has the figures.
import type { Clock } from "../base/clock.js";
import { sideOf } from "../fleet/placement.js";
import { decodeRecord } from "../record/codec.js";
import type { Contents } from "../record/configmap.js";
import { liveCutoff, type RolloutRecord } from "../record/record.js";
import type { Report } from "../record/report.js";
import { isMoving, storedProgress } from "../record/state.js";
import { RELIST_MS, type IdlePace } from "../store/renewal.js";

/** `assign` judges a node that it has moved as if it ran a candidate, and may move it back. So long it is not idle. */
export const AFTER_MOVE_MS = 3_600_000;

/** True while no node has a candidate, and otherwise as `test` says. A record that cannot be read may hide one. */
function isIdleUnder(contents: Contents | undefined, test: (record: RolloutRecord) => boolean): boolean {
  if (!contents) return true;
  const { record } = decodeRecord(contents);
  return record !== undefined && (liveCutoff(record) === 0 || test(record));
}

/** A node that is well has nothing to add until it changes or is asked. A driver waits on the others. */
export function mayReportSeldom(contents: Contents | undefined, node: string, state: Report["state"]): boolean {
  return isIdleUnder(contents, (record) => state === "ready" && !storedProgress(record)?.watched?.includes(node));
}

/** A node must not be slow to hear of a rollback of its candidate, or of the next slice. */
export function mayHearLate(contents: Contents | undefined, node: string): boolean {
  return isIdleUnder(contents, (record) => !isMoving(record) && sideOf(record, node) === "old");
}

/** How an idle agent paces its watches. */
export interface Idling extends Omit<IdlePace, "isIdle"> {
  readonly clock: Clock;
  readonly node: string;
}

/** With a report every 10 minutes, a silent watch of the record is renewed every 15, and all is read again every 120. */
export function idlingAt(clock: Clock, node: string, idleReportEveryMs: number): Idling {
  return { clock, node, renewMs: 1.5 * idleReportEveryMs, relistMs: Math.max(12 * idleReportEveryMs, RELIST_MS) };
}

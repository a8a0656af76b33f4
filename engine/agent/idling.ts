// When an agent is idle, and how much less it then asks of the API server. docs/performance.md has the figures.
import type { Clock } from "../base/clock.js";
import { decodeRecord } from "../record/codec.js";
import type { Contents } from "../record/configmap.js";
import { hasLiveCandidate } from "../record/state.js";
import { RELIST_MS, type IdlePace } from "../store/renewal.js";

/** `assign` judges a node that it has moved as if it ran a candidate, and may move it back. So long it is not idle. */
export const AFTER_MOVE_MS = 3_600_000;

/** A record that cannot be read may hide a candidate. */
export function leavesNodesIdle(contents: Contents | undefined): boolean {
  if (!contents) return true;
  const { record } = decodeRecord(contents);
  return record !== undefined && !hasLiveCandidate(record);
}

/** How an idle agent paces its watches. */
export interface Idling extends Omit<IdlePace, "isIdle"> {
  readonly clock: Clock;
}

/** With a report every 10 minutes, a silent watch of the record is renewed every 15, and all is read again every 120. */
export function idlingAt(clock: Clock, idleReportEveryMs: number): Idling {
  return { clock, renewMs: 1.5 * idleReportEveryMs, relistMs: Math.max(12 * idleReportEveryMs, RELIST_MS) };
}

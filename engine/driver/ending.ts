// How an attempt has ended, as far as its record says. Pure.
import { attemptId, type RolloutRecord } from "../record/record.js";
import { isMoving, reasonOf } from "../record/state.js";

/** How far to drive: to the attempt's end, until the present goal has settled, or only until it is written. */
export type Until = "promoted" | "settled" | "reached";

export type Ending = "promoted" | "done" | "paused" | "rolled-back" | "superseded" | "no-evidence" | "interrupted";

/** Undefined while the attempt is moving. */
export function endingOf(record: RolloutRecord, attempt: string | undefined): Ending | undefined {
  if (attempt === undefined) return "done";
  if (record.meta.old.attempt === attempt) return "promoted";
  if (attemptId(record) !== attempt) return "superseded";
  if (isMoving(record)) return undefined;
  return record.state.name === "rolled-back" || reasonOf(record)?.code === "rollback" ? "rolled-back" : "paused";
}

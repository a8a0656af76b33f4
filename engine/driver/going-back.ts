// The one way back, for a failed gate, `rollback` and `start --replace` alike. Pure.
import type { FleetHealth } from "../health/fleet-health.js";
import { attemptId, type Reason, type RolloutRecord } from "../record/record.js";
import { FULL } from "../record/share.js";
import { isMoving } from "../record/state.js";
import { iso, logged, lower, withDetails, type Stamp } from "../record/transitions.js";
import { sliceOfWayOut } from "./slicer.js";

export interface Rollback {
  readonly goal: number;
  readonly reason: Reason;
  /** The fleet to take back in slices. Without it, one write takes every node back. */
  readonly pacedBy: FleetHealth | undefined;
  /** The nodes to name in its event. */
  readonly failed?: readonly string[] | undefined;
}

/** The first write of a rollback. If that does not reach the goal, it leaves the record "rolling-back". */
export function beginRollback(
  record: RolloutRecord,
  { goal, reason, pacedBy, failed }: Rollback,
  stamp: Stamp,
): RolloutRecord {
  const { state, cutoff } = record;
  if (state.name === "stable") return cutoff === 0 ? record : { ...record, cutoff: 0 };
  // A rollback that is under way can be hurried or taken further, but not cut short, and a failure stays its reason.
  const earlier = state.name === "rolling-back" ? state : undefined;
  const retreat = { from: FULL, goal: Math.min(goal, earlier?.retreat.goal ?? goal), moved: iso(stamp) };
  const why = earlier?.reason.code === "failed" ? earlier.reason : reason;
  // At 0% there may still be the attempt to close.
  const isDone = goal === 0 ? state.name === "rolled-back" : goal === cutoff;
  const isUnderWay = isMoving(record) && retreat.goal === earlier?.retreat.goal;
  const isHurried = !pacedBy && goal < cutoff;
  if (earlier ? isUnderWay && !isHurried : isDone) return record;

  const next = pacedBy ? sliceOfWayOut(record, retreat, pacedBy, stamp.nowMs).cutoff : goal;
  const lowered = logged(lower(record, retreat, next, why), stamp, "rollback", reason.message);
  const wasOnNodes = cutoff > 0 && why.code !== "replaced";
  const ordering = wasOnNodes ? { salt: record.meta.salt, first: record.meta.pins?.first } : {};
  return withDetails(lowered, { attempt: attemptId(record), failed, ...ordering });
}

/** The next write of a record that is "rolling-back", or the same record while the last slice is still moving. */
export function continueRollback(record: RolloutRecord, health: FleetHealth, stamp: Stamp): RolloutRecord {
  if (record.state.name !== "rolling-back") return record;
  const { retreat, reason } = record.state;
  const { cutoff, from } = sliceOfWayOut(record, retreat, health, stamp.nowMs);
  const next = lower(record, { ...retreat, from, moved: iso(stamp) }, cutoff, reason);
  if (cutoff <= retreat.goal) return logged(next, stamp, "rolled-back");
  return cutoff === record.cutoff ? record : next;
}

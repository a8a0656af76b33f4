import { isFresh } from "../record/report.js";
import { isControlPlane } from "../fleet/node.js";
import type { RolloutRecord } from "../record/record.js";
import { allowed, DEFAULT_IN_FLIGHT, type Strategy } from "../record/strategy.js";
import type { Standing } from "../health/survey.js";
import { sliceDown } from "./pacing.js";

/**
 * The next cutoff of a paced rollback. Nothing may block a rollback for good: only agents that are reporting are
 * waited for, and those only until the deadline.
 */
export function retreatCutoff(
  record: RolloutRecord,
  goal: number,
  strategy: Strategy,
  standings: readonly Standing[],
  nowMs: number,
): number {
  const alive = ({ report }: Standing) => report !== undefined && !report.stopped && isFresh(report, nowMs);
  const overdue = nowMs - Date.parse(record.meta.retreat?.moved ?? "") > strategy.deadlineMs;
  const moving = overdue
    ? []
    : standings.filter((node) => node.side === "old" && node.state === "pending" && alive(node));
  const limit = Math.max(1, allowed(strategy.maxInFlight ?? DEFAULT_IN_FLIGHT, standings.length));
  const flight = {
    room: Math.max(0, limit - moving.length),
    controlPlaneMoving: moving.some(({ node }) => isControlPlane(node)),
    idle: moving.length === 0,
  };
  return sliceDown(standings, record.cutoff, goal, flight, (node) => alive(node) && node.state !== "failed");
}

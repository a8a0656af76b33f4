import type { Report } from "../record/report.js";
import { clip, listSome } from "../base/text.js";
import { LIMITS } from "../base/limits.js";
import type { Reason } from "../record/record.js";
import { aimOf, type Choice } from "./choice.js";
import { failureOf } from "./fallback.js";
import type { Problem } from "../presets/service.js";
import type { State } from "./state.js";

/** What the agent knows for now, and does not store. */
export interface Vitals {
  /** An apply is under way. */
  working: boolean;
  /** What the last probe said. */
  unhealthy: Problem;
  /** Something that keeps the agent from finishing: a full disk, a failing hook. */
  obstacle: Reason | undefined;
  drift: readonly string[];
  repaired: readonly string[];
}

export type Condition = Pick<Report, "state" | "side" | "attempt" | "revision" | "reason" | "message" | "drift">;

/** The node's condition in a report's terms. */
export function conditionOf(state: State, choice: Choice, vitals: Vitals): Condition {
  const aim = choice.kind === "take" ? aimOf(choice.record, choice.side) : undefined;
  const say = (name: Condition["state"], reason?: Reason): Condition => ({
    state: name,
    side: aim?.side,
    attempt: aim?.side === "new" ? aim.key : undefined,
    revision: state.pending && !state.pending.loaded ? undefined : (state.pending ?? state.running)?.revision,
    reason: reason?.code,
    message: reason && clip(reason.message, LIMITS.reportMessageLength),
    drift: vitals.drift.length > 0 ? vitals.drift.slice(0, 16) : undefined,
  });
  const failure = aim?.side === "old" && aim.revision === state.good ? undefined : failureOf(state, aim);

  if (failure && !failure.blameless) return say("failed", failure);
  if (vitals.working) return say("applying");
  if (choice.kind === "hold") return say("holding", choice.reason);
  if (vitals.obstacle) return say(vitals.obstacle.code === "reload-failed" ? "unhealthy" : "holding", vitals.obstacle);
  if (failure) return say("unhealthy", failure);
  if (vitals.unhealthy !== undefined) {
    // On a candidate the probe is still being retried: it will pass, or the node will revert.
    return say(state.running?.side === "new" ? "applying" : "unhealthy", {
      code: "probe-failed",
      message: vitals.unhealthy,
    });
  }
  if (state.pending || state.afterOwed || state.running?.key !== aim?.key) return say("applying");
  return say(
    "ready",
    vitals.repaired.length > 0
      ? { code: "drift-repaired", message: `Repaired local edits to ${listSome(vitals.repaired)}.` }
      : undefined,
  );
}

// The machine in a report's terms. Pure.
import { LIMITS } from "../base/limits.js";
import { clip, listSome } from "../base/text.js";
import type { Reason } from "../record/record.js";
import type { Report } from "../record/report.js";
import { namedSide } from "./choice.js";
import { failureOf } from "./fallback.js";
import { STARTING, type Machine } from "./machine.js";

export type Condition = Pick<
  Report,
  "state" | "side" | "attempt" | "revision" | "reason" | "message" | "lastFailure" | "failedAtMs" | "drift" | "drain"
>;

/** False while the node is finding out how it is, so that a restart never reports health before its first probe. */
export function hasNews({ phase, reading, unhealthy }: Machine): boolean {
  if (reading.choice === STARTING) return false;
  if (phase.name === "checking-health") return unhealthy !== undefined;
  return phase.name === "settled" || "plan" in phase;
}

/** It is told after a rollback too, since a node can fail just after another node's failure has caused that. */
function failureOfCandidate({ state, reading: { choice } }: Machine): Pick<Report, "lastFailure" | "failedAtMs"> {
  if (choice.kind === "hold" || !choice.record.meta.new) return {};
  const failure = failureOf(state, namedSide(choice.record, "new"));
  if (!failure || failure.blameless) return {};
  const { key: attempt, code: reason, message, atMs: failedAtMs } = failure;
  return { lastFailure: choice.side === "old" ? { attempt, reason, message } : undefined, failedAtMs };
}

export function whatTakesLong({ phase }: Machine): Reason | undefined {
  if (phase.name === "rebooting") return { code: phase.name, message: "Rebooting." };
  if (phase.name !== "awaiting-drain") return undefined;
  return { code: phase.name, message: `Waiting for a driver to drain it. ${phase.problem ?? ""}`.trim() };
}

function withWhatItRuns({ state: { rest, running } }: Machine, { code, message }: Reason): Reason {
  if (!rest || running?.key !== rest.key) return { code, message };
  return { code, message: `It runs the rest of its side, without ${listSome(rest.without)}. ${message}` };
}

/** `unsaved` is why the state could not be written, if it could not. */
export function conditionOf(machine: Machine, unsaved?: Reason): Condition {
  const { state, unhealthy, drift, repaired } = machine;
  const { choice } = machine.reading;
  const named = choice.kind === "take" ? namedSide(choice.record, choice.side) : undefined;
  const say = (name: Condition["state"], reason?: Reason): Condition => ({
    state: name,
    side: named?.side,
    attempt: named?.side === "new" ? named.key : undefined,
    revision: state.pending && !state.pending.loaded ? undefined : (state.pending ?? state.running)?.revision,
    reason: reason?.code,
    message: reason && clip(reason.message, LIMITS.reportMessageLength),
    ...failureOfCandidate(machine),
    drain: state.drain,
    drift: drift.length > 0 ? drift.slice(0, 16) : undefined,
  });
  const failure = named?.side === "old" && named.revision === state.good ? undefined : failureOf(state, named);
  const blocker = unsaved ?? machine.blocker ?? machine.afterBlocker;

  if (failure && !failure.blameless) return say("failed", withWhatItRuns(machine, failure));
  if ("plan" in machine.phase) return say("applying", whatTakesLong(machine));
  if (choice.kind === "hold") return say("holding", choice.reason);
  if (blocker) return say(blocker.code === "reload-failed" ? "unhealthy" : "holding", blocker);
  if (failure) return say("unhealthy", failure);
  if (unhealthy !== undefined) {
    // On a candidate the probe is still being retried: it will pass, or the node will revert.
    return say(state.running?.side === "new" ? "applying" : "unhealthy", { code: "probe-failed", message: unhealthy });
  }
  if (state.pending || state.afterOwed || state.running?.key !== named?.key) return say("applying");
  // Before the service has started, nothing speaks for a candidate.
  if (machine.settings.mode === "boot" && named?.side === "new") return say("applying");
  if (repaired.length === 0) return say("ready");
  return say("ready", { code: "drift-repaired", message: `Repaired local edits to ${listSome(repaired)}.` });
}

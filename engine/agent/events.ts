// What a step changed, for the agent's log and metrics. Pure.
import { listSome } from "../base/text.js";
import { shortRevision } from "../record/files.js";
import { whatTakesLong } from "./condition.js";
import { LAST_GOOD, REST_OF } from "./fallback.js";
import type { Machine } from "./machine.js";
import type { NodeSide } from "./state.js";

export interface AgentEvent {
  readonly level: "info" | "warn";
  readonly event: "condition" | "applying" | "applied" | "failed" | "drift" | "source" | "report" | "state";
  readonly message: string;
}

function describe({ key, side, revision }: NodeSide): string {
  if (key.startsWith(REST_OF)) return `the rest of the old side (${shortRevision(revision)})`;
  return `${key === LAST_GOOD ? "the files that last ran well" : `the ${side} side`} (${shortRevision(revision)})`;
}

export function* eventsOf(before: Machine, machine: Machine): Generator<AgentEvent> {
  const { state, phase, drift } = machine;
  if (drift.length > 0 && String(drift) !== String(before.drift))
    yield { level: "warn", event: "drift", message: `Edited locally: ${listSome(drift)}.` };
  if (before.phase.name === "planning" && "plan" in phase && phase.plan.changed.length > 0)
    yield {
      level: "info",
      event: "applying",
      message: `Applying ${describe(phase.plan)}: ${listSome(phase.plan.changed)}.`,
    };

  const slow = whatTakesLong(machine)?.message;
  if (slow !== undefined && slow !== whatTakesLong(before)?.message)
    yield { level: "info", event: "condition", message: slow };
  if (before.phase.name === "awaiting-drain" && phase.name === "preparing" && machine.nowMs >= before.phase.endsMs)
    yield { level: "warn", event: "condition", message: "No drain came in time, so it goes back without one." };

  const [was, is] = [before.state.pending, state.pending];
  const isLoaded = !is || (is.loaded && before.phase.name === "writing");
  if (was && isLoaded) yield { level: "info", event: "applied", message: `Running ${describe(was)}.` };

  const failure = state.failures.find(({ key }) => !before.state.failures.some((known) => known.key === key));
  if (failure) yield { level: "warn", event: "failed", message: `Giving up ${describe(failure)}: ${failure.message}` };
}

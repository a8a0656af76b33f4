// The errors for a verb that waited, and did not get what it waited for.
import { failed, HashrollError, refused, unavailable } from "../base/errors.js";
import { listSome, plural } from "../base/text.js";
import type { Driven, Reconciled } from "../driver/reconcile.js";
import { EMPTY_FLEET } from "../status/waits.js";

const NO_EVIDENCE = "There is no source of evidence: no agent in the fleet is reporting, and silence is not health.";

function shortfallOfEnding({ ending, status }: Driven): HashrollError | undefined {
  const why = status.reason?.message ?? "";
  switch (ending) {
    case "promoted":
    case "done":
      return undefined;
    case "rolled-back":
      return failed("rolled-back", `Rolled back to ${status.percent}%. ${why}`.trim(), {
        next:
          status.percent === 0
            ? "Fix the files and rollout start PATH, or rollout retry"
            : "rollout resume, or rollout rollback",
      });
    case "paused":
      return refused("paused", `Paused at ${status.percent}%. ${why}`.trim(), {
        next: `rollout ${status.frozen ? "unfreeze" : "resume"} && rollout run, or rollout rollback`,
      });
    case "superseded":
      return refused("superseded", "The record has moved on to another attempt.", { next: "rollout status" });
    case "no-evidence":
      if (status.nodes?.total === 0)
        return refused("no-evidence", EMPTY_FLEET, {
          next: "To have the controller drive it then: rollout start --auto PATH",
        });
      return refused("no-evidence", NO_EVIDENCE, {
        next: "Start the agents. For ones that cannot report: rollout run --evidence metrics --prometheus URL, or --evidence none",
      });
    case "interrupted":
      return unavailable("interrupted", `Interrupted. The rollout stays at ${status.percent}%.`, {
        next: "Run the same command to go on.",
      });
  }
}

function stillCordoned({ status: { phase, cordoned } }: Driven): string | undefined {
  // While a candidate is on its way, its driver has the drains to see to.
  if (phase === "progressing" || cordoned.length === 0) return undefined;
  return `Still cordoned: ${listSome(cordoned)}.`;
}

const UNCORDON = "Run `rollout rollback` to finish and uncordon it.";

/** The error that stands for a drive that stopped short; undefined for one that arrived. */
export function shortfallOf(driven: Driven): HashrollError | undefined {
  const [shortfall, cordoned] = [shortfallOfEnding(driven), stillCordoned(driven)];
  if (cordoned === undefined) return shortfall;
  if (!shortfall) return refused("cordoned", `${cordoned} ${UNCORDON}`);
  const { kind, code, message, next = "rollout status" } = shortfall;
  return new HashrollError(kind, code, `${message} ${cordoned}`, { next });
}

export function requireArrived(driven: Driven): void {
  const shortfall = shortfallOf(driven);
  if (shortfall) throw shortfall;
}

/** For a verb that takes nodes back, and has waited for them. `next` says how to go on if it was stopped. */
export function requireBack({ driven, behind }: Reconciled, next: string): void {
  const shortfall = shortfallOf(driven.ending === "rolled-back" ? { ...driven, ending: "done" } : driven);
  if (shortfall?.code === "cordoned") throw shortfall;
  if (shortfall) throw new HashrollError(shortfall.kind, shortfall.code, shortfall.message, { next });
  if (behind.length === 0) return;
  const why = `The record has gone back, but ${plural(behind.length, "node")} cannot be seen to have: ${listSome(behind)}.`;
  throw refused("nodes-behind", why, { next: `rollout which ${behind[0] ?? ""}` });
}

/** For whoever goes on from a rollback, and has its own way to deal with nodes that are behind. */
export function unlessNodesBehind(error: unknown): undefined {
  if (!(error instanceof HashrollError && error.code === "nodes-behind")) throw error;
}

// The two gates that judge the fleet itself: agents' reports, and the health of Nodes.
import { isFresh } from "../record/report.js";
import { listSome, plural } from "../base/text.js";
import { allowed, type Strategy } from "../record/strategy.js";
import { detailOf } from "../health/survey.js";
import { called, counted, namesOf, type Called, type RollCall } from "../health/node-health.js";
import { clearlyMore, type Tally } from "./statistics.js";
import { abstain, fail, hold, pass, wait, type Answer } from "./verdict.js";

export interface StageFacts {
  readonly nowMs: number;
  readonly strategy: Strategy;
  readonly rollCall: RollCall;
  /** The new-side nodes that may delay the stage: all of them, or those there when the bake began. */
  readonly awaited: readonly Called[];
  readonly bakingSinceMs: number | undefined;
}

function tally(nodes: readonly Called[], isHit: (node: Called) => boolean): Tally {
  const all = counted(nodes);
  return { hit: all.filter(isHit).length, of: all.length };
}

const isDown = (node: Called) => node.downSinceMs !== undefined;
const isIll = (node: Called) => isDown(node) || node.state === "unhealthy" || node.state === "failed";
const share = ({ hit, of }: Tally, side: string) => `${hit} of ${plural(of, `${side}-side node`)}`;

/** Trouble that the old side has too is an outage: a person should look, and a rollback would only add restarts. */
function blame(rollCall: RollCall, reason: string): Answer {
  const old = tally(rollCall.old, isIll);
  if (old.hit === 0 || old.hit * 2 < old.of) return fail(reason);
  return hold(
    `${reason.replace(/\.$/, "")}. But ${share(old, "old")} are unhealthy too, so this looks like an outage.`,
  );
}

function describe(nodes: readonly Called[], nowMs: number): string {
  const shown = (node: Called) =>
    `${node.node.name} (${isDown(node) ? "its Node is down" : detailOf(node, nowMs) || node.state})`;
  return listSome([...nodes.slice(0, 3).map(shown), ...namesOf(nodes.slice(3))]);
}

export function missingAllowed({ strategy, rollCall }: Pick<StageFacts, "strategy" | "rollCall">): number {
  return allowed(strategy.maxMissing, counted(rollCall.new).length);
}

/** The failures beyond those that the strategy tolerates, in words; undefined if there are none. */
export function excessFailures(
  failures: readonly Pick<Called, "node" | "report">[],
  of: number,
  strategy: Strategy,
): string | undefined {
  const [first] = failures;
  if (!first || failures.length <= allowed(strategy.maxFailures, of)) return undefined;
  const others = failures.length > 1 ? ` and ${plural(failures.length - 1, "other node")}` : "";
  return `The candidate failed on ${first.node.name}${others}: ${first.report?.message ?? "no reason given"}`;
}

/** Whether every awaited node has settled, tolerances allowed for. The bake begins when it has. */
export function unsettled(facts: StageFacts): Answer | undefined {
  const { awaited, nowMs } = facts;
  const missing = called(awaited, "missing");
  if (missing.length > missingAllowed(facts))
    return wait(`${plural(missing.length, "node")} missing: ${describe(missing, nowMs)}.`);
  const pending = called(awaited, "pending");
  if (pending.length > 0)
    return wait(`${plural(pending.length, "node")} still updating: ${listSome(namesOf(pending))}.`);
  return called(awaited, "ok").length === 0
    ? wait("No node runs the candidate, so the stage proves nothing.")
    : undefined;
}

export function reportsGate(facts: StageFacts): Answer {
  const { strategy, rollCall, bakingSinceMs } = facts;
  const failures = called(rollCall.new, "failed");
  const excess = excessFailures(failures, counted(rollCall.new).length, strategy);
  if (excess !== undefined) {
    return failures.every((node) => node.report?.reason === "probe-failed") ? blame(rollCall, excess) : fail(excess);
  }
  const waiting = unsettled(facts);
  if (waiting) return waiting;
  if (strategy.evidence === "none") return abstain("The strategy asks for no evidence from agents.");

  const running = called(facts.awaited, "ok");
  const unheard = running.filter(({ report }) => (report?.heardMs ?? 0) < (bakingSinceMs ?? 0));
  if (unheard.length > 0) {
    return wait(
      `${plural(unheard.length, "node")} not heard from since the bake began: ${listSome(namesOf(unheard))}.`,
    );
  }
  const tolerated = called(rollCall.new, "failed", "missing");
  const note = tolerated.length > 0 ? ` Tolerated: ${listSome(namesOf(tolerated))}.` : "";
  return pass(`${plural(running.length, "node")} on the candidate and healthy.${note}`);
}

/** Can fail a stage or delay it, never pass it: a node that reverted looks healthy too. */
export function nodeHealthGate(facts: StageFacts): Answer {
  const { strategy, rollCall, bakingSinceMs } = facts;
  const sick = called(rollCall.new, "sick");
  const failures = sick.length + called(rollCall.new, "failed").length;
  if (sick.length > 0 && failures > allowed(strategy.maxFailures, counted(rollCall.new).length)) {
    return blame(
      rollCall,
      `The kubelet is not Ready, or has stopped renewing its Lease, on ${listSome(namesOf(sick))}.`,
    );
  }
  const lost = tally(rollCall.new, (node) => isDown(node) && node.call === "missing");
  const old = tally(rollCall.old, isDown);
  if (lost.hit > missingAllowed(facts) && clearlyMore(lost, old)) {
    return blame(rollCall, `${share(lost, "new")} went down, against ${share(old, "old")}.`);
  }

  // A dead kubelet's Lease takes 40 s to run out and its Node says Ready for longer, which may outlast a short bake.
  const quiet = called(facts.awaited, "ok").filter(
    ({ heartbeat }) => heartbeat && heartbeat.heardMs < (bakingSinceMs ?? 0),
  );
  if (quiet.length > 0)
    return wait(`The kubelet has not renewed its Lease since the bake began on ${listSome(namesOf(quiet))}.`);
  const apart = called(rollCall.new, "apart");
  const down = counted(rollCall.new).filter(isDown);
  const notes = [
    down.length > 0 ? `Down: ${listSome(namesOf(down))}.` : "No node went down.",
    apart.length > 0 ? `Set apart as already down or leaving: ${listSome(namesOf(apart))}.` : "",
  ];
  return abstain(notes.join(" ").trim());
}

/** What to do when a wait outlasts the deadline. One lost spot node at 90% must not restart the fleet. */
export function atDeadline(rollCall: RollCall, startedMs: number, waitingFor: string): Answer {
  // A node did not go silent because of the candidate if it never reported, was silent before the attempt began, or
  // had its agent stopped while still on the old side.
  const wentSilent = (node: Called) =>
    isDown(node) ||
    (node.state === "silent" &&
      node.report !== undefined &&
      !(node.report.stopped && node.report.side !== "new") &&
      (node.report.heardMs > startedMs || isFresh(node.report, startedMs)));
  const [lost, old] = [tally(rollCall.new, wentSilent), tally(rollCall.old, wentSilent)];
  return clearlyMore(lost, old)
    ? fail(`${share(lost, "new")} went silent, against ${share(old, "old")}. ${waitingFor}`)
    : hold(`The deadline passed. ${waitingFor}`);
}

// The gates that need nothing but a look at the fleet: agents' reports, the health of Nodes, and the time. Pure.
import { listSome, plural } from "../base/text.js";
import { describeOutsiders, type FleetHealth } from "../health/fleet-health.js";
import { counted, detailOf, namesOf, withVerdict, type NodeHealth } from "../health/node-health.js";
import { isAnswerTo, isFresh, isOnTime, NOT_CHECKED } from "../record/report.js";
import { FULL } from "../record/share.js";
import { allowed, describeWindows } from "../record/strategy.js";
import { withinWindows } from "../record/window.js";
import { firmWait, type Finding, type Look } from "./look.js";
import { chanceOfSoMany, clearlyMore, SELDOM, type Tally } from "./statistics.js";
import { abstain, fail, pause, pass, wait, type Answer } from "./verdict.js";

function tally(nodes: readonly NodeHealth[], isHit: (node: NodeHealth) => boolean): Tally {
  const all = counted(nodes);
  return { hit: all.filter(isHit).length, of: all.length };
}

const isDown = (node: NodeHealth) => node.downSinceMs !== undefined;
const isUnhealthy = (node: NodeHealth) => isDown(node) || node.state === "unhealthy" || node.state === "failed";
const isSkipped = (node: NodeHealth) => node.state === "skipped";
const listed = (label: string, nodes: readonly NodeHealth[]) =>
  nodes.length > 0 ? ` ${label}: ${listSome(namesOf(nodes))}.` : "";
const share = ({ hit, of }: Tally, side: string) => `${hit} of ${plural(of, `${side}-side node`)}`;

/** Trouble that the old side has too is an outage: a person should look, and a rollback would only add restarts. */
function failUnlessOutage(health: FleetHealth, reason: string): Answer {
  const old = tally(health.old, isUnhealthy);
  if (old.hit === 0 || old.hit * 2 < old.of) return fail(reason);
  return pause(
    `${reason.replace(/\.$/, "")}. But ${share(old, "old")} are unhealthy too, so this looks like an outage.`,
  );
}

function describe(nodes: readonly NodeHealth[], nowMs: number): string {
  const shown = (node: NodeHealth) =>
    `${node.node.name} (${isDown(node) ? "its Node is down" : detailOf(node, nowMs) || node.state})`;
  return listSome([...nodes.slice(0, 3).map(shown), ...namesOf(nodes.slice(3))]);
}

export function missingAllowed({ strategy, health }: Pick<Look, "strategy" | "health">): number {
  return allowed(strategy.maxMissing, counted(health.new).length);
}

/** Whether every awaited node has settled, tolerances allowed for. The bake begins when it has. */
export function unsettled(facts: Look): Answer | undefined {
  const { awaited, nowMs } = facts;
  const missing = withVerdict(awaited, "missing");
  if (missing.length > missingAllowed(facts))
    return wait(`${plural(missing.length, "node")} missing: ${describe(missing, nowMs)}.`);
  const pending = withVerdict(awaited, "pending");
  if (pending.length > 0)
    return wait(`${plural(pending.length, "node")} still updating: ${listSome(namesOf(pending))}.`);
  return withVerdict(awaited, "ok").length === 0
    ? wait("No node runs the candidate, so the stage proves nothing.")
    : undefined;
}

/** When the stage's nodes were asked for a report, if that was after its bake and since it was last resumed. */
export function askedAfterBake({ progress: { asked, resumed = "" }, bakeEndsMs }: Look): string | undefined {
  return asked && Date.parse(asked.at) >= bakeEndsMs && asked.at >= resumed ? asked.at : undefined;
}

export function reportsGate(facts: Look): Answer | undefined {
  const { record, strategy, health } = facts;
  if (record.cutoff === 0) return undefined;
  const failures = withVerdict(health.new, "failed");
  const [first] = failures;
  if (first && failures.length > allowed(strategy.maxFailures, counted(health.new).length)) {
    const others = failures.length > 1 ? ` and ${plural(failures.length - 1, "other node")}` : "";
    const reason = `The candidate failed on ${first.node.name}${others}: ${first.report?.message ?? "no reason given"}`;
    const isProbe = (node: NodeHealth) => node.report?.reason === "probe-failed";
    return failures.every(isProbe) ? failUnlessOutage(health, reason) : fail(reason);
  }
  const setAside = [...failures, ...health.new.filter(isSkipped)];
  const canYetRun = withVerdict(health.new, "ok", "pending").length + counted(health.old).length > 0;
  if (setAside.length > 0 && !canYetRun)
    return firmWait(`No node runs the candidate, so the stage proves nothing.${listed("Failed or skipped", setAside)}`);
  const waiting = unsettled(facts);
  if (waiting) return waiting;
  if (strategy.evidence === "none") return abstain("The strategy asks for no evidence from agents.");

  const running = withVerdict(facts.awaited, "ok");
  const askedAt = askedAfterBake(facts);
  const unheard = askedAt ? running.filter(({ report }) => !report || !isAnswerTo(report, askedAt)) : [];
  if (unheard.length > 0)
    return wait(`${plural(unheard.length, "node")} yet to report after the bake: ${listSome(namesOf(unheard))}.`);
  const tolerated = withVerdict(health.new, "failed", "missing");
  const unchecked = running.filter(({ report }) => report?.reason === NOT_CHECKED);
  const notes = [
    listed("Tolerated", tolerated),
    listed("Skipped", health.new.filter(isSkipped)),
    listed("Not checked before the restart", unchecked),
  ];
  return pass(`${plural(running.length, "node")} on the candidate and healthy.${notes.join("")}`);
}

/** A spot node can be reclaimed at any moment, so each stage may lose one, and as many more as `maxMissing` allows. */
export const vanishedAllowed = (facts: Look) => 1 + missingAllowed(facts);

/** Machines that died, whether or not their Nodes have been deleted yet. */
function judgeLost(facts: Look): Answer | undefined {
  const { health, vanished = { new: 0, old: 0, names: [] } } = facts;
  const down = withVerdict(health.new, "missing").filter((node) => isDown(node) && !node.neverHadFiles);
  const lost = { hit: vanished.new + down.length, of: vanished.new + counted(health.new).length };
  if (lost.hit <= vanishedAllowed(facts)) return undefined;
  const present = tally(health.old, isDown);
  const old = { hit: vanished.old + present.hit, of: vanished.old + present.of };
  const names = listSome([...vanished.names, ...namesOf(down)]);
  const what = [vanished.new > 0 && "vanished", down.length > 0 && "went down"].filter(Boolean).join(" or ");
  const reason = `${share(lost, "new")} ${what}, against ${share(old, "old")}: ${names}.`;
  const chance = chanceOfSoMany(lost, old);
  // Losing half of a stage is never ordinary churn, even where the old side cannot say whose fault it is.
  const lostHalf = lost.hit * 2 >= lost.of;
  if (chance <= SELDOM.toFail || (lostHalf && old.hit === 0)) return failUnlessOutage(health, reason);
  if (chance <= SELDOM.toPause) return pause(reason);
  return lostHalf ? pause(`${reason} This looks like an outage.`) : undefined;
}

/** Can fail a stage or delay it, never pass it: a node that reverted looks healthy too. */
export function nodesGate(facts: Look): Finding | undefined {
  const { record, strategy, health, bakingSinceMs } = facts;
  if (record.cutoff === 0) return undefined;
  const deadKubelets = withVerdict(health.new, "kubelet-down");
  const failures = deadKubelets.length + withVerdict(health.new, "failed").length;
  if (deadKubelets.length > 0 && failures > allowed(strategy.maxFailures, counted(health.new).length)) {
    return failUnlessOutage(
      health,
      `The kubelet is not Ready, or has stopped renewing its Lease, on ${listSome(namesOf(deadKubelets))}.`,
    );
  }
  const overLost = judgeLost(facts);
  if (overLost) return overLost;
  const unexplained = withVerdict(facts.awaited, "missing", "pending").filter(isDown);
  if (unexplained.length > missingAllowed(facts))
    return firmWait(
      `The kubelet is not Ready, or has stopped renewing its Lease, on ${listSome(namesOf(unexplained))}.`,
    );

  // A dead kubelet's Lease takes 40 s to run out and its Node says Ready for longer, which may outlast a short bake.
  const quiet = withVerdict(facts.awaited, "ok").filter(
    ({ heartbeat }) => heartbeat && heartbeat.heardMs < (bakingSinceMs ?? 0),
  );
  if (quiet.length > 0)
    return wait(`The kubelet has not renewed its Lease since the bake began on ${listSome(namesOf(quiet))}.`);
  const excluded = withVerdict(health.new, "excluded").filter((node) => !isSkipped(node));
  const down = counted(health.new).filter(isDown);
  const notes = [
    down.length > 0 ? `Down: ${listSome(namesOf(down))}.` : "No node went down.",
    excluded.length > 0 ? `Set apart as already down, booting or leaving: ${listSome(namesOf(excluded))}.` : "",
  ];
  return abstain(notes.join(" ").trim());
}

export function outsidersGate({ health }: Look): Finding | undefined {
  return health.outsiders.length > 0 ? firmWait(describeOutsiders(health.outsiders)) : undefined;
}

export function windowGate({ record, strategy, nowMs }: Look): Finding | undefined {
  if (record.cutoff >= FULL || withinWindows(strategy.windows, strategy.timeZone, nowMs)) return undefined;
  return firmWait(`It is outside the strategy's time windows: ${describeWindows(strategy)}.`);
}

/** If the earlier config fails on most nodes that a revert has reached, to go on would only restart the rest in vain. */
export function revertGate({ health }: Look): Answer | undefined {
  const reached = counted(health.new);
  const failed = withVerdict(reached, "failed");
  const [first] = failed;
  if (!first || failed.length * 2 <= reached.length) return undefined;
  const share = `${failed.length} of the ${plural(reached.length, "node")} that it has reached`;
  return fail(
    `The earlier config fails too, on ${share}. ${first.node.name}: ${first.report?.message ?? "no reason given"}`,
  );
}

/** What to do when a wait outlasts the deadline. One lost spot node at 90% must not restart the fleet. */
export function atDeadline({ record, progress, health, nowMs }: Look, waitingFor: string): Answer {
  const startedMs = Date.parse(record.meta.started ?? "") || 0;
  // A node did not go silent during this attempt if it was silent, or was last heard idle, before that began.
  const fellSilent = ({ state, report }: NodeHealth) =>
    state === "silent" &&
    report !== undefined &&
    !(report.stopped && report.side !== "new") &&
    (report.heardMs > startedMs || (report.promptMs === undefined && isFresh(report, startedMs)));
  const wentSilent = (node: NodeHealth) => !node.neverHadFiles && (isDown(node) || fellSilent(node));
  const lost = tally(health.new, wentSilent);

  // Nobody asks the old side, so an outage of all agents shows there only as regular reports that do not come.
  const calledMs = Math.max(Date.parse(progress.moved), Date.parse(progress.asked?.at ?? progress.moved));
  const isUnheard = ({ report }: NodeHealth) => report?.promptMs !== undefined && report.heardMs < calledMs;
  const isLate = (node: NodeHealth) =>
    node.state !== "silent" && isUnheard(node) && node.report !== undefined && !isOnTime(node.report, nowMs);
  const isUnknown = (node: NodeHealth) => isUnheard(node) && !isLate(node) && !wentSilent(node);
  const compared = counted(health.new).some(isDown) ? health.old : health.old.filter((node) => !isUnknown(node));
  const old = tally(compared, (node) => wentSilent(node) || isLate(node));
  return clearlyMore(lost, old)
    ? fail(`${share(lost, "new")} went silent, against ${share(old, "old")}. ${waitingFor}`)
    : pause(`The deadline passed. ${waitingFor}`);
}

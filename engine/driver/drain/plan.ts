// Which nodes to cordon, to empty and to give back, from what their agents ask and their Nodes say. Pure.
//
//   an agent asks ─claim─▶ claimed ─cordon─▶ draining ─evict─▶ drained ─the agent applies─▶ release
//
// A node that is going back, and finds no place, is marked as queued first. Its agent then knows to keep waiting.
// A canary is released to its own mark, `testing` or `kept`, and then to none. See canaries.ts.
import { groupOf, isGroup, parseRef, sameRef } from "../../fleet/group.js";
import { isOut, mayBeAway, QUEUE_RENEW_MS, type CanaryStep, type DrainMark } from "../../fleet/drain-mark.js";
import { isControlPlane, type FleetNode, type Heartbeat } from "../../fleet/node.js";
import { sideOf } from "../../fleet/placement.js";
import { downSince } from "../../health/node-health.js";
import { attemptId, type RolloutRecord } from "../../record/record.js";
import { isFresh, type HeardReport } from "../../record/report.js";
import { skippedNodes } from "../../record/single-nodes.js";
import { phaseOf } from "../../record/state.js";
import type { StrategySpec } from "../../record/strategy-schema.js";

export interface DrainFacts {
  /** The record's namespace/name, as a mark has it. */
  readonly ref: string;
  readonly record: RolloutRecord;
  /** What this driver writes in its marks. */
  readonly attempt: string | undefined;
  readonly strategy: StrategySpec;
  /** The nodes that are to have a canary's mark whenever they are not out. */
  readonly canaries: ReadonlyMap<string, CanaryStep>;
  readonly nowMs: number;
  /** The names of the record's fleet, and how many of those may be out at once. */
  readonly members: ReadonlySet<string>;
  readonly limit: number;
  readonly deadlineMs: number;
  readonly nodes: ReadonlyMap<string, FleetNode>;
  readonly heartbeats: ReadonlyMap<string, Heartbeat>;
  readonly reports: ReadonlyMap<string, HeardReport>;
  /** Nodes whose drain outlasted the deadline, and is not to be tried again just yet. */
  readonly givenUp: ReadonlySet<string>;
}

export interface DrainMove {
  readonly kind: "queue" | "claim" | "cordon" | "evict" | "release";
  readonly node: FleetNode;
  /** What its agent was asking when this was decided. */
  readonly request: HeardReport["drain"];
  /** The mark that a release leaves. */
  readonly keepAs?: CanaryStep | undefined;
}

export interface DrainPlan {
  readonly moves: readonly DrainMove[];
  /** Nodes that are out for this record. */
  readonly out: readonly FleetNode[];
  /** Those of them whose agent had its turn more than a deadline ago, and has not finished. */
  readonly overdue: readonly FleetNode[];
  /** Nodes that wait for a place. */
  readonly queued: readonly FleetNode[];
  /** While any wait, the nodes that hold places for other records. */
  readonly outForOthers: readonly FleetNode[];
}

/** So that a long queue never delays the nodes whose turn it is. */
const MAX_QUEUED_AT_ONCE = 100;

export const isListening = (report: HeardReport, nowMs: number) => !report.stopped && isFresh(report, nowMs);

function isDown(node: FleetNode, { heartbeats, nowMs }: DrainFacts): boolean {
  return downSince({ node, heartbeat: heartbeats.get(node.name) }, nowMs) !== undefined;
}

/** Whether its agent is waiting for a drain that the record, as it stands, calls for. */
function isAsking(node: FleetNode, facts: DrainFacts): boolean {
  const { record, reports, nowMs, givenUp } = facts;
  const report = reports.get(node.name);
  if (report?.drain?.step !== "waiting" || !isListening(report, nowMs)) return false;
  // With no kubelet to stop them, evicted pods would never go.
  if (node.leaving || isDown(node, facts) || givenUp.has(node.name)) return false;
  // Its agent has gone to another group, and may not have been able to say so.
  if (followsAnotherGroup(node, facts)) return false;
  // A node that holds names no side, and still leaves a candidate.
  if (report.side === undefined) return report.drain.goingBack === true;
  if (report.side !== sideOf(record, node.name)) return false;
  if (report.side === "old") return true;
  const isThisAttempt = report.attempt === attemptId(record);
  return isThisAttempt && phaseOf(record) === "progressing" && !skippedNodes(record).includes(node.name);
}

function nextMove(node: FleetNode, mark: DrainMark, facts: DrainFacts): DrainMove["kind"] | undefined {
  const { nowMs, deadlineMs } = facts;
  const report = facts.reports.get(node.name);
  if (mark.step === "claimed") return isAsking(node, facts) ? "cordon" : "release";

  if (report?.drain?.id !== mark.id) {
    // Its agent has finished. If it needs another drain already, as for a rollback, the node keeps its place.
    if (isAsking(node, facts)) return "cordon";
    const isComingUp = isDown(node, facts) && mayBeAway(mark, nowMs, deadlineMs);
    return isComingUp ? undefined : "release";
  }
  if (mark.step === "draining" && report.drain.step === "waiting") {
    if (!isAsking(node, facts)) return "release";
    return node.cordoned ? "evict" : "cordon";
  }
  // Its agent may be restarting things at any moment, so only a person takes the node back: by uncordoning it, or by
  // assigning it to another group.
  const isTakenBack = !node.cordoned || followsAnotherGroup(node, facts);
  return isTakenBack && !isListening(report, nowMs) ? "release" : undefined;
}

function followsAnotherGroup(node: FleetNode, { ref, record }: DrainFacts): boolean {
  const own = parseRef(ref);
  return own !== undefined && isGroup(own, record.meta) && !sameRef(groupOf(node), own);
}

/** Whether a node that is out takes one of this record's places, whichever record took it out. */
const takesPlace = ({ name, drain }: FleetNode, { ref, members }: DrainFacts) =>
  drain?.record === ref || members.has(name);

/** The one budget: whether `node` may be out beside these. Two control-plane nodes could cost the quorum. */
export function hasPlace(node: FleetNode, out: readonly FleetNode[], facts: DrainFacts): boolean {
  const others = out.filter(({ name }) => name !== node.name);
  if (isControlPlane(node) && others.some(isControlPlane)) return false;
  return others.filter((other) => takesPlace(other, facts)).length < facts.limit;
}

export function planDrains(facts: DrainFacts): DrainPlan {
  const { ref, nodes, reports, canaries, nowMs, deadlineMs } = facts;
  const requestOf = ({ name }: FleetNode) => reports.get(name)?.drain;
  const isOurs = ({ drain }: FleetNode) => drain?.record === ref;
  // Every driver puts them in the same order, so that of two claims to the last place the same one stands for both.
  const involved = [...nodes.values()]
    .filter((node) => node.drain ?? requestOf(node) ?? canaries.has(node.name))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const allOut = involved.filter(({ drain }) => isOut(drain));
  const placed = allOut.filter(({ drain }) => drain?.step !== "claimed");
  const takePlace = (node: FleetNode) => hasPlace(node, placed, facts) && placed.push(node) > 0;
  const moves: DrainMove[] = [];
  const add = (kind: DrainMove["kind"] | undefined, node: FleetNode) =>
    kind && moves.push({ kind, node, request: requestOf(node), keepAs: canaries.get(node.name) });

  for (const node of allOut) {
    const isSurplus = node.drain?.step === "claimed" && !takePlace(node);
    if (node.drain && isOurs(node)) add(isSurplus ? "release" : nextMove(node, node.drain, facts), node);
  }
  const out = allOut.filter(isOurs);
  const asking = involved.filter((node) => !out.includes(node) && isAsking(node, facts));
  const isGoingBack = (node: FleetNode) => requestOf(node)?.goingBack === true;
  const queued = [...asking.filter(isGoingBack), ...asking.filter((node) => !isGoingBack(node))];
  const unplaced = new Set<FleetNode>();
  for (const node of queued) {
    if (isOut(node.drain)) continue;
    if (takePlace(node)) add("claim", node);
    else unplaced.add(node);
  }
  const needsMark = ({ drain }: FleetNode) =>
    drain?.step !== "queued" || nowMs - Date.parse(drain.at) >= QUEUE_RENEW_MS;
  for (const node of [...unplaced].filter(isGoingBack).filter(needsMark).slice(0, MAX_QUEUED_AT_ONCE))
    add("queue", node);
  const waiting = new Set(queued);
  for (const node of involved) {
    const [step, wanted] = [node.drain?.step, canaries.get(node.name)];
    const isInDrain = isOut(node.drain) || (waiting.has(node) && (isGoingBack(node) || !unplaced.has(node)));
    // Another record's canary is kept already. Only a test, which needs the cordon, takes its mark.
    const isOursToMark = !node.drain || isOurs(node) || (step === "kept" && wanted === "testing");
    if (step !== wanted && !isInDrain && isOursToMark) add("release", node);
  }

  const isOverdue = (node: FleetNode) =>
    nowMs - Date.parse(node.drain?.at ?? "") > deadlineMs &&
    !moves.some((move) => move.node === node) &&
    !willApplyUndrained(node, facts);
  const isInTheWay = (node: FleetNode) => !isOurs(node) && (takesPlace(node, facts) || isControlPlane(node));
  return {
    moves,
    out,
    overdue: out.filter(isOverdue),
    queued,
    outForOthers: queued.length > 0 ? allOut.filter(isInTheWay) : [],
  };
}

/** A node that is going back stops waiting in the end, and then applies with whatever pods are left. */
function willApplyUndrained({ name, drain }: FleetNode, { reports, nowMs }: DrainFacts): boolean {
  const report = reports.get(name);
  return drain?.step === "draining" && report !== undefined && isListening(report, nowMs);
}

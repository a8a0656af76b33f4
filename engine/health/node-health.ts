// The one verdict on a node. The gates, `status`, `doctor` and the dashboard all read it.
import { formatDuration } from "../base/duration.js";
import { mayBeAway } from "../fleet/drain-mark.js";
import type { FleetNode, Heartbeat } from "../fleet/node.js";
import type { SideName } from "../record/record.js";
import { isAnswerTo, isFresh, isOverdue, type HeardReport } from "../record/report.js";

/** What a person is shown, worst first. */
export const NODE_STATES = [
  "failed",
  "unhealthy",
  "holding",
  "silent",
  "drifted",
  "skipped",
  "pending",
  "updated",
] as const;
export type NodeState = (typeof NODE_STATES)[number];

/**
 * How a node counts towards a stage.
 * - `missing`: silent, holding, unhealthy, or down for a reason not yet known.
 * - `kubelet-down`: its kubelet is down while its machine is plainly up, which is a failure.
 * - `excluded`: down before it was selected, booting, being removed, or skipped. It is listed, and never waited for.
 */
export type NodeVerdict = "ok" | "pending" | "missing" | "failed" | "kubelet-down" | "excluded";

export interface NodeFacts {
  readonly node: FleetNode;
  readonly bucket: number;
  /** Where it should be. */
  readonly side: SideName;
  readonly state: NodeState;
  readonly report: HeardReport | undefined;
  readonly heartbeat: Heartbeat | undefined;
}

export interface NodeHealth extends NodeFacts {
  readonly verdict: NodeVerdict;
  /** When its Node stopped being Ready, or its kubelet's Lease ran out. */
  readonly downSinceMs: number | undefined;
  /** It is unhealthy for that reason alone, whatever its agent says. */
  readonly kubeletDown: boolean;
  /** It joined during this attempt, and has yet to be Ready or to hear from its agent. */
  readonly isBooting: boolean;
  /** Its agent fell silent before it took the candidate, so nothing that befalls it is the candidate's doing. */
  readonly neverHadFiles: boolean;
}

/** What a node should be running. An old side has the attempt that was promoted to it. */
export interface DesiredSide {
  readonly side: SideName;
  readonly revision: string | undefined;
  readonly attempt?: string | undefined;
  /** When the record's live candidate started, whichever side this is. */
  readonly candidateSinceMs?: number | undefined;
  /** By when a node that is alive has heard of this side. */
  readonly toldMs?: number | undefined;
  /** When a driver last asked the nodes of this side for a report. */
  readonly askedAt?: string | undefined;
}

/** What is the same for every node of one look at the fleet. */
export interface HealthRules {
  readonly nowMs: number;
  /** How long a Node may be down before it counts. Restarting a kubelet may take it down for a moment. */
  readonly graceMs: number;
  /** How long a node that was drained may be down or silent, as it is during a reboot. */
  readonly deadlineMs: number;
  readonly startedMs: number;
  /** Whether this report shows that its agent has begun to apply the candidate. */
  readonly hasHadFiles: (report: HeardReport | undefined) => boolean;
  /** Since when the store has been seen without a break. After an outage every Lease looks dead for a while. */
  readonly watchingSinceMs: number;
  /** Whether a node that went down at this time was down before the candidate reached it. */
  readonly wasAlreadyDown: (node: NodeFacts, downSinceMs: number) => boolean;
  /** Stands in for reports when the strategy asks for no evidence. */
  readonly assumed?: NodeState | undefined;
  /** The deadline has passed, so a node that is still pending is missing. */
  readonly overdue: boolean;
  /** The percentage rose less than `graceMs` ago. */
  readonly justMoved: boolean;
  readonly skipped: ReadonlySet<string>;
}

export function reportedState(report: HeardReport | undefined, desired: DesiredSide, nowMs: number): NodeState {
  if (!report) return "silent";
  // A report speaks of the side and attempt it names. One for an earlier attempt proves nothing about this one.
  const onNew = desired.side === "new";
  const namesAttempt = report.side === "new" && report.attempt === desired.attempt;
  // A node that is well may take its time to say that its candidate has become the old side.
  const isPromoted = namesAttempt && desired.attempt !== undefined && report.state === "ready";
  const current = onNew ? namesAttempt : report.side !== "new" || isPromoted;
  // A failure stands however old it is: the node may have died of it.
  if (current && onNew && report.state === "failed") return "failed";
  if (!isFresh(report, nowMs, desired.candidateSinceMs)) return "silent";
  if (report.state === "holding" && (current || report.side === undefined)) return "holding";
  const isBehind = !current || (report.state === "ready" && report.revision !== desired.revision);
  if (isBehind) return isOverdue(report, desired.toldMs, nowMs) ? "silent" : "pending";
  const { askedAt } = desired;
  if (askedAt && isOverdue(report, Date.parse(askedAt), nowMs) && !isAnswerTo(report, askedAt)) return "silent";
  if (report.state === "applying") return "pending";
  if (report.state !== "ready") return "unhealthy";
  return report.drift?.length ? "drifted" : "updated";
}

export function downSince(
  { node, heartbeat }: Pick<NodeFacts, "node" | "heartbeat">,
  nowMs: number,
): number | undefined {
  const lapsedMs = heartbeat ? heartbeat.heardMs + heartbeat.validMs : Infinity;
  const unreadyMs = node.ready === false ? Math.min(node.readySinceMs ?? 0, nowMs) : Infinity;
  const sinceMs = Math.min(lapsedMs, unreadyMs);
  return sinceMs <= nowMs ? sinceMs : undefined;
}

/** A kubelet registers its Node as NotReady. It dates that by its own clock, which may be this far ahead. */
const REGISTRATION_MS = 30_000;

function isBooting({ node, report }: NodeFacts, rules: HealthRules): boolean {
  const { createdMs, ready, readySinceMs = 0 } = node;
  if (createdMs === undefined || createdMs < rules.startedMs) return false;
  const awaitsAgent = !report && !rules.assumed;
  if (ready === false) return awaitsAgent || readySinceMs - createdMs < REGISTRATION_MS;
  return awaitsAgent && rules.nowMs - createdMs < rules.deadlineMs;
}

function verdictOf(facts: Omit<NodeHealth, "verdict">, rules: HealthRules): NodeVerdict {
  const { node, report, heartbeat, downSinceMs } = facts;
  if (facts.state === "failed") return "failed";
  if (node.leaving || facts.isBooting) return "excluded";
  if (downSinceMs === undefined) {
    const state = rules.assumed ?? facts.state;
    if (state === "updated") return "ok";
    // A drifted node is missing too: it does not run the candidate as written, so it is no evidence for it.
    return state === "pending" && !rules.overdue ? "pending" : "missing";
  }
  if (rules.wasAlreadyDown(facts, downSinceMs)) return "excluded";
  const graceEndsMs = Math.max(downSinceMs, rules.watchingSinceMs) + rules.graceMs;
  if (rules.nowMs < graceEndsMs) return "pending";
  if (facts.neverHadFiles) return "missing";
  // A lost machine takes its agent and its kubelet together. Word from either since then rules that out.
  const agentHeardMs = report && isFresh(report, rules.nowMs) ? report.heardMs : 0;
  return Math.max(agentHeardMs, heartbeat?.heardMs ?? 0) >= graceEndsMs ? "kubelet-down" : "missing";
}

export function nodeHealth(facts: NodeFacts, rules: HealthRules): NodeHealth {
  const { node, bucket, side, state, report, heartbeat } = facts;
  const downSinceMs = downSince(facts, rules.nowMs);
  const neverHadFiles = side === "new" && state === "silent" && !rules.hasHadFiles(report);
  // This runs for every node at every look, and a spread would cost several times as much.
  const health = {
    node,
    bucket,
    side,
    state,
    report,
    heartbeat,
    downSinceMs,
    neverHadFiles,
    isBooting: isBooting(facts, rules),
    verdict: "pending" as NodeVerdict,
    kubeletDown: false,
  };
  if (rules.skipped.has(node.name)) {
    // It restarts like any other node, so for a moment it takes room in its slice.
    const isRestarting = state === "pending" && rules.justMoved && downSinceMs === undefined;
    return { ...health, state: "skipped", verdict: isRestarting ? "pending" : "excluded" };
  }
  const isAway = state === "silent" || (downSinceMs !== undefined && state !== "failed");
  if (isAway && !node.leaving && mayBeAway(node.drain, rules.nowMs, rules.deadlineMs))
    return { ...health, state: "pending" };
  health.verdict = verdictOf(health, rules);
  // An agent may find all well on a node whose kubelet the cluster no longer hears from.
  const downOnCandidate = downSinceMs !== undefined && side === "new" && health.verdict !== "excluded";
  const kubeletDown = downOnCandidate && ["updated", "drifted", "pending"].includes(state);
  return kubeletDown ? { ...health, state: "unhealthy", kubeletDown } : health;
}

/** Why a node is in its state, in a few words. Empty when there is nothing to add. */
export function detailOf({ state, report, kubeletDown, isBooting }: NodeHealth, nowMs: number): string {
  if (kubeletDown) return "its kubelet is not Ready, or has stopped renewing its Lease";
  if (state === "skipped") return `does not count in this attempt${report?.message ? `: ${report.message}` : ""}`;
  if (!report) return isBooting ? "has just joined, and has yet to report" : "has never reported";
  if (state === "silent") return `last reported ${formatDuration(nowMs - report.heardMs)} ago`;
  if (state === "drifted") return `edited locally: ${report.drift?.join(", ") ?? ""}`;
  if (state === "pending" && report.state !== "applying") return "has not taken its side yet";
  return report.message ?? "";
}

type Nodes = readonly NodeHealth[];
export const withVerdict = (nodes: Nodes, ...verdicts: NodeVerdict[]) =>
  nodes.filter(({ verdict }) => verdicts.includes(verdict));
export const counted = (nodes: Nodes) => nodes.filter(({ verdict }) => verdict !== "excluded");
export const namesOf = (nodes: Nodes) => nodes.map(({ node }) => node.name);

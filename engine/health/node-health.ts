import { isFresh } from "../record/report.js";
import type { Heartbeat } from "../fleet/node.js";
import type { SideName } from "../record/record.js";
import type { NodeState, Standing } from "./survey.js";

/**
 * How a node counts towards a stage.
 * - `apart`: down before it was selected, or being removed. Listed, never waited for.
 * - `sick`: its kubelet is down while its machine is plainly up, which is a failure.
 * - `missing`: silent, holding, unhealthy, or down for a reason not yet known.
 */
export type Call = "ok" | "pending" | "missing" | "failed" | "sick" | "apart";

export interface Called extends Standing {
  readonly call: Call;
  /** When its Node stopped being Ready, or its kubelet's Lease ran out. */
  readonly downSinceMs: number | undefined;
  readonly heartbeat: Heartbeat | undefined;
}

export type RollCall = Readonly<Record<SideName, readonly Called[]>>;

export interface RollCallFacts {
  readonly nowMs: number;
  readonly heartbeats: ReadonlyMap<string, Heartbeat>;
  /** How long a Node may be down before it counts. Restarting a kubelet may take it down for a moment. */
  readonly graceMs: number;
  /** Since when this driver has seen the store without a break. After an outage every Lease looks dead for a while. */
  readonly watchingSinceMs: number;
  /** Whether a node that went down at this time was down before the candidate reached it. */
  readonly wasAlreadyDown: (standing: Standing, downSinceMs: number) => boolean;
  /** Stands in for reports when the strategy asks for no evidence. */
  readonly assumed?: NodeState | undefined;
  /** The deadline has passed, so a node that is still pending is missing. */
  readonly overdue: boolean;
}

const CALLS: Readonly<Record<NodeState, Call>> = {
  updated: "ok",
  // A local edit means that the node is not running the candidate as written, so it is no evidence for it.
  drifted: "missing",
  pending: "pending",
  failed: "failed",
  silent: "missing",
  holding: "missing",
  unhealthy: "missing",
};

function downSince({ node }: Standing, heartbeat: Heartbeat | undefined, facts: RollCallFacts): number | undefined {
  const lapsedMs = heartbeat ? heartbeat.heardMs + heartbeat.validMs : Infinity;
  const unreadyMs = node.ready === false ? Math.min(node.readySinceMs ?? 0, facts.nowMs) : Infinity;
  const sinceMs = Math.min(lapsedMs, unreadyMs);
  return sinceMs <= facts.nowMs ? sinceMs : undefined;
}

function callOf(
  standing: Standing,
  downSinceMs: number | undefined,
  heartbeat: Heartbeat | undefined,
  facts: RollCallFacts,
): Call {
  const { node, report, state } = standing;
  if (state === "failed") return "failed";
  if (node.leaving) return "apart";
  if (downSinceMs === undefined) {
    const call = CALLS[facts.assumed ?? state];
    return call === "pending" && facts.overdue ? "missing" : call;
  }
  if (facts.wasAlreadyDown(standing, downSinceMs)) return "apart";
  const graceEndsMs = Math.max(downSinceMs, facts.watchingSinceMs) + facts.graceMs;
  if (facts.nowMs < graceEndsMs) return "pending";
  // A lost machine takes its agent and its kubelet together. Word from either since then rules that out.
  const aliveMs = Math.max(report && isFresh(report, facts.nowMs) ? report.heardMs : 0, heartbeat?.heardMs ?? 0);
  return aliveMs >= graceEndsMs ? "sick" : "missing";
}

export function rollCallOf(standings: readonly Standing[], facts: RollCallFacts): RollCall {
  const sides = { old: [] as Called[], new: [] as Called[] };
  for (const standing of standings) {
    const { node, bucket, side, state, report } = standing;
    const heartbeat = facts.heartbeats.get(node.name);
    const downSinceMs = downSince(standing, heartbeat, facts);
    const call = callOf(standing, downSinceMs, heartbeat, facts);
    sides[side].push({ node, bucket, side, state, report, call, downSinceMs, heartbeat });
  }
  return sides;
}

export function called(nodes: readonly Called[], ...calls: Call[]): Called[] {
  return nodes.filter((node) => calls.includes(node.call));
}

export function counted(nodes: readonly Called[]): Called[] {
  return nodes.filter((node) => node.call !== "apart");
}

export function namesOf(nodes: readonly Standing[]): string[] {
  return nodes.map(({ node }) => node.name);
}

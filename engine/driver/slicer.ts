// Who moves next, up or down: how far the percentage may go now without too many nodes changing at once. Pure.
import { isControlPlane } from "../fleet/node.js";
import { cutoffReleasing, cutoffSelecting, selects } from "../fleet/placement.js";
import { missingAllowed } from "../gates/fleet-gates.js";
import type { FleetHealth } from "../health/fleet-health.js";
import { withVerdict, type NodeHealth } from "../health/node-health.js";
import type { RolloutRecord, Slices } from "../record/record.js";
import { isFresh } from "../record/report.js";
import { inFlightLimit, strategyOf } from "../record/strategy.js";

/** The nodes that are changing now. */
export interface InFlight {
  readonly nodes: readonly NodeHealth[];
  /** So many of them take no room. A control-plane node still blocks another: two down could cost the quorum. */
  readonly tolerated: number;
}

const isBetween = (bucket: number, a: number, b: number) => selects(a, bucket) !== selects(b, bucket);

/**
 * The next cutoff towards `goal`. Going up with buckets [10, 20, 30, 40] still to go and room for two, it is 21. With
 * room for four it is the goal itself. Nodes that share a bucket cannot be parted, so they wait until there is room
 * for all of them, or until nothing else is changing.
 */
export function nextCutoff(
  nodes: readonly NodeHealth[],
  { cutoff, goal, limit }: { readonly cutoff: number; readonly goal: number; readonly limit: number },
  inFlight: InFlight,
  willChange: (node: NodeHealth) => boolean = () => true,
): number {
  const ahead = nodes.filter(({ bucket }) => isBetween(bucket, cutoff, goal));
  const queue = goal > cutoff ? ahead : ahead.reverse();
  const changing = inFlight.nodes.length - inFlight.tolerated;
  let controlPlane = Number(inFlight.nodes.some(({ node }) => isControlPlane(node)));
  const isIdle = changing === 0 && controlPlane === 0;
  let added = 0;
  let last: NodeHealth | undefined;
  for (const [index, next] of queue.entries()) {
    if (willChange(next)) {
      added++;
      if (isControlPlane(next.node)) controlPlane++;
    }
    if (queue[index + 1]?.bucket === next.bucket) continue;
    const fits = added <= Math.max(0, limit - changing) && controlPlane <= 1;
    if (fits || (!last && isIdle)) last = next;
    if (!fits) break;
  }
  if (last === queue.at(-1)) return goal;
  // Every write goes to every node, so a slice waits for half of the room, unless it is the last.
  if (!last || (limit - changing) * 2 < limit) return cutoff;
  return (goal > cutoff ? cutoffSelecting : cutoffReleasing)(last.bucket);
}

/** The next cutoff of a stage. A node that is missing or undoing a failure takes room too, unless forced. */
export function sliceOfStage(record: RolloutRecord, goal: number, health: FleetHealth, force: boolean): number {
  const strategy = strategyOf(record);
  const missing = withVerdict(health.new, "missing", "kubelet-down");
  const undoing = force ? [] : withVerdict(health.new, "failed").filter(({ report }) => !report?.revision);
  const tolerated = force ? missing.length : Math.min(missing.length, missingAllowed({ strategy, health }));
  const nodes = [...withVerdict(health.new, "pending"), ...missing, ...undoing];
  const limit = inFlightLimit(strategy, health.nodes.length);
  return nextCutoff(health.nodes, { cutoff: record.cutoff, goal, limit }, { nodes, tolerated });
}

/** Whether its agent is alive, and has yet to finish taking the side that it was given at `givenMs`. */
export function isOnItsWay({ side, state, verdict, report }: NodeHealth, givenMs: number): boolean {
  const wasHolding = state === "holding" && report !== undefined && report.heardMs <= givenMs;
  return (wasHolding || (side === "old" ? state : verdict) === "pending") && !report?.stopped;
}

/**
 * The next cutoff of a rollback or a revert. Nothing may block those for good, so nodes that have outlasted one
 * deadline are not waited for again: `from` moves past them.
 */
export function sliceOfWayOut(record: RolloutRecord, slices: Slices, health: FleetHealth, nowMs: number) {
  const strategy = strategyOf(record);
  const { cutoff } = record;
  const movedMs = Date.parse(slices.moved);
  const from = nowMs - movedMs > strategy.deadlineMs ? cutoff : slices.from;
  const nodes = health.nodes.filter((node) => isBetween(node.bucket, from, cutoff) && isOnItsWay(node, movedMs));
  // A node that failed the candidate has left it already.
  const willChange = ({ side, state, report }: NodeHealth) =>
    side === "old" || (state !== "failed" && report !== undefined && !report.stopped && isFresh(report, nowMs));
  const way = { cutoff, goal: slices.goal, limit: inFlightLimit(strategy, health.nodes.length) };
  return { cutoff: nextCutoff(health.nodes, way, { nodes, tolerated: 0 }, willChange), from, inFlight: nodes };
}

// Slices: how far the percentage may move now without having too many nodes unsettled at once.
import { isControlPlane } from "../fleet/node.js";
import { cutoffReleasing, cutoffSelecting, selects } from "../fleet/placement.js";
import type { NodeHealth } from "../health/node-health.js";

export interface Flight {
  /** How many more nodes may be set moving. */
  readonly room: number;
  readonly controlPlaneMoving: boolean;
  /** Nothing at all is moving. */
  readonly idle: boolean;
}

/** `tolerated` nodes take no room. A control-plane node still blocks another: two down could cost the quorum. */
export function flightOf(unsettled: readonly NodeHealth[], limit: number, tolerated = 0): Flight {
  const moving = unsettled.length - tolerated;
  const controlPlaneMoving = unsettled.some(({ node }) => isControlPlane(node));
  return { room: Math.max(0, limit - moving), controlPlaneMoving, idle: moving === 0 && !controlPlaneMoving };
}

/**
 * How many of `queue`, from its front, the next slice takes. Nodes that share a bucket cannot be parted: they wait
 * until there is room for all of them, or until nothing else is moving.
 */
function sliceLength(queue: readonly NodeHealth[], flight: Flight, moves: (node: NodeHealth) => boolean): number {
  let [taken, moving, controlPlane] = [0, 0, Number(flight.controlPlaneMoving)];
  for (const [index, next] of queue.entries()) {
    if (moves(next)) {
      moving++;
      if (isControlPlane(next.node)) controlPlane++;
    }
    if (queue[index + 1]?.bucket === next.bucket) continue;
    if (moving > flight.room || controlPlane > 1) return taken === 0 && flight.idle ? index + 1 : taken;
    taken = index + 1;
  }
  return taken;
}

/**
 * The next cutoff on the way up to `goal`. With buckets [10, 20, 30, 40] still to go and room for two, it is 21;
 * with room for four it is the goal itself.
 */
export function sliceUp(nodes: readonly NodeHealth[], cutoff: number, goal: number, flight: Flight): number {
  const queue = nodes.filter(({ bucket }) => selects(goal, bucket) && !selects(cutoff, bucket));
  const taken = sliceLength(queue, flight, () => true);
  if (taken === queue.length) return goal;
  const last = queue[taken - 1];
  return last ? cutoffSelecting(last.bucket) : cutoff;
}

/** The next cutoff on the way down. Nodes that will not move, as they are off the candidate already, take no room. */
export function sliceDown(
  nodes: readonly NodeHealth[],
  cutoff: number,
  goal: number,
  flight: Flight,
  moves: (node: NodeHealth) => boolean,
): number {
  const queue = nodes.filter(({ bucket }) => selects(cutoff, bucket) && !selects(goal, bucket)).reverse();
  const taken = sliceLength(queue, flight, moves);
  if (taken === queue.length) return goal;
  const last = queue[taken - 1];
  return last ? cutoffReleasing(last.bucket) : cutoff;
}

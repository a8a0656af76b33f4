// Slices: how far the percentage may move now without having too many nodes unsettled at once.
import { isControlPlane } from "../fleet/node.js";
import type { Standing } from "../health/survey.js";

export interface Flight {
  /** How many more nodes may be set moving. */
  readonly room: number;
  readonly controlPlaneMoving: boolean;
  /** Nothing at all is moving. */
  readonly idle: boolean;
}

/**
 * How many of `queue`, from its front, the next slice takes. Nodes that share a bucket cannot be parted: they wait
 * until there is room for all of them, or until nothing else is moving.
 */
function sliceLength(queue: readonly Standing[], flight: Flight, moves: (node: Standing) => boolean): number {
  let [taken, moving, controlPlane] = [0, 0, Number(flight.controlPlaneMoving)];
  for (const [index, standing] of queue.entries()) {
    if (moves(standing)) {
      moving++;
      if (isControlPlane(standing.node)) controlPlane++;
    }
    if (queue[index + 1]?.bucket === standing.bucket) continue;
    if (moving > flight.room || controlPlane > 1) return taken === 0 && flight.idle ? index + 1 : taken;
    taken = index + 1;
  }
  return taken;
}

/**
 * The next cutoff on the way up to `goal`. With buckets [10, 20, 30, 40] still to go and room for two, it is 21;
 * with room for four it is the goal itself.
 */
export function sliceUp(standings: readonly Standing[], cutoff: number, goal: number, flight: Flight): number {
  const queue = standings.filter(({ bucket }) => bucket >= cutoff && bucket < goal);
  const taken = sliceLength(queue, flight, () => true);
  return taken === queue.length ? goal : (queue[taken - 1]?.bucket ?? cutoff - 1) + 1;
}

/** The next cutoff on the way down. Nodes that will not move, as they are off the candidate already, take no room. */
export function sliceDown(
  standings: readonly Standing[],
  cutoff: number,
  goal: number,
  flight: Flight,
  moves: (node: Standing) => boolean,
): number {
  const queue = standings.filter(({ bucket }) => bucket >= goal && bucket < cutoff).reverse();
  const taken = sliceLength(queue, flight, moves);
  return taken === queue.length ? goal : (queue[taken - 1]?.bucket ?? cutoff);
}

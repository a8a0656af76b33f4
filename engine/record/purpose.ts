// What an attempt is for, and all that follows from that. Leaving hashroll has no row: it is a rollout of no files.
import type { RolloutRecord } from "./record.js";

export interface Purpose {
  readonly name: "rollout" | "revert" | "move";
  /** The gates that judge it, by their names in driver/admit.ts. */
  readonly gates: readonly string[];
  /** A way out waits one deadline for a node and then goes on without it. It has no bake. Others stop at a deadline. */
  readonly isWayOut: boolean;
  readonly stopsForFreeze: boolean;
  /** Whether it refuses to begin while no agent reports. */
  readonly needsAgents: boolean;
  readonly onFailure: "roll-back" | "pause";
}

const STAGE_GATES = ["reports", "nodes", "fit", "workload", "asked", "required", "test-pod"];

const PURPOSES = {
  /** A candidate goes through the stages. */
  rollout: {
    gates: [...STAGE_GATES, "joiners", "outsiders", "window"],
    isWayOut: false,
    stopsForFreeze: true,
    needsAgents: true,
    onFailure: "roll-back",
  },
  /** The candidate is an earlier old side. The side that it leaves is bad, so nothing may send nodes back to that. */
  revert: { gates: ["revert"], isWayOut: true, stopsForFreeze: false, needsAgents: false, onFailure: "pause" },
  /** One node joins a group, whose files are its candidate. See driver/move.ts. */
  move: { gates: STAGE_GATES, isWayOut: false, stopsForFreeze: false, needsAgents: false, onFailure: "roll-back" },
} as const satisfies Record<Purpose["name"], Omit<Purpose, "name">>;

export function purposeOf({ meta }: RolloutRecord): Purpose {
  const name = meta.new?.reverts !== undefined ? "revert" : meta.new?.isMove ? "move" : "rollout";
  return { name, ...PURPOSES[name] };
}

/** Whether a revert has begun and has been neither finished nor rolled back. */
export function isReverting(record: RolloutRecord): boolean {
  return purposeOf(record).name === "revert" && record.state.name === "progressing";
}

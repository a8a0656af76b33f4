// Why a node changes its files. That decides what the change waits for, and what its failure means. Pure.
import { needsRescue } from "./fallback.js";
import { isBad, type NodeSide, type State } from "./state.js";

interface Rules {
  /**
   * Whether it waits for the before hook, and for a driver's drain if the change needs one.
   * With `until-timeout` it goes on if the hook fails, if no drain comes in time, or if it cannot drain or reboot.
   */
  readonly waits: "always" | "until-timeout" | "never";
  /** A node that is still drained from the last change is not drained again. */
  readonly reusesDrain: boolean;
  /** The probe may fail for this many `--probe-timeout`s after the reload. */
  readonly probeTimeouts: number;
  /** Where the node ends up if the service does not work on the new files. */
  readonly onFailure: "falls-back" | "stays";
}

export const CAUSES = {
  /** To a candidate, or to an old side that was promoted while the node was away. */
  advance: { waits: "always", reusesDrain: false, probeTimeouts: 1, onFailure: "falls-back" },
  /** To its first side in this record. It is a new node, or was assigned to this group. */
  join: { waits: "always", reusesDrain: false, probeTimeouts: 1, onFailure: "falls-back" },
  /** To the side that it runs already, after a local edit. */
  repair: { waits: "always", reusesDrain: false, probeTimeouts: 1, onFailure: "falls-back" },
  /** From a candidate to the old side. */
  rollback: { waits: "until-timeout", reusesDrain: true, probeTimeouts: 1, onFailure: "falls-back" },
  /** From a revision that is marked bad to one that passed its stages. The service may need time to recover. */
  revert: { waits: "until-timeout", reusesDrain: false, probeTimeouts: 4, onFailure: "stays" },
  /** From a side that has failed here, or from half changed files. A drain may need the API server, so none is made. */
  rescue: { waits: "never", reusesDrain: false, probeTimeouts: 1, onFailure: "falls-back" },
} as const satisfies Record<string, Rules>;

export type Cause = keyof typeof CAUSES;

/** `isResumed`: the open journal is for these very files. */
export function causeOf(state: State, next: NodeSide, isResumed: boolean): Cause {
  const { pending, running, seen, good } = state;
  if (needsRescue(state) || isResumed || (pending && next.side === "old")) return "rescue";
  if (running?.key === next.key && !pending) return "repair";
  if (!running || running.revision === seen?.joinedWith) return "join";

  const hasPassedStages = next.side === "old" || next.key === seen?.revertAttempt;
  const leavesBadFiles = isBad(state, running.revision) || isBad(state, good);
  if (leavesBadFiles && hasPassedStages && !isBad(state, next.revision)) return "revert";
  return running.side === "new" && next.side === "old" ? "rollback" : "advance";
}

import type { AgentKind, Rig } from "./rig.js";

/** A row of the table. */
export interface Result {
  readonly nodesReached: number;
  readonly podsLost: number;
  /** From the write that admitted the first node, or after a power cut from power on. Undefined if there was none. */
  readonly rollbackMs: number | undefined;
  readonly verdict: string;
  /** The expectations that it did not meet. */
  readonly failures: readonly string[];
}

export interface Scenario {
  /** For the command line. */
  readonly name: string;
  /** The drop-in's settings, in YAML. */
  readonly settings: string;
  /** What else happens, in words for the table. */
  readonly meanwhile?: string | undefined;
  /** With "none", hashroll is not installed yet. */
  readonly agents: AgentKind | "none";
  /** If there are agents, the cluster is healthy when this is called. */
  run(rig: Rig): Promise<Result>;
}

/** The keys whose value is false. */
export function unmet(expectations: Record<string, boolean>): string[] {
  return Object.keys(expectations).filter((expectation) => !expectations[expectation]);
}

// What the server tells the page. Each message of the stream holds the parts that have changed since the last.
import type { FileDiff, Listed, NodeState, RolloutEvent, Status } from "../../engine/index.js";

/** Something that is read apart from the status, and can fail apart from it. */
export interface Fetched<T> {
  readonly items: readonly T[];
  readonly problem: string | null;
}

/** A fleet in bucket order. It has no buckets: the page computes them. */
export interface Members {
  /** Exact, because they are hashed. All other text on the board has been made inert. */
  readonly names: readonly string[];
  readonly zones: readonly string[];
  /** For each name, an index into `zones`. */
  readonly zoneOf: readonly number[];
}

export interface Condition {
  /** "reverted" is a node that was seen to fail this attempt, and is well again on the old side. */
  readonly state: NodeState | "reverted";
  readonly message: string;
}

/** Most nodes share a condition, so each is sent once. */
export interface Conditions {
  readonly distinct: readonly Condition[];
  /** For each member, an index into `distinct`. */
  readonly of: readonly number[];
}

export interface DiffView extends Omit<FileDiff, "patch"> {
  readonly lines: readonly string[];
  readonly linesLeftOut: number;
}

export interface Board {
  readonly location: string;
  readonly records: Fetched<Listed>;
  /** The record that the rest is about, as namespace/name. */
  readonly shown: string;
  /** The flags that make a command reach it, quoted for a shell. */
  readonly flags: string;
  /** Why the status may be out of date or, if there is none, why not. */
  readonly trouble: string | null;
  readonly status: Status;
  readonly members: Members | null;
  readonly conditions: Conditions | null;
  readonly diff: Fetched<DiffView>;
  /** Oldest first. */
  readonly events: Fetched<RolloutEvent>;
}

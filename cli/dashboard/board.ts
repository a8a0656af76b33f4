// What the server tells the page. The board comes in parts, and a part is sent only when it has changed.
import type { FileDiff, Inventory, Listed, NodeState, RolloutEvent, Status, Written } from "../../engine/index.js";

/** Something that is read apart from the status, and can fail apart from it. */
export interface Fetched<T> {
  readonly items: readonly T[];
  readonly problem: string | null;
}

/** A record in the list. */
export type Entry = Listed & {
  /** What the page's address names it by. */
  readonly key: string;
  readonly location: string;
  /** Null until its nodes have been heard, and for a record that is not watched. */
  readonly health: {
    readonly actual: Status["actual"];
    /** How many nodes this attempt has failed on. */
    readonly failures: number;
    /** It is under way, and nothing is driving it. */
    readonly lacksDriver: boolean;
    readonly stale: boolean;
  } | null;
};

/** A fleet in the order that the candidate reaches it, so the new side is its first `status.nodes.new`. */
export interface Members {
  /** Exact. All other text on the board has been made inert. */
  readonly names: readonly string[];
  readonly zones: readonly string[];
  /** For each name, an index into `zones`. */
  readonly zoneOf: readonly number[];
  /** For each name, the least percentage that selects it. */
  readonly selectedAt: readonly number[];
}

export interface Condition {
  readonly state: NodeState;
  readonly message: string;
  /** How the candidate failed on a node that is meant to be on the old side now. */
  readonly failure?: string | undefined;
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
  readonly records: Fetched<Entry>;
  /** The record that the rest is about, by its key. */
  readonly shown: string;
  /** No record was asked for, and there is no obvious one, so the page shows the list. */
  readonly listOnly: boolean;
  /** The flags that make a command reach it, quoted for a shell. */
  readonly flags: string;
  /** Why the status may be out of date or, if there is none, why not. */
  readonly trouble: string | null;
  /** Why the fleet is still that of an earlier version of the `--fleet` file. */
  readonly fleetProblem: string | null;
  readonly status: Status;
  readonly members: Members | null;
  readonly conditions: Conditions | null;
  readonly diff: Fetched<DiffView>;
  /** Oldest first. */
  readonly events: Fetched<RolloutEvent>;
}

/** The answer to a page that says which parts it has, by their digests. */
export interface Changes {
  /** Of every part that the board has now. */
  readonly digests: Readonly<Partial<Record<keyof Board, string>>>;
  readonly changed: Partial<Board>;
}

/** A change of the percentage that the page might offer. */
export interface Move {
  readonly verb: "advance" | "rollback";
  readonly to: number;
  /** The candidate's short revision. */
  readonly expect: string;
}

/** The answer to a page that asks what nodes run. */
export interface InventoryView {
  readonly inventory: Inventory | null;
  readonly problem: string | null;
}

/** What a dry run of that move said. */
export type DryRun =
  { readonly refusal: string } | ({ readonly refusal: null } & Pick<Written, "warnings" | "skipped">);

import { featuresOf, LAYOUT, NESTED_PATHS } from "./features.js";
import { NO_FILES, revisionOf, shortRevision, type Files } from "./files.js";
import { PINS, type Pins } from "./pins.js";

/** Where a ConfigMap lives. */
export interface Ref {
  readonly namespace: string;
  readonly name: string;
}

export type SideName = "old" | "new";

export interface Reason {
  readonly code: string;
  readonly message: string;
}

/** What seals a side. With `ref`, its files are in that ConfigMap and not in the record. */
export interface Seal {
  readonly revision: string;
  readonly ref?: string | undefined;
  /** For a side that `revert` brought back: the short revision that it replaces. A promotion keeps this. */
  readonly reverts?: string | undefined;
  /** It is the candidate of one node's move into a group. This is never stored. */
  readonly isMove?: boolean | undefined;
  /** The features that its files need, which cannot be seen from a record that holds them by reference. */
  readonly uses?: readonly string[] | undefined;
}

export interface OldSeal extends Seal {
  /** Earlier old sides, latest first. */
  readonly ancestors: readonly string[];
  /** Counts promotions. After an undo, ancestors alone cannot tell a restored backup from a descendant. */
  readonly generation?: number | undefined;
  /** The attempt that promoted it, so that a node which failed that attempt does not take it now. */
  readonly attempt?: string | undefined;
  /** The record does not have this revision's files, and says so on purpose. Nodes go back to their own copy. */
  readonly lost?: boolean | undefined;
}

/** The percentage on its way from one cutoff to another, in slices. Times are by the store's clock. */
export interface Slices {
  /** Nodes between this and the present cutoff may still be changing. */
  readonly from: number;
  readonly goal: number;
  /** The time of the last slice or resume. The deadline counts from here, or from the end of the bake. */
  readonly moved: string;
}

/** How far the present stage has come. */
export interface Progress extends Slices {
  /** Index of the last stage entered; -1 below the first. */
  readonly stage: number;
  readonly entered: string;
  readonly baking?: string | undefined;
  /** When a driver last asked the nodes on the candidate for a report. Each answers at a random time within `spreadMs`. */
  readonly asked?: { readonly at: string; readonly spreadMs: number } | undefined;
  /** Nodes on the candidate whose kubelet is down. Their agents report often, which shows whether the machine is up. */
  readonly watched?: readonly string[] | undefined;
  readonly resumed?: string | undefined;
  /** A person has approved entering the next stage. */
  readonly approved?: boolean | undefined;
  /** How often the goal was raised because none of this stage's nodes was left to test the candidate. */
  readonly extraCanaries?: number | undefined;
  /** How many of those times the last canary had been deleted with no word. */
  readonly lostCanaries?: number | undefined;
}

export type State =
  | { readonly name: "stable" }
  /** It has no progress before its first stage, or after its percentage was lowered or set by hand. */
  | { readonly name: "progressing"; readonly progress?: Progress | undefined }
  | { readonly name: "rolling-back"; readonly retreat: Slices; readonly reason: Reason }
  /** The candidate stays in the record, on no node. */
  | { readonly name: "rolled-back"; readonly reason: Reason };

/** Who froze a record, when and why. */
export interface Freeze {
  readonly by: string;
  readonly at: string;
  readonly message?: string | undefined;
}

/** Nothing rises while any of these stands. Lifting one leaves the others. */
export interface Holds {
  /** Someone set `percent` by hand. `resume` lifts it. */
  readonly patch?: Reason | undefined;
  /** A driver stopped for a gate or a deadline. `resume` lifts it. */
  readonly gate?: Reason | undefined;
  /** `resume` lifts it, unless that `resume` is lifting a person's pause. */
  readonly approval?: Reason | undefined;
  /** `pause`, or a rollback that stopped above 0%. `resume` lifts it. */
  readonly person?: Reason | undefined;
  /** Earlier clusters have yet to promote the candidate. `run --contexts` lifts it. */
  readonly wave?: Reason | undefined;
  /** It outlasts every candidate, and keeps new ones from starting. `unfreeze` lifts it. */
  readonly freeze?: Freeze | undefined;
}

/** What an event may say beyond who did what. Each is left out where there is nothing to say. */
export interface EventDetails {
  /** The person's `--message`, then the reason for a pause or a rollback. */
  readonly message?: string | undefined;
  /** A person overrode the checks, with `--force` or `revert --now`. */
  readonly forced?: boolean | undefined;
  /** The gates whose verdicts `--force` overrode. */
  readonly overrode?: readonly string[] | undefined;
  /** What the step went without: stages, approval, bake, gates, window, pause or pods. */
  readonly skipped?: readonly string[] | undefined;
  /** For a pause or a rollback by a driver: the first nodes that the candidate had failed on. */
  readonly failed?: readonly string[] | undefined;
  /** For a rollback: the id of its attempt, under which the history keeps each node's error. */
  readonly attempt?: string | undefined;
  /** For a rollback that took the candidate off nodes for its own sake: what decided which nodes it reached first. */
  readonly salt?: number | undefined;
  readonly first?: readonly string[] | undefined;
  /** For a revert: the short revision that it marks bad. */
  readonly reverts?: string | undefined;
  /** For a skip, or a new try of single nodes: which nodes. */
  readonly nodes?: readonly string[] | undefined;
}

export interface RolloutEvent extends EventDetails {
  readonly seq: number;
  readonly at: string;
  /** On a cluster, the user that the API server saw. */
  readonly by: string;
  readonly action: string;
  readonly percent: number;
  readonly revision?: string | undefined;
}

/**
 * What is remembered against a revision that has left the record. Git does not start one that has either mark.
 * A "bad" one was promoted and then reverted, and only a person who names it starts it again.
 */
export type Mark = "rolled-back" | "bad";

/** The bookkeeping of `rollout.json`. Transitions spread it, so fields that a later release added survive a write. */
export interface Meta {
  readonly format: 1;
  readonly salt: number;
  /** Fixed while the candidate is above 0%, and gone with it. */
  readonly pins?: Pins | undefined;
  /** So many names at the end of `pins.first` were not asked for. Undefined where none may be added. */
  readonly canaries?: number | undefined;
  readonly requires: readonly string[];
  readonly old: OldSeal;
  readonly new?: Seal | undefined;
  readonly attempt: number;
  readonly started?: string | undefined;
  /** This attempt has been rolled back to 0% at some time. A copy of the record without it is from before that. */
  readonly closed?: boolean | undefined;
  readonly selector?: string | undefined;
  readonly group?: boolean | undefined;
  readonly auto?: boolean | undefined;
  /** The strategy each new candidate begins with, and this attempt's own. Only drivers read them. */
  readonly standing?: unknown;
  readonly strategy?: unknown;
  /** The revision of the desired ConfigMap that the controller last acted on. */
  readonly source?: string | undefined;
  /** By short revision, oldest first. */
  readonly marks: ReadonlyMap<string, Mark>;
  /** Nodes that neither pass nor fail the attempt that has this number and short revision. */
  readonly skip?:
    { readonly attempt: number; readonly revision: string; readonly nodes: readonly string[] } | undefined;
  /** Nodes that are to forget a failure, each once, and when they were told to. */
  readonly retries?: readonly { readonly node: string; readonly at: string }[] | undefined;
  readonly events: readonly RolloutEvent[];
}

export interface RolloutRecord {
  readonly cutoff: number;
  /** False for a hand-written record, whose `meta` is derived and not stored. */
  readonly sealed: boolean;
  /** The files held in the record itself. */
  readonly files: { readonly old: Files; readonly new: Files };
  readonly meta: Meta;
  readonly state: State;
  readonly holds: Holds;
}

export const BY_REFERENCE = "by-reference";
export const RETIRED = "retired";
export const DRAIN = "drain";
/** Features that are in use or not according to the rest of the record. */
const DERIVED_FEATURES = [BY_REFERENCE, PINS, NESTED_PATHS, LAYOUT, DRAIN];
/** All that a record may name in `requires` and still be read by this release. */
export const KNOWN_FEATURES = [...DERIVED_FEATURES, RETIRED];

/** The record's `requires`: a feature is named only while it is used, so that older agents follow whenever they can. */
export function requiredFeatures({ requires, old, new: candidate, pins }: Meta): string[] {
  const features = requires.filter((feature) => !DERIVED_FEATURES.includes(feature));
  if ((old.ref ?? candidate?.ref) !== undefined) features.push(BY_REFERENCE);
  if (pins) features.push(PINS);
  return [...new Set([...features, ...(old.uses ?? []), ...(candidate?.uses ?? [])])];
}

export function sealOf(files: Files): Seal {
  const uses = featuresOf(files);
  return { revision: revisionOf(files), ...(uses && { uses }) };
}

export function handWritten(cutoff: number, files: RolloutRecord["files"]): RolloutRecord {
  const old = { ...sealOf(files.old), ancestors: [] };
  const candidate = files.new.size > 0 ? sealOf(files.new) : undefined;
  const meta = { format: 1, salt: 0, requires: [], old, new: candidate, attempt: 0, events: [] } as const;
  const state = { name: candidate ? "progressing" : "stable" } as const;
  return { cutoff, sealed: false, files, meta: { ...meta, marks: new Map() }, state, holds: {} };
}

export function emptyRecord(): RolloutRecord {
  return handWritten(0, { old: NO_FILES, new: NO_FILES });
}

export function formatRef(ref: Ref): string {
  return `${ref.namespace}/${ref.name}`;
}

const attemptIds = new WeakMap<Meta, string>();

/** Names one attempt for good: a re-created record counts from 1 again, but not at the same instant. */
export function attemptId({ meta }: RolloutRecord): string | undefined {
  if (!meta.new) return undefined;
  if (!attemptIds.has(meta)) {
    const startedMs = Date.parse(meta.started ?? "") || 0;
    attemptIds.set(meta, `${meta.attempt}-${shortRevision(meta.new.revision)}-${startedMs.toString(36)}`);
  }
  return attemptIds.get(meta);
}

export function isMarkedBad({ meta }: RolloutRecord, revision: string): boolean {
  return meta.marks.get(shortRevision(revision)) === "bad";
}

/** What `revert` and `undo` go back to: the latest earlier old side that is not marked bad. */
export function revisionBefore(record: RolloutRecord): string | undefined {
  const { revision, ancestors } = record.meta.old;
  return ancestors.find((each) => each !== revision && !isMarkedBad(record, each));
}

/** The cutoff that sorts nodes: with no candidate, everyone is on the old side whatever `percent` says. */
export function liveCutoff(record: RolloutRecord): number {
  return record.meta.new ? record.cutoff : 0;
}

/** Agents and drivers check seals at every look, and a side can be a megabyte. */
const revisions = new WeakMap<Files, string>();

export function sealIsBroken(record: RolloutRecord, side: SideName): boolean {
  const [seal, files] = [record.meta[side], record.files[side]];
  if (!seal) return false;
  if (seal.ref !== undefined) return files.size > 0;
  if (!revisions.has(files)) revisions.set(files, revisionOf(files));
  return revisions.get(files) !== seal.revision;
}

export function oldSideIsLost(record: RolloutRecord): boolean {
  return record.meta.old.lost === true && sealIsBroken(record, "old");
}

/** The sides whose broken seal stops a rollout. One over a lost old side goes on: its promotion is what mends it. */
export function brokenSides(record: RolloutRecord): SideName[] {
  const sides: SideName[] = record.meta.old.lost ? ["new"] : ["old", "new"];
  return sides.filter((side) => sealIsBroken(record, side));
}

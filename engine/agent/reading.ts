// What a node makes of the record as it was last seen: a choice, and the files that the choice needs. Pure.
import type { NodeFiles } from "../layout/node-files.js";
import { LAYOUT_FILE } from "../record/features.js";
import type { Files } from "../record/files.js";
import { formatRef, oldSideIsLost, sealIsBroken, type Reason, type Seal, type SideName } from "../record/record.js";
import { choose, holdFor, remember, namedSide, type Choice, type Take } from "./choice.js";
import { failureOf, forgiven, LAST_GOOD } from "./fallback.js";
import type { Snapshot } from "./source.js";
import { cachedFiles, isCached, trimmed, withCached, type NodeSide, type State } from "./state.js";

/** All that has come from the source. It is a new object whenever any of it changes. */
export interface RecordView {
  readonly snapshot?: Snapshot | undefined;
  /** Why the snapshot may be out of date. */
  readonly error?: string | undefined;
  /** Sides that are held by reference or have a layout, by their keys: this node's files, or why they could not be had. */
  readonly fetched?: ReadonlyMap<string, NodeFiles | Reason> | undefined;
}

/** A side whose files for this node have yet to be fetched or rendered. */
export interface MissingSide {
  readonly key: string;
  readonly seal: Seal;
  /** Its files, if the record holds them. */
  readonly inline: Files | undefined;
}

/** Why a node can make no files of a side that it has read. Trying again helps only once the node is changed. */
export const UNFIT_CODES = ["no-root", "template-failed", "bad-layout"];

/** A side to take, with the files of the old side and, if the node has a use for them, the candidate. */
export interface Offer {
  readonly choice: Take;
  /** Undefined if the record has lost its old side and the node has no copy, or if it does not fit this node. */
  readonly old: NodeFiles | undefined;
  readonly candidate?: NodeFiles | undefined;
}

export interface Reading {
  readonly choice: Choice;
  /** Whether the choice is known to be up to date. */
  readonly isCurrent: boolean;
  readonly offer?: Offer | undefined;
  readonly missing?: MissingSide | undefined;
  /** What it was worked out from. It stands until one of them changes. */
  readonly from?: { readonly view: RecordView; readonly state: State } | undefined;
}

function inlineFiles({ record }: Take, side: SideName): Files | undefined {
  const isInline = record.meta[side]?.ref === undefined && !sealIsBroken(record, side);
  return isInline ? record.files[side] : undefined;
}

/** A candidate passes the stages, so it is rendered again with the node's labels as they are. A revert does not. */
function mustRenderAgain(state: State, { record }: Take, side: NodeSide): boolean {
  const hasBegun = [state.pending?.key, state.running?.key].includes(side.key);
  const isStaged = side.side === "new" && record.meta.new?.reverts === undefined;
  return isStaged && !hasBegun && cachedFiles(state, side).layout !== undefined;
}

/** From the record, the cache, or what was fetched. */
function filesOf(state: State, view: RecordView, choice: Take, name: SideName): NodeFiles | undefined {
  const inline = inlineFiles(choice, name);
  if (inline && !inline.has(LAYOUT_FILE)) return inline;
  const side = namedSide(choice.record, name);
  if (isCached(state, side) && !mustRenderAgain(state, choice, side)) return cachedFiles(state, side);
  const answer = view.fetched?.get(side.key);
  return answer && "code" in answer ? undefined : answer;
}

function problemWith(view: RecordView, { record }: Take, side: SideName): Reason | undefined {
  const answer = view.fetched?.get(namedSide(record, side).key);
  return answer && "code" in answer ? answer : undefined;
}

function withoutFiles(state: State, view: RecordView, choice: Take, side: SideName, last: Reading): Reading {
  const seal = choice.record.meta[side] ?? choice.record.meta.old;
  const missing = { key: namedSide(choice.record, side).key, seal, inline: inlineFiles(choice, side) };
  const problem = problemWith(view, choice, side);
  // Until the first fetch is answered, the node goes on as it was.
  if (!problem) return { choice: last.choice, isCurrent: false, missing };
  const isElsewhere = (state.pending ?? state.running)?.key !== namedSide(choice.record, choice.side).key;
  return { choice: holdFor(problem.code, problem.message, isElsewhere), isCurrent: false, missing };
}

export function read(state: State, view: RecordView, node: string, last: Reading, isJoining: boolean): Reading {
  if (!view.snapshot)
    return { choice: holdFor("unreachable", view.error ?? "The record has not been read yet."), isCurrent: false };
  const isCurrent = view.error === undefined;
  const choice = choose(state, view.snapshot, node);
  if (choice.kind === "hold") return { choice, isCurrent };

  const old = filesOf(state, view, choice, "old");
  // A candidate may be the very repair of an old side that does not fit this node.
  const isRepairable = choice.side === "new" && UNFIT_CODES.includes(problemWith(view, choice, "old")?.code ?? "");
  if (!old && !oldSideIsLost(choice.record) && !isRepairable) return withoutFiles(state, view, choice, "old", last);
  // A node that has lost its state needs the candidate's files to tell whether it was on it.
  const needsCandidate = choice.record.meta.new && (choice.side === "new" || isJoining);
  if (!needsCandidate) return { choice, isCurrent, offer: { choice, old } };
  const candidate = filesOf(state, view, choice, "new");
  const mayYetCome = !sealIsBroken(choice.record, "new") && !problemWith(view, choice, "new");
  if (!candidate && (choice.side === "new" || mayYetCome)) return withoutFiles(state, view, choice, "new", last);
  return { choice, isCurrent, offer: { choice, old, candidate } };
}

/** All that is on the node counts as its own, and it trusts no old side until it has run one as a candidate. */
function withNoOldSide(state: State, { ref }: Take): State {
  const seen = { revision: state.good, key: LAST_GOOD, generation: 0, sealed: true, untrusted: true };
  return { ...state, record: formatRef(ref), seen };
}

/** Once the candidate that the node runs is promoted, its files replace any earlier rendering of that revision. */
function withPromotedFiles(state: State, { record }: Take): State {
  const { sides, running, pending } = state;
  const copy = sides.find(({ attempt }) => attempt !== undefined && attempt === record.meta.old.attempt);
  if (!copy || pending || failureOf(state, running)) return state;
  const others = sides.filter(({ revision }) => revision !== copy.revision);
  return { ...state, sides: [...others, { ...copy, attempt: undefined }] };
}

/** Remembers the record and caches its old side. Returns the same object if none of that is news. */
export function accept(known: State, { choice, old }: Offer): State {
  const state = withPromotedFiles(forgiven(known, choice), choice);
  if (!old) return state.seen ? state : withNoOldSide(state, choice);
  const next = withCached(remember(state, choice), choice.record.meta.old, old);
  const facts = ({ record, seen, closed, good }: State) => JSON.stringify([record, seen, closed, good]);
  return facts(next) === facts(state) ? state : trimmed(next);
}

export function filesToApply(state: State, { offer }: Reading, side: NodeSide): NodeFiles {
  return (side.side === "new" ? offer?.candidate : undefined) ?? cachedFiles(state, side);
}

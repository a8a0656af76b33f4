// What a node makes of a record: take a side, or hold. Pure.
import { LIMITS } from "../base/limits.js";
import { placeInOrder, sideOf } from "../fleet/placement.js";
import { decodeRecord } from "../record/codec.js";
import { shortRevision } from "../record/files.js";
import {
  attemptId,
  formatRef,
  isMarkedBad,
  oldSideIsLost,
  sealIsBroken,
  type Reason,
  type Ref,
  type RolloutRecord,
  type SideName,
} from "../record/record.js";
import type { Snapshot } from "./source.js";
import { isCached, type NodeSide, type State } from "./state.js";

export interface Take {
  readonly kind: "take";
  readonly ref: Ref;
  readonly record: RolloutRecord;
  readonly node: string;
  readonly side: SideName;
}

export interface Hold {
  readonly kind: "hold";
  readonly reason: Reason;
  /** If the node is on a candidate, it goes back to its cached old side even while it holds. */
  readonly leaveCandidate: boolean;
}

export type Choice = Take | Hold;

const REMEMBERED_ATTEMPTS = 32;
const REJOIN = "It rejoins when a candidate selects it. To stage the old side as one: rollout start --reapply PATH";
const REWOUND =
  "This node saw this attempt end, so the record is a restored copy. Begin another: rollout rollback, then rollout retry.";
const LOST = "The record has lost its old side. This node keeps its files until the candidate selects it.";

export function holdFor(code: string, message: string, leaveCandidate = false): Hold {
  return { kind: "hold", reason: { code, message }, leaveCandidate };
}

export function namedSide(record: RolloutRecord, side: SideName): NodeSide {
  const { old, new: candidate } = record.meta;
  if (side === "new" && candidate) return { side, revision: candidate.revision, key: attemptId(record) ?? "" };
  // A promoted side keeps its attempt's key, so a node that failed it as a candidate does not try it again now.
  return { side: "old", revision: old.revision, key: old.attempt ?? `old-${shortRevision(old.revision)}` };
}

const generationOf = ({ meta }: RolloutRecord) => meta.old.generation ?? meta.old.ancestors.length;

/** Whether the record's old side passed stages, as far as this node can tell from what it saw and ran before. */
function trustsOldSide(state: State, ref: Ref, record: RolloutRecord): boolean {
  const { seen } = state;
  const { revision, ancestors, generation } = record.meta.old;
  // Pointing a node at another record is an operator's own act, so nothing seen of the last one counts against it.
  if (!seen || state.record !== formatRef(ref)) return true;
  if (state.running?.side === "old" && state.running.revision === revision) return true;
  if (revision === seen.revision) return !seen.untrusted || generationOf(record) > seen.generation;
  if (!record.sealed || revision === (state.pending ?? state.running)?.revision) return true;
  return ancestors.includes(seen.revision) && (generation ?? Infinity) > seen.generation;
}

export function choose(state: State, snapshot: Snapshot, node: string): Choice {
  if (!snapshot.ref) return holdFor(snapshot.problem.code, snapshot.problem.message);
  const { ref, contents } = snapshot;
  if (!contents) return holdFor("no-record", `There is no record ${formatRef(ref)}.`);
  const decoded = decodeRecord(contents);
  if (!decoded.record) {
    const { code, message, cutoff } = decoded.unusable;
    return holdFor(code, `Cannot use ${formatRef(ref)}. ${message}`, cutoff === 0);
  }

  const { record } = decoded;
  const side = sideOf(record, node);
  const doubt = doubtHistory(state, ref, record, side) ?? doubtSeals(state, record, side);
  return doubt ?? { kind: "take", ref, record, node, side };
}

/** A hold, if the record does not follow from what this node saw of it before. */
function doubtHistory(state: State, ref: Ref, record: RolloutRecord, side: SideName): Hold | undefined {
  const { seen } = state;
  if (!seen || state.record !== formatRef(ref)) return undefined;
  const { old, new: candidate, closed } = record.meta;
  const current = state.pending ?? state.running;
  const attempt = attemptId(record) ?? "";

  if (seen.sealed && !record.sealed)
    return holdFor("seal-vanished", `The record has lost its rollout.json. ${REJOIN}`, record.cutoff === 0);
  if (side === "new") {
    const hasEnded = state.closed.includes(attempt) && !closed && current?.revision !== candidate?.revision;
    return hasEnded ? holdFor("rewound", REWOUND) : undefined;
  }
  if (trustsOldSide(state, ref, record)) return undefined;

  const [now, last] = [shortRevision(old.revision), shortRevision(seen.revision)];
  if (now === last)
    return holdFor(
      "lineage",
      `The old side ${now} passed no stage, so this node keeps what it ran before. ${REJOIN}`,
      true,
    );
  const lineage = `The old side ${now} does not descend from ${last}, which this node saw last`;
  const isRolledBack = record.cutoff === 0 || current?.key === attempt;
  return holdFor("lineage", `${lineage}: the record was edited, re-created or restored. ${REJOIN}`, isRolledBack);
}

/** A hold, if a side that the node needs was edited in place. */
function doubtSeals(state: State, record: RolloutRecord, side: SideName): Hold | undefined {
  const current = state.pending ?? state.running;
  const isSelected = side === "new";
  const holdOver = (broken: SideName) => {
    const message = `The ${broken} side does not match its revision: it was edited in place.`;
    return holdFor("seal-broken", message, !isSelected || current?.key !== attemptId(record));
  };
  if (isSelected && sealIsBroken(record, "new")) return holdOver("new");
  if (!sealIsBroken(record, "old")) return undefined;

  // A candidate is never taken without a way back. A copy of the old side that was cached before the edit will do, and
  // where the record says that its old side is lost, so will whatever the node runs now.
  const hasCopy = isCached(state, record.meta.old);
  if (isSelected) return hasCopy || oldSideIsLost(record) ? undefined : holdOver("old");
  if (hasCopy && current?.side === "new") return undefined;
  return oldSideIsLost(record) ? holdFor("seal-broken", LOST, true) : holdOver("old");
}

/** The newest config that ran well here and is known to have been promoted. */
function newestGood(state: State, { meta }: RolloutRecord, isTrusted: boolean): string {
  const { running, seen, good } = state;
  // While the journal is open, the way back stays the one whose spare copies were kept.
  if (!running || state.pending || state.failures.some(({ key }) => key === running.key)) return good;
  // With no old side to go back to, the way back is what the node runs now, even if it was never seen to be well.
  if (!isTrusted) return running.side === "old" ? running.revision : good;
  if (!running.proven || !seen) return good;
  // A node that was away can have missed several promotions: those of every old side since the one that it saw last.
  const oldSides = [meta.old.revision, ...meta.old.ancestors];
  const promotedSince = oldSides.slice(0, Math.max(0, oldSides.indexOf(seen.revision)));
  return promotedSince.includes(running.revision) ? running.revision : good;
}

/** What `causeOf` and the way back need to know of the record, even when it cannot be read. */
function factsForGoingBack(state: State, { ref, record, node }: Take, good: string) {
  const { running, sides } = state;
  const { old, new: candidate } = record.meta;
  const isSameRecord = state.record === formatRef(ref);
  const joinedWith = isSameRecord ? state.seen?.joinedWith : running?.revision;
  const isRevert = candidate?.reverts !== undefined;
  const wasRendered = (revision: string) =>
    sides.some((each) => each.revision === revision && each.layout && each.attempt === undefined);
  return {
    revertAttempt: isRevert ? attemptId(record) : undefined,
    bad: [old.revision, good, running?.revision ?? good].filter((revision) => isMarkedBad(record, revision)),
    earlier: [joinedWith ?? [], old.ancestors].flat().filter(wasRendered).slice(0, LIMITS.keptRevisions),
    joinedWith: joinedWith === old.revision || joinedWith === candidate?.revision ? undefined : joinedWith,
    // A promotion drops the pins, so a revert goes by the order of the last rollout.
    place: (candidate && !isRevert ? undefined : state.seen?.place) ?? placeInOrder(node, record.meta),
  };
}

/** Notes what the record says. Its old side must be cached in the same write. */
export function remember(state: State, take: Take): State {
  const { ref, record } = take;
  const known = state.record === formatRef(ref);
  const last = known ? state.seen?.attempt : undefined;
  const id = attemptId(record);
  const ended = [
    record.meta.closed ? id : undefined,
    record.meta.old.attempt,
    // A lower number is a stale read or a restored record, which ends nothing.
    last && record.meta.attempt > last.number ? last.id : undefined,
  ].filter((each) => each !== undefined);
  const { revision, key } = namedSide(record, "old");
  const attempt = id === undefined || !record.sealed ? undefined : { id, number: record.meta.attempt };
  const isTrusted = trustsOldSide(state, ref, record);
  const untrusted = isTrusted ? undefined : true;
  const good = newestGood(state, record, isTrusted);
  const seen = { revision, key, generation: generationOf(record), sealed: record.sealed, untrusted, attempt };
  return {
    ...state,
    record: formatRef(ref),
    good,
    seen: { ...seen, ...factsForGoingBack(state, take, good) },
    closed: [...new Set([...(known ? state.closed : []), ...ended])].slice(-REMEMBERED_ATTEMPTS),
  };
}

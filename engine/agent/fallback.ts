// What a node should run, given its choice and what has failed on it: the candidate, else the cached old side, else
// the files that it last ran well. Pure, and needs no record, which is why a node can rescue itself alone.
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import { revisionOf } from "../record/files.js";
import { foldersOf } from "../record/paths.js";
import type { Reason } from "../record/record.js";
import { retriedAtMs } from "../record/single-nodes.js";
import { namedSide, type Choice, type Take } from "./choice.js";
import {
  cachedFiles,
  isBad,
  NO_STATE,
  renderedRevision,
  sideOnly,
  trimmed,
  withCached,
  type NodeSide,
  type FailedSide,
  type State,
} from "./state.js";

const REMEMBERED_FAILURES = 32;
/** A candidate whose apply has been cut short this often is taken to be the cause. */
export const MAX_TRIES = 3;
export const LAST_GOOD = "last-good";
export const REST_OF = "rest-of-";

export function failureOf({ failures }: State, side: NodeSide | undefined): FailedSide | undefined {
  return failures.find(({ key }) => key === side?.key);
}

/** Whether the node's files have failed, and it has others to go back to. A candidate can fail just after its promotion. */
export function needsRescue(state: State): boolean {
  const present = state.pending ?? state.running;
  return failureOf(state, present) !== undefined && (present?.side === "new" || present?.revision !== state.good);
}

function cachedOldSide({ seen }: State): NodeSide | undefined {
  if (!seen || seen.untrusted) return undefined;
  return { side: "old", revision: seen.revision, key: seen.key };
}

/** The old side, unless it has failed here. */
function oldSideOrLastGood(state: State): NodeSide {
  const old = cachedOldSide(state);
  if (old && (old.revision === state.good || !failureOf(state, old))) return old;
  const { rest } = state;
  return old && rest?.key === restKey(old) && !failureOf(state, rest) ? sideOnly(rest) : lastGoodSide(state);
}

const restKey = (old: NodeSide) => REST_OF + old.key;

/**
 * The first node of a kind that no stage reached is the canary for that kind's files. If they fail, it has no files that
 * ran well to go back to. So it runs the rest of the side, which other nodes have proved.
 */
function withRestOf(state: State, old: NodeSide): State {
  const files = cachedFiles(state, old);
  const without = files.layout?.ofItsKind ?? [];
  const hasRunWell = state.good !== NO_STATE.good && state.good !== state.rest?.revision;
  if (without.length === 0 || hasRunWell) return state;
  const others = Object.assign(new Map([...files].filter(([name]) => !without.includes(name))), {
    layout: files.layout,
  });
  const rest = { side: "old", revision: revisionOf(others), key: restKey(old), without } as const;
  return { ...withCached(state, rest, others), rest };
}

/** Where a node goes of its own accord. Only the record can send it to an old side that is marked bad. */
function fallbackSide(state: State): NodeSide {
  const side = oldSideOrLastGood(state);
  const hasLeftIt = isBad(state, side.revision) && (state.pending ?? state.running)?.revision !== side.revision;
  return hasLeftIt && !isBad(state, state.good) ? lastGoodSide(state) : side;
}

export function lastGoodSide({ good }: State): NodeSide {
  return { side: "old", revision: good, key: LAST_GOOD };
}

/** A candidate that was rendered again, and promoted while the node was changing to it. The cached old side is outdated. */
function promotedHalfWay(state: State): NodeSide | undefined {
  const [{ pending }, old] = [state, cachedOldSide(state)];
  if (!old || pending?.key !== old.key || failureOf(state, pending)) return undefined;
  return renderedRevision(state, pending) === renderedRevision(state, old) ? undefined : sideOnly(pending);
}

/** While the record may be out of date, a node stays on a candidate but enters none. */
export function desiredSide(state: State, choice: Choice, isCurrent: boolean): NodeSide | undefined {
  const present = state.pending ?? state.running;
  if (choice.kind === "take") {
    if (choice.side === "old") return promotedHalfWay(state) ?? oldSideOrLastGood(state);
    const named = namedSide(choice.record, choice.side);
    // A rescue waits for no drain or hook, so it may only go back. The next candidate comes after it.
    const mayEnter = !needsRescue(state) && (isCurrent || present?.key === named.key);
    return mayEnter && !failureOf(state, named) ? named : fallbackSide(state);
  }
  if (!present) return undefined;
  const mustLeave = failureOf(state, present) !== undefined || (choice.leaveCandidate && present.side === "new");
  return mustLeave ? fallbackSide(state) : present;
}

/** A blameless failure is one on a service that was unhealthy already. It is forgiven once the service is well. */
export function withFailure(state: State, failed: NodeSide, { code, message }: Reason, blameless: boolean): State {
  const old = cachedOldSide(state);
  // If the candidate is the same files as the old side, going back to the old side would be no rescue.
  const isAlsoOld = old?.revision === failed.revision && old.key !== failed.key && old.revision !== state.good;
  const verdict = { code, message: clip(message, LIMITS.reportMessageLength), blameless };
  const added = (isAlsoOld ? [failed, old] : [failed]).map((each) => ({ ...sideOnly(each), ...verdict }));
  const others = state.failures.filter(({ key }) => !added.some((failure) => failure.key === key));
  const noted = { ...state, failures: [...others, ...added].slice(-REMEMBERED_FAILURES) };
  // A node that failed these files as a candidate was reached by a stage, even if they have been promoted since.
  return old && failureOf(noted, old)?.side === "old" ? withRestOf(noted, old) : noted;
}

/** Gives each new failure the time of day. */
export function withFailuresDated(state: State, atMs: number | undefined): State {
  if (atMs === undefined || state.failures.every((failure) => failure.atMs !== undefined)) return state;
  return { ...state, failures: state.failures.map((failure) => ({ ...failure, atMs: failure.atMs ?? atMs })) };
}

/** Forgets that the node failed its side, once for each time that a person says so. A rescue is finished first. */
export function forgiven(state: State, { record, node, side }: Take): State {
  const atMs = retriedAtMs(record, node);
  if (atMs <= (state.retriedAtMs ?? 0)) return state;
  const named = namedSide(record, side);
  const isRescuing = failureOf(state, named) && (state.pending !== undefined || state.running?.key === named.key);
  if (isRescuing) return state;
  const failures = state.failures.filter(({ revision, key }) => revision !== named.revision && key !== restKey(named));
  return { ...state, retriedAtMs: atMs, failures };
}

/** A reboot that a candidate did not ask for in the middle of trying it, or dying at it again and again, counts as its failure. */
export function judgeInterruption(state: State, bootId: string): State {
  const { pending } = state;
  if (pending?.side !== "new" || failureOf(state, pending)) return state;
  const fail = (message: string) => withFailure(state, pending, { code: "interrupted", message }, false);
  if (pending.boot !== bootId && pending.disruption !== "reboot")
    return fail("The node rebooted while it was trying the candidate.");
  return pending.tries < MAX_TRIES ? state : fail(`Applying the candidate was cut short ${MAX_TRIES} times.`);
}

/** This side is on disk and loaded. It is `proven` if it has also passed its probe. */
export function closeJournal(state: State, { side, revision, key }: NodeSide, proven: boolean): State {
  const files = cachedFiles(state, { side, revision, key });
  const isGood = proven && side === "old";
  const earlier = state.running?.revision === revision ? state.running.disruption : undefined;
  const disruption = side === "new" ? (state.pending?.disruption ?? earlier) : undefined;
  // A name is given up only by a change that has put its original back.
  const isKept = (name: string) => files.has(name) || !state.pending;
  return trimmed({
    ...state,
    pending: undefined,
    rest: isGood && revision !== state.rest?.revision && revision !== NO_STATE.good ? undefined : state.rest,
    running: { side, revision, key, proven, ...(disruption && { disruption }) },
    good: isGood ? revision : state.good,
    managed: state.managed.filter(isKept),
    links: state.links?.filter(({ name }) => isKept(name)),
    folders: state.folders?.filter((folder) => foldersOf(state.managed.filter(isKept)).includes(folder)),
    originals: state.originals.filter(({ name }) => isKept(name)),
    failures: proven
      ? state.failures.filter((failure) => failure.revision !== revision || failure.side === "new")
      : state.failures,
  });
}

/**
 * The journal for going back from `journal` to the files that last ran well, written ahead of time. It is read only
 * after a restart on a full disk, when the reason for going back is lost, so it blames the candidate.
 */
export function journalBack(journal: State, pending: NonNullable<State["pending"]>): State {
  const back = { ...journal, pending: { ...pending, ...lastGoodSide(journal), changed: journal.managed, tries: 1 } };
  const reason = { code: "interrupted", message: "The node went back from the candidate while its disk was full." };
  return trimmed(pending.side === "new" ? withFailure(back, pending, reason, false) : back);
}

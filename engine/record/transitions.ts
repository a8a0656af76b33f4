// The ways a record may change. Each takes a record and returns the next, the same one if there is nothing to do, or
// throws a refusal. Those for holds, reverts and single nodes are in holds.ts, revert.ts and single-nodes.ts.
import { refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import { NO_FILES, shortRevision } from "./files.js";
import { purposeOf } from "./purpose.js";
import {
  attemptId,
  brokenSides,
  isMarkedBad,
  requiredFeatures,
  type EventDetails,
  type Mark,
  type Meta,
  type Progress,
  type Reason,
  type RolloutRecord,
  type Seal,
  type Slices,
} from "./record.js";
import { refuseIfRetired } from "./retirement.js";
import { formatPercent, FULL, percentOf } from "./share.js";
import { describeFreeze, hasLiveCandidate, holdsOn, isUntried, storedProgress, type Hold } from "./state.js";

/** Who makes a change, and when by the store's clock. */
export interface Stamp {
  readonly by: string;
  readonly nowMs: number;
}

export const iso = (stamp: Stamp) => new Date(stamp.nowMs).toISOString();

/** Changes bookkeeping. It cannot change the percentage, the state or a hold. Any amendment seals. */
export function amend(record: RolloutRecord, changes: Partial<Meta>): RolloutRecord {
  const changed = { ...record.meta, ...changes };
  const meta = { ...changed, pins: changed.new && changed.pins, canaries: changed.new && changed.canaries };
  return { ...record, sealed: true, meta: { ...meta, requires: requiredFeatures(meta) } };
}

/** A slice, or the start of a bake. It logs no event. */
export function withProgress(record: RolloutRecord, progress: Progress, cutoff = record.cutoff): RolloutRecord {
  return { ...amend(record, {}), cutoff, state: { name: "progressing", progress } };
}

export function logged(record: RolloutRecord, stamp: Stamp, action: string, message?: string): RolloutRecord {
  const { events, old, new: candidate } = record.meta;
  const risingTo = action === "advance" || action === "revert" ? storedProgress(record)?.goal : undefined;
  const event = {
    seq: (events.at(-1)?.seq ?? 0) + 1,
    at: iso(stamp),
    by: clip(stamp.by, LIMITS.actorLength),
    action,
    percent: percentOf(record.state.name === "rolling-back" ? record.state.retreat.goal : (risingTo ?? record.cutoff)),
    revision: shortRevision((candidate ?? old).revision),
    message: message && clip(message, LIMITS.messageLength),
  };
  return amend(record, { events: [...events, event] });
}

/** Adds to the event that was logged last. */
export function withDetails(record: RolloutRecord, details: EventDetails): RolloutRecord {
  const { events } = record.meta;
  const said = Object.entries(details).filter(([, value]) =>
    Array.isArray(value) ? value.length > 0 : value || value === 0,
  );
  const last = events.slice(-1).map((event) => ({ ...event, ...Object.fromEntries(said) }));
  return { ...record, meta: { ...record.meta, events: [...events.slice(0, -1), ...last] } };
}

export const clipped = (reason: Reason): Reason => ({ code: reason.code, message: clip(reason.message, 1200) });

/** Undefined takes the mark away. */
export function withMark(marks: Meta["marks"], revision: string, mark: Mark | undefined): Meta["marks"] {
  const others = [...marks].filter(([each]) => each !== shortRevision(revision));
  return new Map(mark ? [...others, [shortRevision(revision), mark]] : others);
}

export function requireCandidate(record: RolloutRecord): Seal {
  if (record.meta.new) return record.meta.new;
  throw refused("no-candidate", "There is no candidate.", { next: "rollout start PATH" });
}

export function requireSeals(record: RolloutRecord): void {
  const [side] = brokenSides(record);
  if (side === undefined) return;
  const why = `The ${side} side was edited in place: its files do not match its revision, so nodes hold.`;
  throw refused("seal-broken", why, { next: "Undo the edit, or seal the record again: rollout start --replace PATH" });
}

export function requireUnfrozen({ holds }: RolloutRecord): void {
  if (!holds.freeze) return;
  throw refused("frozen", `Nothing starts or rises on this record. ${describeFreeze(holds.freeze)}`, {
    next: "rollout unfreeze",
  });
}

/** For whoever starts files without a person looking at them, as Git and a pipeline do. */
export function requireNotMarkedBad(record: RolloutRecord, revision: string): void {
  if (!isMarkedBad(record, revision)) return;
  const short = shortRevision(revision);
  throw refused("marked-bad", `${short} was reverted as bad, so it is not started again.`, {
    next: `Fix the files. To stage them as they are: rollout undo --revision ${short}`,
  });
}

/** A rollback that has begun is finished: only `retry` goes forward again. */
export function refuseWhileRollingBack({ state }: RolloutRecord): void {
  if (state.name !== "rolling-back") return;
  const goal = formatPercent(state.retreat.goal);
  throw refused("rolling-back", `A rollback to ${goal} is under way. ${state.reason.message}`.trim(), {
    next: state.retreat.goal === 0 ? "rollout rollback, then rollout retry" : `rollout rollback --to ${goal}`,
  });
}

/** The holds that keep a person from going on. A percentage that a person patched in is not among them. */
export const holdsOnPerson = (record: RolloutRecord): Hold[] => holdsOn(record).filter(({ kind }) => kind !== "patch");

/** Refuses unless a person may raise the percentage. `force` goes past every hold but a freeze. */
export function requireMovable(record: RolloutRecord, force = false): Seal {
  const candidate = requireCandidate(record);
  if (purposeOf(record).stopsForFreeze) requireUnfrozen(record);
  refuseWhileRollingBack(record);
  requireSeals(record);
  if (record.state.name === "rolled-back") {
    const why = `The candidate was rolled back. ${record.state.reason.message}`.trim();
    throw refused("rolled-back", why, { next: "rollout retry" });
  }
  const [hold] = holdsOnPerson(record);
  if (!hold || force) return candidate;
  throw refused("paused", `The rollout is paused at ${formatPercent(record.cutoff)}. ${hold.message}`.trim(), {
    next: hold.kind === "wave" ? "rollout run --contexts WAVES" : "rollout resume",
  });
}

/** A candidate that was rolled back is marked so as it leaves the record, unless it only made way for another. */
function marksAtStart({ meta, state }: RolloutRecord, starting: Seal): Meta["marks"] {
  let { marks } = meta;
  const unlessBad = (revision: string, mark: Mark | undefined) =>
    marks.get(shortRevision(revision)) === "bad" ? marks : withMark(marks, revision, mark);
  if (meta.new && state.name === "rolled-back" && state.reason.code !== "replaced")
    marks = unlessBad(meta.new.revision, "rolled-back");
  return unlessBad(starting.revision, undefined);
}

/** Begins an attempt at 0%, with whatever candidate, salt and strategy `changes` gives. */
export function beginAttempt(record: RolloutRecord, changes: Partial<Meta>, stamp: Stamp): RolloutRecord {
  refuseIfRetired(record);
  const begun = amend(record, {
    ...changes,
    marks: marksAtStart(record, changes.new ?? requireCandidate(record)),
    attempt: record.meta.attempt + 1,
    started: iso(stamp),
    retries: undefined,
    closed: undefined,
  });
  if (purposeOf(begun).stopsForFreeze) requireUnfrozen(record);
  // Another candidate would first send the nodes that are off the bad config back to it.
  if (purposeOf(record).isWayOut && hasLiveCandidate(record) && !purposeOf(begun).isWayOut)
    throw refused("reverting", "A revert is under way, and nothing else starts until it has ended.", {
      next: "rollout revert",
    });
  return { ...begun, cutoff: 0, state: { name: "progressing" }, holds: { freeze: record.holds.freeze } };
}

/** Sets out for a stage's goal, and goes as far as `cutoff` now. Whoever calls this has dealt with the holds. */
export function enterStage(
  record: RolloutRecord,
  to: Pick<Progress, "stage" | "goal">,
  cutoff: number,
  stamp: Stamp,
): RolloutRecord {
  const progress = { stage: to.stage, from: record.cutoff, goal: to.goal, entered: iso(stamp), moved: iso(stamp) };
  // The last question stands, so that a node which never answered it stays silent.
  const { asked } = storedProgress(record) ?? {};
  const unheld = { ...record, holds: { freeze: record.holds.freeze } };
  return logged(withProgress(unheld, { ...progress, asked }, cutoff), stamp, "advance");
}

/** Lowers the percentage to `cutoff`, on the way down to the retreat's goal. Checks no seal. */
export function lower(record: RolloutRecord, retreat: Slices, cutoff: number, why: Reason): RolloutRecord {
  const reason = clipped(why);
  // A later wave's candidate still waits for its turn after a retry.
  const holds = { freeze: record.holds.freeze, wave: record.holds.wave };
  const lowered = { ...amend(record, cutoff === 0 ? { closed: true } : {}), cutoff, holds };
  if (cutoff > retreat.goal) return { ...lowered, state: { name: "rolling-back", retreat, reason } };
  if (cutoff === 0) return { ...lowered, state: { name: "rolled-back", reason } };
  return { ...lowered, state: { name: "progressing" }, holds: { ...holds, person: reason } };
}

export function retry(record: RolloutRecord, stamp: Stamp): RolloutRecord {
  requireCandidate(record);
  requireUnfrozen(record);
  requireSeals(record);
  if (record.cutoff > 0) {
    const why = `The candidate is at ${formatPercent(record.cutoff)}; only one at 0% can start again.`;
    throw refused("in-progress", why, { next: "rollout rollback" });
  }
  if (isUntried(record)) return record;
  return logged({ ...beginAttempt(record, {}, stamp), holds: { wave: record.holds.wave } }, stamp, "retry");
}

export function promote(record: RolloutRecord, stamp: Stamp, force = false): RolloutRecord {
  const candidate = requireMovable(record, force);
  if (record.cutoff < FULL) {
    throw refused("not-complete", `The candidate is at ${formatPercent(record.cutoff)}; promotion needs 100%.`, {
      next: "rollout advance --to 100%",
    });
  }
  const { old, marks } = record.meta;
  const lineage = candidate.revision === old.revision ? old.ancestors : [old.revision, ...old.ancestors];
  const promoted = amend(record, {
    old: {
      ...candidate,
      ancestors: lineage.slice(0, LIMITS.ancestors),
      generation: (old.generation ?? old.ancestors.length) + 1,
      attempt: attemptId(record),
    },
    // A revision that a person has named and promoted again is no longer bad.
    marks: withMark(marks, candidate.revision, undefined),
    ...{ new: undefined, closed: undefined, strategy: undefined, auto: undefined, skip: undefined },
  });
  const files = { old: record.files.new, new: NO_FILES };
  const holds = { freeze: record.holds.freeze };
  return logged({ ...promoted, files, cutoff: 0, state: { name: "stable" }, holds }, stamp, "promote");
}

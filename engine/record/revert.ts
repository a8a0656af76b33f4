// A revert is an attempt whose candidate is an earlier old side. purpose.ts says how it differs from a rollout.
import { withDisruption, type Disruption } from "./disruption.js";
import { NO_FILES, revisionOf, shortRevision, type Files } from "./files.js";
import { isReverting } from "./purpose.js";
import { BY_REFERENCE, sealIsBroken, sealOf, type RolloutRecord } from "./record.js";
import { revisionName } from "./revision.js";
import { FULL } from "./share.js";
import { isMoving } from "./state.js";
import type { StrategySpec } from "./strategy-schema.js";
import { readableStrategy } from "./strategy.js";
import {
  amend,
  beginAttempt,
  iso,
  logged,
  promote,
  withDetails,
  withMark,
  withProgress,
  type Stamp,
} from "./transitions.js";

export interface WayBack {
  readonly files: Files;
  readonly disruption: Disruption;
  readonly maxInFlight?: StrategySpec["maxInFlight"];
}

/** Of the record's default strategy, a revert keeps only the pace. */
function revertStrategy(record: RolloutRecord, { maxInFlight }: WayBack): StrategySpec {
  const defaults = readableStrategy(isReverting(record) ? record : amend(record, { strategy: undefined }))?.spec ?? {};
  const pace = { stages: [100], maxInFlight: maxInFlight ?? defaults.maxInFlight, deadline: defaults.deadline };
  // Where agents cannot report, time paces the slices, and the bake says how much.
  const hasReports = (defaults.evidence ?? "reports") === "reports";
  return hasReports ? { ...pace, bake: "0s" } : { ...pace, evidence: "none", bake: defaults.bake };
}

/** Whether a revert to this revision has begun, and can go on from where it is. */
export function isRevertingTo(record: RolloutRecord, revision: string): boolean {
  return isReverting(record) && record.meta.new?.revision === revision && !sealIsBroken(record, "new");
}

function withRevertAsCandidate(record: RolloutRecord, { files, disruption }: WayBack, stamp: Stamp): RolloutRecord {
  const { old, requires, marks } = record.meta;
  const ref = requires.includes(BY_REFERENCE) ? revisionName(revisionOf(files)) : undefined;
  const candidate = withDisruption({ ...sealOf(files), ref, reverts: shortRevision(old.revision) }, disruption);
  const marked = amend(record, { marks: withMark(marks, old.revision, "bad") });
  // With `auto`, a controller finishes the work if the command dies.
  const begun = beginAttempt(marked, { new: candidate, auto: true }, stamp);
  return { ...begun, files: { old: record.files.old, new: ref === undefined ? files : NO_FILES } };
}

/** Marks the old side bad and sets out for 100% with these files, or lets a revert to them go on. */
export function beginRevert(record: RolloutRecord, way: WayBack, stamp: Stamp): RolloutRecord {
  const { old } = record.meta;
  const goesOn = isRevertingTo(record, revisionOf(way.files));
  const isEdited = sealIsBroken(record, "old") && !old.lost;
  if (goesOn && isMoving(record) && !isEdited && way.maxInFlight === undefined) return record;

  const begun = goesOn ? record : withRevertAsCandidate(record, way, stamp);
  // An edit of the side that the fleet is leaving must not stop it.
  const paced = amend(begun, { strategy: revertStrategy(record, way), old: isEdited ? { ...old, lost: true } : old });
  const progress = { stage: 0, from: 0, goal: FULL, entered: iso(stamp), moved: iso(stamp) };
  const going = withProgress({ ...paced, holds: { freeze: record.holds.freeze } }, progress);
  const details = { reverts: shortRevision(old.revision), skipped: ["stages", "bake", "gates", "window"] };
  return withDetails(logged(going, stamp, "revert"), details);
}

/** Takes a revert that has begun to its end, so that one write moves every node. */
export function endRevertAtOnce(record: RolloutRecord, stamp: Stamp): RolloutRecord {
  return withDetails(promote({ ...record, cutoff: FULL }, stamp), { forced: true });
}

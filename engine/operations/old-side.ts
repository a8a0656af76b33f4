// The old side of a record that was deleted, edited or restored. A rollback sends it to every node at once, so it
// must be what the nodes ran before: never an edit, and never "no files" for want of knowing better.
import type { FleetCache } from "../health/fleet-cache.js";
import { NO_FILES, revisionOf, type Files } from "../record/files.js";
import { brokenSides, type OldSeal, type RolloutRecord } from "../record/record.js";
import type { HeardReport } from "../record/report.js";
import { fetchRevision } from "../store/archive.js";
import type { Target } from "../store/target.js";

export interface Recovery {
  /** What became of the record: nothing known, there is none, or its rollout.json could not be read. */
  readonly found: "readable" | "missing" | "salvaged";
  /** The files being started. With `reapply`, the operator says that they are the old side. */
  readonly files: Files;
  readonly reapply: boolean;
}

/** Why an agent holds when the record is not the one that it knew. */
const DISOWNING_REASONS = ["lineage", "seal-vanished"];

function withOld(record: RolloutRecord, old: OldSeal, files = record.files.old): RolloutRecord {
  return { ...record, files: { ...record.files, old: files }, meta: { ...record.meta, old } };
}

/** Whoever supplies them, files that hash to a revision are that revision. */
async function findFiles({ store, ref }: Target, revision: string, atHand: Files[]): Promise<Files | undefined> {
  const found = [NO_FILES, ...atHand].find((files) => revisionOf(files) === revision);
  return found ?? fetchRevision(store, ref.namespace, { revision });
}

/** The revisions that nodes run, the most common first. */
function runningRevisions(reports: readonly HeardReport[]): string[] {
  const counts = new Map<string, number>();
  for (const { revision } of reports) if (revision) counts.set(revision, (counts.get(revision) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a).map(([revision]) => revision);
}

/**
 * The record with an old side that is safe to go back to; the same record if its own is. Where the files cannot be
 * found, the seal still names them and is marked `lost`: each node then goes back to its own copy.
 */
export async function recoverOldSide(
  target: Target,
  record: RolloutRecord,
  fleet: FleetCache,
  { found, files, reapply }: Recovery,
): Promise<RolloutRecord> {
  const { old } = record.meta;
  if (brokenSides(record).includes("old")) {
    if (old.ref !== undefined) return withOld(record, old, NO_FILES);
    const sealed = await findFiles(target, old.revision, [files, record.files.new]);
    return sealed ? withOld(record, old, sealed) : withOld(record, { ...old, lost: true });
  }

  const reports = fleet.presentReports().filter(({ revision }) => revision !== undefined);
  const disowned = reports.length > 0 && reports.every(({ reason = "" }) => DISOWNING_REASONS.includes(reason));
  if (found === "readable" && !disowned) return record;

  // No seal can be believed, so the nodes are asked. In the middle of a rollout they give two answers.
  const running = runningRevisions(reports);
  if (found !== "missing" && running.includes(old.revision)) return record;
  const given = revisionOf(files);
  const isGiven = reapply && (running.includes(given) || (found === "missing" && running.length === 0));
  // A node that manages no files says nothing of what the others would go back to.
  const revision = isGiven ? given : running.find((each) => each !== revisionOf(NO_FILES));
  if (revision === undefined || revision === old.revision) return record;

  // A node that joins takes the old side at once, so it gets files only if every other node runs them. And the
  // admission policy lets no write change the old files of a record that exists.
  const mayRestore = found === "missing" && running.length === 1;
  const restored = mayRestore ? await findFiles(target, revision, [files]) : undefined;
  const seal = { revision, ancestors: [] };
  return restored ? withOld(record, seal, restored) : withOld(record, { ...seal, lost: true });
}

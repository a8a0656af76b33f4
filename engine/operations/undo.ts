import { badInput, refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { revisionOf, shortRevision } from "../record/files.js";
import { listArchived } from "../store/archive.js";
import { load, type Target } from "../store/target.js";
import { revisionPrefix, type Written } from "./change.js";

import { stage, type StartOptions } from "./start.js";

export interface UndoOptions extends StartOptions {
  /** The beginning of a revision that `history` lists. By default, the previous old side. */
  readonly revision?: string | undefined;
}

/** Starts an earlier revision as a candidate. */
export async function undo(target: Target, options: UndoOptions = {}): Promise<Written> {
  const { record } = await load(target);
  const wanted = options.revision === undefined ? record.meta.old.ancestors[0] : revisionPrefix(options.revision);
  if (wanted === undefined) {
    throw refused("nothing-to-undo", "No candidate has been promoted, so there is no earlier revision.", {
      next: record.meta.new ? "rollout rollback" : "rollout history",
    });
  }
  const known = new Map((await listArchived(target)).map(({ revision, files }) => [revision, files]));
  for (const files of [record.files.old, record.files.new]) known.set(revisionOf(files), files);
  const [match, another] = [...known].filter(([revision]) => revision.startsWith(wanted));
  if (!match || another) {
    const problem = match ? "More than one revision begins with" : "No stored revision begins with";
    const why = `${problem} ${shortRevision(wanted)}. The last ${LIMITS.keptRevisions} are kept.`;
    throw badInput("unknown-revision", why, { next: "rollout history" });
  }
  return stage(target, match[1], options, "undo");
}

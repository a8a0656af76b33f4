import { type ConfigMap } from "../record/configmap.js";
import { drive } from "../driver/drive.js";
import { retreatCutoff } from "../driver/retreat.js";
import { badInput, messageOf, refused } from "../base/errors.js";
import { type Files } from "../record/files.js";
import { attemptId, liveCutoff, sealIsBroken, type RolloutRecord } from "../record/record.js";
import { describeStages, strategyOf } from "../record/strategy.js";
import { rollBack } from "../record/transitions.js";
import { archive, prune } from "../store/archive.js";
import { surveyFrom, takeHeadcount } from "../health/census.js";
import { commit } from "../store/commit.js";
import { type Target } from "../store/target.js";
import { departingSides, logsSameEvent, prepareWrite } from "../store/write.js";
import { change, written, type Written } from "./change.js";
import { requireFiles } from "./scope.js";

import { draft, foundation, type StartOptions } from "./draft.js";

export type { StartOptions };

/** Takes the present candidate off its nodes in slices. Does nothing where one write would be no faster a change. */
async function drain(target: Target, record: RolloutRecord, options: StartOptions): Promise<void> {
  if (sealIsBroken(record, "old") || sealIsBroken(record, "new")) return;
  const standings =
    surveyFrom(target, record, await takeHeadcount(target, { reports: true, warnings: [] }))?.standings ?? [];
  const cutoff = retreatCutoff(record, 0, strategyOf(record), standings, target.store.now());
  if (cutoff === 0) return;
  const reason = { code: "replaced", message: "Making way for a new candidate." };
  await change(target, options, (current, stamp) =>
    rollBack(current, 0, Math.min(cutoff, current.cutoff), reason, stamp),
  );
  const { status } = await drive(target, { ...options, until: "reached", attempt: attemptId(record) ?? "" });
  if (status.percent === 0) return;
  throw refused("interrupted", `The old candidate is still at ${status.percent}%, so the new one was not started.`, {
    next: "Run this command again.",
  });
}

/** `action` names the verb in events and messages. */
export async function stage(target: Target, files: Files, options: StartOptions, action: string): Promise<Written> {
  requireFiles(files);
  if (options.salt !== undefined && options.salt >>> 0 !== options.salt) {
    throw badInput("bad-salt", `${options.salt} is not a salt: give a whole number from 0 to 4294967295.`);
  }
  const remarks: string[] = [];
  const [first, count] = await Promise.all([
    target.store.get(target.ref),
    takeHeadcount(target, { reports: false, warnings: remarks }),
  ]);
  const propose = (current: ConfigMap | undefined) =>
    draft(target, foundation(target, current, options.replace ?? false), files, options, count, action);

  // Whatever can refuse does so before the present candidate is touched.
  const trial = await propose(first);
  const before = trial.loaded.record;
  if (liveCutoff(before) > 0 && trial.after !== before && !options.dryRun && !options.now)
    await drain(target, before, options);

  const { after, loaded, warnings } = await commit(target, async (current) => {
    const result =
      current?.metadata.resourceVersion === first?.metadata.resourceVersion ? trial : await propose(current);
    if (options.dryRun || result.after === result.loaded.record) return { write: undefined, result };
    for (const [side, content] of result.outside) await archive(target, content, side);
    return {
      write: await prepareWrite(target, result.loaded, result.after),
      result,
      landed: logsSameEvent(result.after),
    };
  });
  if (!options.dryRun && first && departingSides(loaded.record, after).length > 0) {
    await prune(target).catch((error: unknown) =>
      remarks.push(`Past revisions could not be pruned: ${messageOf(error)}`),
    );
  }
  const notes = after === loaded.record ? [] : [describeStages(strategyOf(after))];
  if (!first) notes.push("There was no such record, so this creates it, with an empty old side.");
  const outcome = { before: after === loaded.record ? after : before, after };
  return written(target, action, options, outcome, count, { notes, warnings: [...remarks, ...warnings] });
}

/** Sets the candidate at 0%, creating the record if there is none. */
export function start(target: Target, files: Files, options: StartOptions = {}): Promise<Written> {
  return stage(target, files, options, "start");
}

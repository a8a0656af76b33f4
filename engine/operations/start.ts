import { badInput, refused } from "../base/errors.js";
import { beginRollback } from "../driver/going-back.js";
import { reconcile } from "../driver/reconcile.js";
import { asksForPins } from "../fleet/pins.js";
import { readFleet } from "../health/fleet-cache.js";
import { disruptionOf } from "../presets/disruption.js";
import { decodeRecord } from "../record/codec.js";
import type { ConfigMap } from "../record/configmap.js";
import { featuresOf } from "../record/features.js";
import { usesDrain } from "../record/disruption.js";
import { NO_FILES, revisionOf, shortRevision, type Files } from "../record/files.js";
import { attemptId, brokenSides, liveCutoff } from "../record/record.js";
import { describeStages, readableStrategy, strategyOf } from "../record/strategy.js";
import type { Target } from "../store/target.js";
import { writeRecord } from "../store/write.js";
import { writerFor, type Writer } from "../store/writer.js";
import { change, written, type Written } from "./change.js";
import { requireSound } from "./check-config.js";
import { withConfig } from "./config.js";
import { draft, hasLiveNodes, type StartOptions } from "./draft.js";
import { keepFailuresOf } from "./observe.js";
import { describePins } from "./pinning.js";
import { rollback } from "./rollback.js";

export type { StartOptions };

/**
 * Takes the present candidate off its nodes in slices. If one slice would do, the new candidate's own write is it.
 * A candidate of the revision `spared` stays: another job with the same files has just started it.
 */
export async function makeWay(writer: Writer, options: StartOptions, spared?: string): Promise<void> {
  const isSpared = (revision: string | undefined) => spared !== undefined && revision === spared;
  const fleet = await readFleet(writer, { need: "reports", tolerant: true });
  const reason = { code: "replaced", message: "Making way for a new candidate." };
  const { after } = await change(writer, options.expect, (record, stamp) => {
    if (isSpared(record.meta.new?.revision)) return record;
    const next = beginRollback(record, { goal: 0, reason, pacedBy: fleet.health(record) }, stamp);
    // Nodes that have to be drained go back before anything else is started.
    return next.cutoff === 0 && !usesDrain(record.meta.new) ? record : next;
  });
  const isUnderWay = after.state.name === "rolling-back";
  if (!isUnderWay && !(after.cutoff === 0 && usesDrain(after.meta.new))) return;
  const { signal, onStatus } = options;
  const attempt = isUnderWay ? attemptId(after) : undefined;
  const { status } = (await reconcile(writer, { attempt, until: "reached", signal, onStatus })).driven;
  if (status.percent === 0 || isSpared(status.new?.revision)) return;
  const { percent } = status;
  throw refused("interrupted", `The old candidate is still at ${percent}%, so the new one was not started.`, {
    next: "Run this command again.",
  });
}

/** `action` names the verb in events and messages. */
export async function stage(target: Target, files: Files, options: StartOptions, action: string): Promise<Written> {
  if (options.salt !== undefined && options.salt >>> 0 !== options.salt) {
    throw badInput("bad-salt", `${options.salt} is not a salt: give a whole number from 0 to 4294967295.`);
  }
  const writer = writerFor(target, options);
  const first = await writer.store.get(writer.ref);
  const found = first && decodeRecord(first).record;
  const mayPin = asksForPins(options, { ...(found && readableStrategy(found)?.spec), ...options.strategy });
  const mayDrain = disruptionOf(found?.files.old ?? NO_FILES, files) !== "restart";
  const usesFeatures = mayDrain || (featuresOf(files) ?? found?.meta.old.uses) !== undefined;
  // Reports tell what nodes run where the record may not, how the last candidate failed, and what each agent can do.
  const isRoutine = first && !found?.meta.new && !options.replace && !options.reapply && !mayPin && !usesFeatures;
  const picksCanaries = hasLiveNodes(writer) && options.salt === undefined;
  const need = picksCanaries ? "kubelets" : isRoutine ? "members" : "reports";
  const fleet = await readFleet(writer, { need, tolerant: true });
  const propose = (current: ConfigMap | undefined) => draft(writer, current, files, options, fleet, action);

  // Whatever can refuse does so before the present candidate is touched.
  const trial = await propose(first);
  const displaces = liveCutoff(trial.before) > 0 && trial.after !== trial.before;
  const canBePaced = readableStrategy(trial.before) !== undefined && brokenSides(trial.before).length === 0;
  if (displaces && canBePaced && !options.now && !writer.dryRun)
    await makeWay(writer, options, options.ifChanged ? revisionOf(files) : undefined);

  const outcome = await writeRecord(writer, (current) =>
    current?.metadata.resourceVersion === first?.metadata.resourceVersion ? trial : propose(current),
  );
  if (outcome.after === outcome.before) return written(writer, action, outcome, fleet);
  await keepFailuresOf(writer, trial.before, fleet);
  const notes = [describeStages(strategyOf(outcome.after)), ...describePins(outcome.after)];
  if (usesDrain(outcome.after.meta.new) && writer.store.nodes)
    notes.push(
      "This change needs a drain: a driver cordons each node and evicts its pods first, and again to go back.",
    );
  const { revision } = outcome.after.meta.old;
  const oldSide =
    revision === revisionOf(NO_FILES)
      ? "an empty old side"
      : `${shortRevision(revision)}, which its nodes ran, as the old side`;
  if (!first) notes.push(`There was no such record, so this creates it, with ${oldSide}.`);
  return written(writer, action, { ...outcome, before: trial.before }, fleet, notes);
}

/** Sets the candidate at 0%, creating the record if there is none. */
export async function start(target: Target, config: Files, given: StartOptions = {}): Promise<Written> {
  const [files, options] = withConfig(config, given);
  const warnings = await requireSound(target, files, options);
  const staged = await stage(target, files, options, "start");
  const result = { ...staged, warnings: [...warnings, ...staged.warnings] };
  const other = result.new && result.new.revision !== revisionOf(files) && result.phase !== "rolled-back" && result.new;
  if (!options.ifChanged || !other) return result;

  // The files are the old side, as after a revert in Git, and another candidate is under way.
  if (options.replace) {
    const reason = options.message ?? "The old side's files were applied again.";
    return rollback(target, { ...options, expect: other.revision, paced: !options.now, reason });
  }
  const warning = `These files are the old side, and ${shortRevision(other.revision)} is at ${result.percent}%. With --replace it is rolled back.`;
  return { ...result, warnings: [...result.warnings, warning] };
}

// GitOps: Git owns a plain ConfigMap of desired files, and the record stays hashroll's, so no sync undoes a rollback.
import { OWN_PREFIX, type ConfigMap } from "../record/configmap.js";
import { FEEDS_LABEL, readDesired, requestOf } from "../record/desired.js";
import { decodeRecord } from "../record/codec.js";
import { clip, quote } from "../base/text.js";
import { badInput, HashrollError, hasCode, refused } from "../base/errors.js";
import { isRecordName } from "../fleet/group.js";
import { change } from "../operations/change.js";
import { unlessNodesBehind } from "../operations/endings.js";
import { ALLOW_ANNOTATION, readDesiredConfig } from "../operations/config.js";
import { rollback } from "../operations/rollback.js";
import { start } from "../operations/start.js";
import type { Finding } from "../presets/finding.js";
import { requireClean } from "../presets/lint.js";
import { fieldsToAllow } from "../presets/risk-summary.js";
import { revisionOf, shortRevision } from "../record/files.js";
import { hasLiveCandidate } from "../record/state.js";
import { amend, requireNotMarkedBad } from "../record/transitions.js";
import { describeRivals } from "../status/git.js";
import { keepRefusal } from "../store/history.js";
import type { Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";

/** The message becomes an Event, which a person reads. */
const EVENT_LENGTH = 1000;

/** Git has no flags, so its way past a risky field is an annotation. */
function refuseWithAnnotation({ metadata }: ConfigMap, findings: readonly Finding[]): void {
  const fields = fieldsToAllow(findings).join(",");
  if (fields !== "")
    requireClean(findings, undefined, `Add ${fields} to the annotation ${ALLOW_ANNOTATION} of ${metadata.name}.`);
}

/** Brings the record in step with the desired ConfigMap, once for each revision. Says what it did, if anything. */
export async function feedRecord(target: Target, desired: ConfigMap, signal: AbortSignal) {
  const { name } = target.ref;
  if (!isRecordName(name) || name.startsWith(OWN_PREFIX) || name === desired.metadata.name)
    throw badInput("bad-name", `The label ${FEEDS_LABEL} is ${quote(name)}, and must name a record other than this.`);
  const source = revisionOf(readDesired(desired).files);
  const revision = shortRevision(source);

  const stored = await target.store.get(target.ref);
  const record = stored && decodeRecord(stored).record;
  if (record?.meta.source === source) return undefined;
  if (record && source !== record.meta.new?.revision) requireNotMarkedBad(record, source);
  if (record && [record.meta.old.revision, record.meta.new?.revision].includes(source)) {
    const candidate = record.meta.new?.revision;
    const withdrawn = candidate !== source && candidate === record.meta.source && hasLiveCandidate(record);
    const reason = `${desired.metadata.name} went back to the old side.`;
    if (candidate && withdrawn)
      await rollback(target, { expect: candidate, paced: true, reason, signal }).catch(unlessNodesBehind);
    await change(writerFor(target), undefined, (current) => amend(current, { source }));
    return candidate && withdrawn ? { event: "rollback", message: reason, revision } : undefined;
  }
  if (record?.meta.marks.has(revision)) {
    throw refused("rolled-back", `${revision} was rolled back earlier, so it is not started again.`, {
      next: `rollout undo --name ${name} --revision ${revision} --auto`,
    });
  }

  // Its settings are read only now, so that a mistake in them never keeps Git from taking a candidate back.
  const { files, ...settings } = readDesiredConfig(desired);
  const onErrors = (findings: readonly Finding[]) => refuseWithAnnotation(desired, findings);
  // Never `replace` a record that is at rest: that would seal an edit in place, which is for a person to judge.
  const replace = record !== undefined && record.cutoff > 0;
  // All this was decided on the record as it was read, and taking a candidate off its nodes can take long.
  const expect = record && (record.meta.new ?? record.meta.old).revision;
  const request = { ...settings, onErrors, source, replace, expect, auto: true, signal };
  const { changed, warnings } = await start(target, files, request);
  const message = [`Started ${revision} from ${desired.metadata.name}.`, ...warnings].join(" ");
  return changed ? { event: "start", message: clip(message, EVENT_LENGTH), revision } : undefined;
}

/** Whether trying again would change nothing, until someone does. */
function isRefusal(error: unknown): error is HashrollError {
  return error instanceof HashrollError && (error.kind !== "unavailable" || hasCode(error, "denied"));
}

/** Follows the one ConfigMap that feeds a record. A refusal is thrown, and kept where `status` finds it. */
export async function followGit(target: Target, feeds: readonly ConfigMap[], signal: AbortSignal) {
  const [desired, rival] = feeds;
  if (!desired || rival)
    throw refused("two-feeds", describeRivals(feeds), { next: `Take the label ${FEEDS_LABEL} off all but one.` });
  const done = await feedRecord(target, desired, signal).catch(async (error: unknown) => {
    if (hasCode(error, "unexpected-revision")) return feedRecord(target, desired, signal);
    if (!isRefusal(error) || signal.aborted) throw error;
    const message = clip(error.message, EVENT_LENGTH) + (error.next === undefined ? "" : ` Next: ${error.next}`);
    await keepRefusal(target, { request: requestOf(feeds), message });
    throw error;
  });
  await keepRefusal(target, undefined);
  return done;
}

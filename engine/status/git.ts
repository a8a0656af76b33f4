// How a record stands to what Git asks of it.
import { ignoreExpected, tryTo } from "../base/errors.js";
import { listSome } from "../base/text.js";
import type { ConfigMap } from "../record/configmap.js";
import { FEEDS_LABEL, readDesired, requestOf } from "../record/desired.js";
import { revisionOf, shortRevision } from "../record/files.js";
import { purposeOf } from "../record/purpose.js";
import { isMarkedBad, type Ref, type RolloutRecord } from "../record/record.js";
import { isGivenUp, isMoving, reasonOf } from "../record/state.js";
import { historyRef, refusalIn } from "../store/history.js";
import type { Store } from "../store/store.js";

/** What became of Git's files. The health checks in deploy/gitops are written against these words. */
export type GitOutcome =
  "pending" | "progressing" | "paused" | "promoted" | "rolled-back" | "reverted" | "overridden" | "refused";

export interface GitStatus {
  /** The desired ConfigMap's name. */
  readonly configMap: string;
  /** Of Git's files. Null if they cannot be read. */
  readonly revision: string | null;
  readonly outcome: GitOutcome;
  /** The fleet is neither on Git's files nor on its way to them. */
  readonly differs: boolean;
  readonly message: string;
}

export interface GitFacts {
  readonly record: RolloutRecord | undefined;
  /** The desired ConfigMaps that feed it. */
  readonly feeds: readonly ConfigMap[];
  /** Where the controller keeps its last refusal. */
  readonly history: ConfigMap | undefined;
}

type Fate = readonly [GitOutcome, predicate: string];

const IN_STEP: readonly GitOutcome[] = ["progressing", "paused", "promoted"];
const REVERTED: Fate = ["reverted", "was reverted as bad. Fix it or revert it in Git."];
const PENDING: Fate = ["pending", "has not been taken up yet. If that lasts, read the controller's log."];

function fateAsCandidate(record: RolloutRecord): Fate {
  const why = reasonOf(record)?.message ?? "";
  if (record.state.name !== "progressing") return ["rolled-back", `was rolled back. ${why}`];
  return isMoving(record) ? ["progressing", "is being rolled out."] : ["paused", `is paused. ${why}`];
}

function fateAsOldSide(record: RolloutRecord): Fate {
  const { new: candidate, source } = record.meta;
  if (!candidate || record.state.name === "rolled-back") return ["promoted", "is the old side."];
  if (purposeOf(record).name === "revert") return REVERTED;
  if (candidate.revision === source) return PENDING;
  const short = shortRevision(candidate.revision);
  if (isGivenUp(record)) return ["progressing", `is the old side, and nodes are coming back from ${short}.`];
  return ["overridden", `is the old side, and ${short} was started by hand. Commit that, or roll it back.`];
}

/** Undefined if the record knows nothing of this revision, so that the controller has yet to start it, or would not. */
function fateIn(record: RolloutRecord, revision: string): Fate | undefined {
  const { old, new: candidate, source, marks } = record.meta;
  if (revision === candidate?.revision) return fateAsCandidate(record);
  if (revision === old.revision) return fateAsOldSide(record);
  if (revision !== source) return undefined;
  if (isMarkedBad(record, revision)) return REVERTED;
  const other = `${shortRevision((candidate ?? old).revision)} was started by hand in its place`;
  if (marks.has(shortRevision(revision))) return ["rolled-back", `was rolled back, and ${other}.`];
  return ["overridden", `is not in use: ${other}. The next commit replaces that.`];
}

export function describeRivals(feeds: readonly ConfigMap[]): string {
  return `${listSome(feeds.map(({ metadata }) => metadata.name))} all feed this record, so none is followed.`;
}

/** Null for a record that Git does not feed. */
export function gitStatusOf({ record, feeds, history }: GitFacts): GitStatus | null {
  const [desired, rival] = feeds;
  if (!desired) return null;
  const configMap = desired.metadata.name;
  if (rival) return { configMap, revision: null, outcome: "refused", differs: true, message: describeRivals(feeds) };

  const revision = tryTo(() => revisionOf(readDesired(desired).files)) ?? null;
  const refusal = refusalIn(history);
  const unstarted: Fate =
    refusal?.request === requestOf(feeds) ? ["refused", `was refused. ${refusal.message}`] : PENDING;
  const [outcome, predicate] = (record && revision !== null ? fateIn(record, revision) : undefined) ?? unstarted;
  const subject = revision === null ? configMap : `${shortRevision(revision)} from ${configMap}`;
  return {
    configMap,
    revision,
    outcome,
    differs: !IN_STEP.includes(outcome),
    message: `${subject} ${predicate}`.trim(),
  };
}

export function feedsOf({ name }: Ref, ofItsNamespace: Iterable<ConfigMap>): ConfigMap[] {
  const feeds = [...ofItsNamespace].filter(({ metadata }) => metadata.labels?.[FEEDS_LABEL] === name);
  return feeds.sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
}

/** Whoever may not list ConfigMaps sees no Git. */
export async function listDesired(store: Store, namespace: string | undefined): Promise<ConfigMap[]> {
  return (await store.list(namespace, FEEDS_LABEL).catch(ignoreExpected)) ?? [];
}

/** `desired` is what `listDesired` gave for the record's namespace. */
export async function readGit(
  { store, ref }: { readonly store: Store; readonly ref: Ref },
  record: RolloutRecord | undefined,
  desired: readonly ConfigMap[],
): Promise<GitStatus | null> {
  const feeds = feedsOf(ref, desired);
  const history = feeds.length > 0 ? await store.get(historyRef(ref)) : undefined;
  return gitStatusOf({ record, feeds, history });
}

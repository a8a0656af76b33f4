// Revisions outside the record: past sides, and sides held by reference. Each is one immutable ConfigMap, shared by
// the records of its namespace. A record claims one with a label, and the last to give up its claim deletes it.
import * as v from "valibot";
import { nameDigest, type ConfigMap } from "../record/configmap.js";
import { readJson } from "../base/json.js";
import { decodeRevision, encodeRevision, revisionFiles, revisionName } from "../record/revision.js";
import { hasCode, refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { NO_FILES, revisionOf, shortRevision, type Files } from "../record/files.js";
import {
  oldSideIsLost,
  revisionBefore,
  type Ref,
  type RolloutRecord,
  type Seal,
  type SideName,
} from "../record/record.js";
import { commit, LOST_RACE } from "./commit.js";
import type { Store } from "./store.js";
import { load, type Target } from "./target.js";

const ClaimSchema = v.object({ at: v.string(), was: v.picklist(["old", "new"]) });

export interface Archived {
  readonly revision: string;
  readonly files: Files;
  /** When the record last held it, and as which side. */
  readonly at: string;
  readonly was: SideName;
  readonly configMap: ConfigMap;
}

const claimKey = (ref: Ref) => `claim.hashroll.io/${nameDigest(ref.name)}`;
const without = (values: Readonly<Record<string, string>> | undefined, key: string) =>
  Object.fromEntries(Object.entries(values ?? {}).filter(([each]) => each !== key));

/** Stores the files, or claims them anew. The claim always changes the version, which defeats a racing prune. */
export async function archive(target: Target, files: Files, was: SideName): Promise<void> {
  const wanted = encodeRevision(target.ref.namespace, files);
  const key = claimKey(target.ref);
  await commit({ ...target, ref: wanted.metadata }, (current) => {
    if (current && !decodeRevision(current, revisionOf(files))) {
      const why = `The ConfigMap ${wanted.metadata.name} does not hold the files that its name stands for.`;
      throw refused("revision-tampered", why, { next: `Delete it from ${target.store.location}, then try again.` });
    }
    const { metadata, ...base } = current ?? wanted;
    const claim = JSON.stringify({ record: target.ref.name, at: new Date(target.store.now()).toISOString(), was });
    const labels = { ...metadata.labels, [key]: "" };
    const annotations = { ...metadata.annotations, [key]: claim };
    return { write: { ...base, metadata: { ...metadata, labels, annotations } }, result: undefined };
  });
}

/** This record's revisions, latest first. */
export async function listArchived({ store, ref }: Target): Promise<Archived[]> {
  const claimed = await store.list(ref.namespace, claimKey(ref));
  return claimed
    .map((configMap) => {
      const claim = readJson(ClaimSchema, configMap.metadata.annotations?.[claimKey(ref)] ?? "");
      const files = revisionFiles(configMap);
      const { at, was } = claim.value ?? { at: "", was: "old" as const };
      return { revision: revisionOf(files), files, at, was, configMap };
    })
    .sort((a, b) => b.at.localeCompare(a.at));
}

export async function fetchRevision(store: Store, namespace: string, seal: Seal): Promise<Files | undefined> {
  return decodeRevision(await store.get({ namespace, name: seal.ref ?? revisionName(seal.revision) }), seal.revision);
}

/** A side's files, wherever they are kept. */
export async function filesOf({ store, ref }: Target, record: RolloutRecord, side: SideName): Promise<Files> {
  const seal = record.meta[side];
  if (seal?.ref === undefined) return record.files[side];
  const files = await fetchRevision(store, ref.namespace, seal);
  if (files) return files;
  const why = `Revision ${shortRevision(seal.revision)} is held by reference, and its ConfigMap ${seal.ref} is missing or altered.`;
  throw refused("revision-missing", why, { next: "Store those files again: rollout start --replace --reapply PATH" });
}

/** A side whose files are gone counts as setting nothing. */
export async function knownFiles(target: Target, record: RolloutRecord, side: SideName): Promise<Files> {
  if (side === "old" && oldSideIsLost(record)) return NO_FILES;
  return filesOf(target, record, side).catch((error: unknown) => {
    if (hasCode(error, "revision-missing")) return NO_FILES;
    throw error;
  });
}

/** Keeps the sides in use and the last ten others, among them the one that `revert` would go back to. */
export async function prune(target: Target): Promise<void> {
  // The record is read second: a revision claimed after the listing has a new version, so the writes below fail.
  const archived = await listArchived(target);
  const { record } = await load(target);
  const { old, new: candidate } = record.meta;
  const isPrevious = (entry: Archived) => Number(entry.revision === revisionBefore(record));
  const surplus = archived
    .filter(({ revision }) => revision !== old.revision && revision !== candidate?.revision)
    .sort((a, b) => isPrevious(b) - isPrevious(a))
    .slice(LIMITS.keptRevisions);

  const key = claimKey(target.ref);
  for (const { configMap } of surplus) {
    const labels = without(configMap.metadata.labels, key);
    const metadata = { ...configMap.metadata, labels, annotations: without(configMap.metadata.annotations, key) };
    const shared = Object.keys(labels).some((label) => label.startsWith("claim.hashroll.io/"));
    try {
      await (shared ? target.store.update({ ...configMap, metadata }) : target.store.remove(configMap));
    } catch (error) {
      if (!hasCode(error, ...LOST_RACE)) throw error;
    }
  }
}

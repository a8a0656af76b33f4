// Leaving: settle every record's nodes, send the agents away, and remove the rest. It keeps no notes of its own, since
// the records say how far it has come, and what remains after them is found by its labels.
import { FEEDS_LABEL } from "../record/desired.js";
import { hasCode, refused } from "../base/errors.js";
import { listSome, plural } from "../base/text.js";
import { awaitAgents, prepareToLeave, requireRemovable, retire, type LeaveOptions } from "../operations/leave.js";
import { decodeRecord, isRecord } from "../record/codec.js";
import { KIND_LABEL, type ConfigMap } from "../record/configmap.js";
import { NO_FILES, revisionOf } from "../record/files.js";
import { isReverting } from "../record/purpose.js";
import { formatRef, liveCutoff, type Ref, type RolloutRecord } from "../record/record.js";
import { isRetired } from "../record/retirement.js";
import { LOST_RACE } from "../store/commit.js";
import { TEST_NAMESPACE, type Store } from "../store/store.js";
import { requireRecord, type Target } from "../store/target.js";
import { clientOf } from "./connect.js";
import {
  awaitTestNamespace,
  findInstalled,
  isTestNamespaceGoing,
  keptNamespaces,
  removeInstalled,
  type Installed,
} from "./installed.js";

export interface UninstallOptions extends LeaveOptions {
  readonly dryRun?: boolean | undefined;
}

export interface LeftRecord extends Ref {
  /** The side that its nodes keep; null for no files. */
  readonly revision: string | null;
  /** The candidate that was taken off its nodes. */
  readonly rolledBack: string | null;
}

export interface Uninstalled {
  readonly location: string;
  readonly dryRun: boolean;
  readonly records: readonly LeftRecord[];
  readonly removed: readonly Installed[];
  /** Nodes that may still have an agent's state and its reboot guard. */
  readonly uncleaned: readonly string[];
  /** What is left for a person to do. */
  readonly notes: readonly string[];
}

const EMPTY = revisionOf(NO_FILES);

/** A hand-written record has no label, and any ConfigMap may have a `percent`. So it counts only if agents follow it. */
async function findRecords(store: Store, installed: readonly Installed[]): Promise<ConfigMap[]> {
  const records = await store.list(undefined, `${KIND_LABEL}=record`);
  const withReports = installed.filter(({ kind }) => kind === "Lease").map(({ namespace }) => namespace);
  for (const namespace of store.nodes ? new Set(withReports) : [undefined]) {
    for (const configMap of await store.list(namespace)) {
      const isHandWritten = isRecord(configMap) && configMap.metadata.labels?.[KIND_LABEL] === undefined;
      if (isHandWritten && (await store.reports(configMap.metadata)).length > 0) records.push(configMap);
    }
  }
  return records;
}

const asInstalled = ({ kind, metadata: { namespace, name } }: ConfigMap): Installed => ({ kind, namespace, name });

/** A driver may still be writing its last notes. */
async function removeNotes(store: Store, configMap: ConfigMap): Promise<void> {
  await store.remove(configMap).catch(async (error: unknown) => {
    if (!hasCode(error, ...LOST_RACE)) throw error;
    const latest = await store.get(configMap.metadata);
    if (latest) await removeNotes(store, latest);
  });
}

/** The records go last, since only they name their reports. */
async function emptyDirectory(store: Store): Promise<Installed[]> {
  const { DirectoryStore } = await import("../adapters/directory/store.js");
  const all = await store.list(undefined, KIND_LABEL);
  const records = all.filter(isRecord);
  for (const configMap of all) if (!records.includes(configMap)) await removeNotes(store, configMap);
  if (store instanceof DirectoryStore) await store.removeReports(records.map(({ metadata }) => metadata));
  for (const record of records) await store.remove(record);
  return all.map(asInstalled);
}

async function requireAllRetired(store: Store): Promise<void> {
  for (const configMap of await store.list(undefined, `${KIND_LABEL}=record`)) {
    const { record } = decodeRecord(configMap);
    if (record && isRetired(record) && liveCutoff(record) === 0) continue;
    throw refused("superseded", `${formatRef(configMap.metadata)} was created or started meanwhile.`, {
      next: "Stop whatever did that, and run this command again.",
    });
  }
}

async function notesOn(store: Store, uncleaned: readonly string[]): Promise<string[]> {
  const client = clientOf(store);
  const feeds = (await store.list(undefined, FEEDS_LABEL)).map(({ metadata }) => formatRef(metadata));
  const namespaces = client ? await keptNamespaces(client) : [];
  const notes: string[] = [];
  if (uncleaned.length > 0)
    notes.push(
      `An agent's state and reboot guard may remain on ${plural(uncleaned.length, "node")}: ${listSome(uncleaned, 10)}.`,
    );
  if (feeds.length > 0) notes.push(`Git's ConfigMaps are yours to delete: ${listSome(feeds, 10)}.`);
  if (namespaces.length > 0) notes.push(`Namespaces that may hold other things are kept: ${listSome(namespaces, 10)}.`);
  if (client && (await isTestNamespaceGoing(client)))
    notes.push(`Kubernetes is still deleting the namespace ${TEST_NAMESPACE}. Install again only once it is gone.`);
  return notes;
}

const keptRevision = (record: RolloutRecord) =>
  (record.meta[isReverting(record) ? "new" : "old"] ?? record.meta.old).revision;

function leftRecord({ ref }: Target, first: RolloutRecord, revision: string): LeftRecord {
  const candidate = liveCutoff(first) > 0 ? first.meta.new?.revision : undefined;
  const rolledBack = candidate === revision ? null : (candidate ?? null);
  return { ...ref, revision: revision === EMPTY ? null : revision, rolledBack };
}

/** A controller may have marked a Node until the moment that it was removed, and nothing else would lift that now. */
async function releaseNodes({ nodes, drains }: Store, signal = new AbortController().signal): Promise<void> {
  for (const node of (await nodes?.list(signal)) ?? []) if (node.drain) await drains?.mark(node, undefined, signal);
}

/** Removes hashroll from the target's whole cluster or directory, whichever record the target names. */
export async function uninstall(given: Target, options: UninstallOptions = {}): Promise<Uninstalled> {
  const { store } = given;
  const client = clientOf(store);
  const { dryRun = false } = options;
  const installed = client ? await findInstalled(client) : (await store.list(undefined, KIND_LABEL)).map(asInstalled);
  const found = (await findRecords(store, installed)).map((configMap) => {
    const { namespace, name } = configMap.metadata;
    const target = { ...given, ref: { namespace, name }, fleet: undefined };
    const { record } = requireRecord(target, configMap);
    requireRemovable(target, record, options);
    return { target, record };
  });
  const outcome = { location: store.location, dryRun };
  if (dryRun) {
    const records = found.map(({ target, record }) =>
      leftRecord(target, record, options.removeFiles ? EMPTY : keptRevision(record)),
    );
    return { ...outcome, records, removed: installed, uncleaned: [], notes: await notesOn(store, []) };
  }

  // No agent is sent away until every record has settled, so a refusal up to here leaves hashroll working.
  const settled = [];
  for (const { target, record } of found)
    settled.push({ target, first: record, last: await prepareToLeave(target, options) });
  for (const each of settled) each.last = await retire(each.target, each.last);
  const uncleaned = new Set<string>();
  for (const { target, last } of settled)
    for (const node of await awaitAgents(target, last, options)) uncleaned.add(node);

  await requireAllRetired(store);
  const removed = client ? await removeInstalled(client, options.signal) : await emptyDirectory(store);
  await releaseNodes(store, options.signal);
  if (client) await awaitTestNamespace(client, given.clock, options.signal);
  const records = settled.map(({ target, first, last }) => leftRecord(target, first, last.meta.old.revision));
  return { ...outcome, records, removed, uncleaned: [...uncleaned], notes: await notesOn(store, [...uncleaned]) };
}

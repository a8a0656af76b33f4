// The verbs that only read: status, which, diff, history and list.
import { KIND_LABEL } from "../record/configmap.js";
import { mergeFailures, type NodeFailure } from "../record/failure.js";
import { decodeRecord, isRecord } from "../record/codec.js";
import type { HeardReport } from "../record/report.js";
import { plural } from "../base/text.js";
import { badInput } from "../base/errors.js";
import { bucketOf, cutoffSelecting, Placement, sideAt } from "../fleet/placement.js";
import { nameFromArgument } from "../fleet/node.js";
import { LIMITS } from "../base/limits.js";
import { fieldChanges } from "../presets/changes.js";
import type { FieldChange } from "../presets/preset.js";
import { LAYOUT } from "../record/features.js";
import { revisionOf } from "../record/files.js";
import { pinOf, type Pin } from "../record/pins.js";
import { formatRef, isMarkedBad } from "../record/record.js";
import type { Ref, RolloutEvent, RolloutRecord, SideName } from "../record/record.js";
import { percentOf } from "../record/share.js";
import { diffFiles, type FileDiff } from "../status/diff.js";
import { listDesired, readGit, type GitStatus } from "../status/git.js";
import { nodeViewOf, statusOf, summaryOf, type Status, type Summary } from "../status/status.js";
import { fleetHealth } from "../health/fleet-health.js";
import type { NodeState } from "../health/node-health.js";
import { filesOf, knownFiles, listArchived } from "../store/archive.js";
import { readFleet } from "../health/fleet-cache.js";
import { failuresIn, historyRef, readEvents } from "../store/history.js";
import type { Store } from "../store/store.js";
import { load, type Target } from "../store/target.js";
import { filesOnNode, type FilesOnNode } from "./node-files.js";
import { observe } from "./observe.js";
import { findRevision } from "./revisions.js";

/** Where the fleet should be, beside where it is. A part of the fleet that cannot be read is a warning. */
export async function status(target: Target): Promise<Status> {
  const { record, configMap } = await load(target);
  const [{ fleet, ledger, health }, kept, git, files] = await Promise.all([
    observe(target, record, { tolerant: true }),
    record.meta.new && target.store.get(historyRef(target.ref)).catch(() => undefined),
    listDesired(target.store, target.ref.namespace).then((desired) => readGit(target, record, desired)),
    record.meta.requires.includes(LAYOUT) ? knownFiles(target, record, record.meta.new ? "new" : "old") : undefined,
  ]);
  const failures = [...failuresIn(kept), ...fleet.failures(record)];
  const seen = { record, health, ledger, failures, git, files, warnings: fleet.warnings };
  return statusOf({ ...target, ref: configMap.metadata }, seen);
}

export interface Which extends FilesOnNode {
  readonly node: string;
  readonly bucket: number;
  readonly side: SideName;
  /** Whether the candidate pins it, which is then what gives it its bucket. */
  readonly pin: Pin | null;
  /** The least percentage that selects it. */
  readonly selectedAt: number;
  /** The revision that it should run. */
  readonly revision: string;
  /** What its agent says. Null if it has never reported. */
  readonly state: NodeState | null;
  readonly message: string;
  readonly report: HeardReport | null;
}

export async function which(target: Target, name: string): Promise<Which> {
  const node = nameFromArgument(name);
  if (node === "" || node.length > LIMITS.nodeNameLength) {
    throw badInput("bad-node-name", `A node's name has 1 to ${plural(LIMITS.nodeNameLength, "character")}.`);
  }
  const { store, ref } = target;
  const [{ record }, report] = await Promise.all([load(target), store.report(ref, node).catch(() => undefined)]);
  const { old, new: candidate } = record.meta;
  const bucket = bucketOf(node, record.meta);
  const side = sideAt(record, bucket);
  const nowMs = store.now();
  const placement = new Placement([{ name: node, labels: {} }], record.meta);
  const [health] = fleetHealth(record, { nowMs, placement, reports: new Map(report && [[node, report]]) }).nodes;
  const view = health && nodeViewOf(health, nowMs);
  return {
    node,
    bucket,
    side,
    pin: pinOf(node, record.meta.pins) ?? null,
    selectedAt: percentOf(cutoffSelecting(bucket)),
    revision: (side === "new" && candidate ? candidate : old).revision,
    state: report && view ? view.state : null,
    message: view?.message ?? "",
    report: report ?? null,
    ...(await filesOnNode(target, record, { node, side, report })),
  };
}

export interface Diff extends Pick<Summary, "old" | "new"> {
  readonly files: readonly FileDiff[];
  /** For the files that a preset recognises. */
  readonly fields: readonly FieldChange[];
}

export interface DiffOptions {
  /** The beginning of a revision that `history` lists. By default, the old side. */
  readonly from?: string | undefined;
  /** By default, the candidate; or with `from`, the old side. */
  readonly to?: string | undefined;
}

async function diffRevisions(target: Target, record: RolloutRecord, { from, to }: DiffOptions): Promise<Diff> {
  const named = (revision = record.meta.old.revision) => findRevision(target, record, revision);
  const sides = [await named(from), await named(to)] as const;
  const revisions = { old: { revision: revisionOf(sides[0]) }, new: { revision: revisionOf(sides[1]) } };
  return { ...revisions, files: diffFiles(...sides), fields: fieldChanges(...sides) };
}

/** The old side against the candidate, wherever they are kept. With no candidate, nothing differs. */
export async function diff(target: Target, options: DiffOptions = {}): Promise<Diff> {
  const { record } = await load(target);
  if ((options.from ?? options.to) !== undefined) return diffRevisions(target, record, options);
  const { old, new: candidate } = summaryOf(target.ref, record);
  if (!candidate) return { old, new: candidate, files: [], fields: [] };
  const sides = [await filesOf(target, record, "old"), await filesOf(target, record, "new")] as const;
  return { old, new: candidate, files: diffFiles(...sides), fields: fieldChanges(...sides) };
}

export interface RevisionEntry {
  readonly revision: string;
  /** "old" and "new" are the present sides. A "past" one was an old side; an "abandoned" one was never promoted. */
  readonly role: "new" | "old" | "past" | "abandoned";
  /** When the record let go of it. */
  readonly until: string | null;
  readonly files: readonly string[];
  /** `revert` marked it so. */
  readonly bad: boolean;
}

export interface History {
  /** Latest first. */
  readonly revisions: readonly RevisionEntry[];
  /** Oldest first. */
  readonly events: readonly RolloutEvent[];
  /** The first nodes that each of the last attempts failed on, oldest first. */
  readonly failures: readonly NodeFailure[];
}

export async function history(target: Target): Promise<History> {
  const { record } = await load(target);
  const [archived, events, kept, fleet] = await Promise.all([
    listArchived(target),
    readEvents(target, record),
    target.store.get(historyRef(target.ref)),
    record.meta.new && readFleet({ ...target, fleet: [] }, { need: "reports", tolerant: true }),
  ]);
  const failures = mergeFailures(failuresIn(kept), fleet?.failures(record) ?? []);
  const present = (["new", "old"] as const).flatMap((role) => {
    const revision = record.meta[role]?.revision;
    const files = archived.find((entry) => entry.revision === revision)?.files ?? record.files[role];
    return revision === undefined ? [] : { revision, role, until: null, files: [...files.keys()].sort() };
  });
  const past = archived
    .filter(({ revision }) => !present.some((entry) => entry.revision === revision))
    .map(({ revision, was, at, files }): Omit<RevisionEntry, "bad"> => {
      const role = was === "old" || record.meta.old.ancestors.includes(revision) ? "past" : "abandoned";
      return { revision, role, until: at, files: [...files.keys()].sort() };
    });
  const revisions = [...present, ...past].map((entry) => ({ ...entry, bad: isMarkedBad(record, entry.revision) }));
  return { revisions, events, failures };
}

/** A record in a listing. One that cannot be read has only a problem. */
export type Listed =
  | (Summary & {
      readonly auto: boolean;
      readonly git: GitStatus | null;
      readonly lastEvent: RolloutEvent | null;
      readonly problem: null;
    })
  | (Ref & { readonly problem: string });

/** Every record of a namespace, or with undefined those of all namespaces that hashroll has written to. */
export async function list(store: Store, namespace: string | undefined): Promise<Listed[]> {
  const label = namespace === undefined && store.nodes ? `${KIND_LABEL}=record` : undefined;
  const broken: Listed[] = [];
  const configMaps = await store.list(namespace, label, (ref, problem) => broken.push({ ...ref, problem }));
  const desired = await listDesired(store, namespace);
  const listed = configMaps.filter(isRecord).map(async (configMap): Promise<Listed> => {
    const { namespace: home, name } = configMap.metadata;
    const decoded = decodeRecord(configMap);
    if (!decoded.record) return { name, namespace: home, problem: decoded.unusable.message };
    const { auto = false, events } = decoded.record.meta;
    const neighbours = desired.filter(({ metadata }) => metadata.namespace === home);
    return {
      ...summaryOf(configMap.metadata, decoded.record),
      auto,
      git: await readGit({ store, ref: configMap.metadata }, decoded.record, neighbours),
      lastEvent: events.at(-1) ?? null,
      problem: null,
    };
  });
  return [...(await Promise.all(listed)), ...broken].sort((a, b) => formatRef(a).localeCompare(formatRef(b)));
}

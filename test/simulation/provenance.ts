// Recovery does no harm: every set of files that a node loads has passed a stage, or is the candidate of a stage that
// selected it, or is what it had before. It is judged from what the world did, not from what the engine believes.
import { bucket } from "../../engine/bucket/index.js";
import { decodeRecord } from "../../engine/record/codec.js";
import { filesUnder, type ConfigMap } from "../../engine/record/configmap.js";
import { LAYOUT_FILE } from "../../engine/record/features.js";
import { NO_FILES, revisionOf, sameBytes, type Files } from "../../engine/record/files.js";
import { sealIsBroken, type RolloutRecord } from "../../engine/record/record.js";
import { FULL } from "../../engine/record/share.js";
import { describeConfig, natureOf } from "./configs.js";
import { STALE_VERSIONS } from "./link.js";
import type { Machine } from "./machine.js";
import type { World } from "./world.js";

/** The side with no files, on which a node has only its own. */
const NOTHING = revisionOf(NO_FILES);

interface Rights {
  /** The revisions that the node may run, each with the number of the record's version that last gave it that right. */
  readonly granted: Map<string, number>;
  /** What it had before an agent came. */
  own: Map<string, Uint8Array>;
  /** What it ran as it lost its state, and whether any record still told its agent whose files those were. */
  lost?: { files: Files; revision: string; started: string; isUnknowable: boolean };
  /** Files of lost states that no agent can tell from the node's own. */
  readonly leftovers: [string, Uint8Array][];
}

export class Provenance {
  private readonly sides = new Map<string, Files>([[NOTHING, NO_FILES]]);
  private readonly promoted = new Set<string>();
  private oldSinceVersion = 0;
  private removedAtVersion = 0;
  private readonly rights = new Map<Machine, Rights>();

  constructor(private readonly world: World) {}

  /** Files that a person starts, which the record may hold only by reference. */
  publish(files: Files): Files {
    this.sides.set(revisionOf(files), new Map([...files].filter(([name]) => name !== LAYOUT_FILE)));
    return files;
  }

  natureOf(revision: string | undefined): string {
    return natureOf(this.sides.get(revision) ?? NO_FILES);
  }

  onRecord(configMap: ConfigMap): void {
    const { versions, fleet } = this.world;
    const record = decodeRecord(configMap).record;
    const before = versions.length > 1 ? decodeRecord(versions.at(-2)).record : undefined;
    const revision = record?.meta.old.revision;
    if (this.world.isEditing || versions.length === 1) this.publish(filesUnder("old.", configMap));
    // The first old side is what the fleet ran when the story began.
    if (versions.length === 1 || (before?.cutoff === FULL && before.meta.new?.revision === revision))
      this.promoted.add(revision);
    // `revert --now` is a person's promotion of what was the old side before.
    if (record?.meta.old.reverts && before?.meta.old.ancestors.includes(revision) && !this.world.isEditing)
      this.promoted.add(revision);
    if (before?.meta.old.revision !== revision) this.oldSinceVersion = versions.length;
    for (const machine of fleet) this.grant(machine, configMap);
  }

  /** A target that no agent has written to. */
  onNewTarget(machine: Machine): void {
    const rights = this.rights.get(machine) ?? { granted: new Map(), own: new Map(), leftovers: [] };
    this.rights.set(machine, { ...rights, own: new Map(machine.files) });
    rights.granted.set(NOTHING, this.world.versions.length);
    this.grantRecent(machine);
  }

  onLostState(machine: Machine): void {
    const rights = this.rights.get(machine);
    const { files } = machine;
    const revision = [...rights.granted.keys()].find((each) => this.isSide(rights, files, each));
    // The originals were in the state.
    rights.own = new Map([...rights.own].filter(([name, bytes]) => sameBytes(files.get(name), bytes)));
    rights.lost = { files, revision, started: this.world.record?.meta.started, isUnknowable: false };
    // A file that is older than the record counts as the node's own, and the record's time is off by up to a second.
    const createdMs = Date.parse(this.world.record?.meta.events.find(({ action }) => action === "init")?.at);
    rights.leftovers.push(...machine.filesWrittenBy(createdMs));
    this.grantRecent(machine);
  }

  /** A node that is well on an old side has no reason to go back to anything from before it. */
  onReady(machine: Machine, revision: string): void {
    const { granted } = this.rights.get(machine);
    const since = (granted.get(revision) ?? 0) - STALE_VERSIONS;
    for (const [each, version] of granted) if (version < since) granted.delete(each);
    const { old } = this.world.record?.meta ?? {};
    if (old?.revision !== revision) return;
    for (const each of old.ancestors)
      if (each !== revision && granted.get(each) < this.oldSinceVersion) granted.delete(each);
  }

  onRecordRemoved(): void {
    this.removedAtVersion = this.world.versions.length;
  }

  onArrival(machine: Machine, configMap: ConfigMap, isStale: boolean): void {
    // A re-created record counts from the start, so a version of the deleted one can pass for a later one.
    if (this.world.versions.slice(0, this.removedAtVersion).includes(configMap)) return this.grant(machine, configMap);
    if (isStale) return;
    // A node cannot know that the version which selects it has been overtaken on its way.
    const { record } = decodeRecord(configMap);
    if (record) this.grantCandidate(machine, record);
  }

  onLoad(machine: Machine): void {
    const rights = this.rights.get(machine);
    const { loaded, name } = machine;
    for (const revision of rights.granted.keys()) if (this.isSide(rights, loaded, revision)) return;
    const isWhole = [...this.sides.keys()].some((revision) => this.isSide(rights, loaded, revision));
    const [promise, why] = isWhole ? ["harmless", "it has no right to"] : ["whole", "is no side over its own files"];
    this.world.fail(new Error(`${promise}: ${name} loaded ${describeConfig(loaded)}, which ${why}`));
  }

  isOn(machine: Machine, side: Files): boolean {
    return this.isSide(this.rights.get(machine), machine.loaded, revisionOf(side));
  }

  /** A stale read can show any of the last few versions. */
  private grantRecent(machine: Machine): void {
    for (const version of this.world.versions.slice(-STALE_VERSIONS)) this.grant(machine, version);
  }

  private grantCandidate(machine: Machine, { meta, cutoff }: RolloutRecord): void {
    if (meta.new && bucket(machine.name, meta.salt) < cutoff)
      this.rights.get(machine).granted.set(meta.new.revision, this.world.versions.length);
  }

  private grant(machine: Machine, configMap: ConfigMap): void {
    const { granted, lost, leftovers } = this.rights.get(machine);
    const { record } = decodeRecord(configMap);
    if (!record) return;
    const { old, new: candidate } = record.meta;
    const allow = (revision) => granted.set(revision, this.world.versions.length);
    this.grantCandidate(machine, record);
    // A node with no state has nothing to doubt an old side by.
    if (this.promoted.has(old.revision) || !machine.hasState) allow(old.revision);

    if (!lost || machine.hasState || lost.isUnknowable) return;
    const isIntact = !sealIsBroken(record, "old") && !sealIsBroken(record, "new");
    // Started afresh at 0%, the same files look like a first candidate that was copied from the node.
    const isRestarted = record.meta.started !== lost.started && record.meta.events.at(-1)?.action !== "retry";
    if (isIntact && (lost.revision === old.revision || (lost.revision === candidate?.revision && !isRestarted))) return;
    lost.isUnknowable = true;
    leftovers.push(...lost.files);
    allow(NOTHING);
  }

  /** Whether `files` is that side laid over the node's own files. */
  private isSide({ own, leftovers }: Rights, files: Files, revision: string): boolean {
    const side = this.sides.get(revision);
    if (!side) return false;
    for (const [name, bytes] of side) if (!sameBytes(files.get(name), bytes)) return false;
    for (const [name, bytes] of own) if (!side.has(name) && !sameBytes(files.get(name), bytes)) return false;
    const isLeftover = (name) => leftovers.some(([each, bytes]) => each === name && sameBytes(bytes, files.get(name)));
    return [...files.keys()].every((name) => side.has(name) || own.has(name) || isLeftover(name));
  }
}

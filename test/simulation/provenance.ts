// Recovery does no harm: every set of files that a service loads has passed a stage, or is the candidate of a stage that
// selected it, or is what it had before. It is judged from what the world did, not from what the engine believes.
import type { ConfigMap } from "../../engine/record/configmap.js";
import { LAYOUT_FILE } from "../../engine/record/features.js";
import { NO_FILES, revisionOf, sameBytes, type Files } from "../../engine/record/files.js";
import { LAG_MS } from "./checks.js";
import { describeConfig, STOCK, TEMPLATE } from "./configs.js";
import { STALE_VERSIONS } from "./link.js";
import type { Service } from "./service.js";
import { readStored, short, type Stored } from "./stored.js";
import type { TrackedRecord } from "./tracked-record.js";

/** The side with no files, on which a node has only its own. */
const NOTHING = revisionOf(NO_FILES);

/** The label that a template was rendered with, and the text before it. */
export const poolIn = (files: Files) => files.has(TEMPLATE) && String(files.get(TEMPLATE)).split(" ")[2];
const textOf = (template: Uint8Array | undefined) => String(template).split(" ", 2).join(" ");

function add(sets: Map<string, Set<string>>, key: string, value: string): void {
  sets.set(key, (sets.get(key) ?? new Set<string>()).add(value));
}

export class Provenance {
  /** The revisions that it may run, each with the record and the number of the version that last gave it that right. */
  private readonly granted = new Map<string, { record: TrackedRecord; version: number }>();
  /** What it had before an agent came. */
  private own = new Map<string, Uint8Array>();
  /** What it ran as it lost its state, and whether any record still told its agent whose files those were. */
  private lost: { files: Files; revision: string; started: string; isUnknowable: boolean } | undefined;
  /** Files of lost states that no agent can tell from the node's own. */
  private readonly leftovers: [string, Uint8Array][] = [];
  /** By revision: the labels that it has run it with, and those that it had while that was a candidate. */
  private readonly ranWith = new Map<string, Set<string>>();
  private readonly stagedWith = new Map<string, Set<string>>();
  /** The version of its record that its agent was last given. */
  private shown: Stored | undefined;
  /** The config that a revert has taken it off, as a short revision. */
  private hasLeft: string | undefined;

  /** Since its agent last began with no state, it has been well on an old side. */
  private hasRunWell = false;

  constructor(private readonly service: Service) {}

  isOn(revision: string): boolean {
    return this.isSide(this.service.loaded, revision);
  }

  /** A machine that is booting will load what is on its disk. */
  isOrBootsOn(revision: string): boolean {
    const { machine, loaded, files } = this.service;
    return this.isSide(machine.on ? loaded : files, revision);
  }

  /** Whether this is a file of a lost state, which no agent can tell from the node's own. */
  isLeftover(name: string, bytes: Uint8Array | undefined): boolean {
    return this.leftovers.some(([each, left]) => each === name && sameBytes(left, bytes));
  }

  onVersion(configMap: ConfigMap): void {
    this.grant(configMap);
    this.noteAnyWayBack(readStored(configMap));
    if (this.service.machine.cluster.writer.who === "kubectl") this.hasLeft = undefined;
  }

  /** A target that no agent has written to. */
  onNewTarget(): void {
    this.own = new Map(this.service.files);
    this.hasRunWell = false;
    this.allow(NOTHING);
    this.grantRecent();
  }

  onMoved(): void {
    this.hasLeft = undefined;
    this.grantRecent();
  }

  onRelabelled(): void {
    this.noteLabel(this.service.record.current);
    this.noteOtherRendering();
  }

  onLostState(): void {
    const { files, record } = this.service;
    // With the leftovers of an earlier loss, it may also pass for a side that has fewer files.
    const sizeOf = (each: string) => this.service.world.sides.get(each).size;
    const [revision] = [...this.granted.keys()]
      .filter((each) => this.isSide(files, each))
      .sort((a, b) => sizeOf(b) - sizeOf(a));
    // The originals were in the state.
    this.own = new Map([...this.own].filter(([name, bytes]) => sameBytes(files.get(name), bytes)));
    this.lost = { files, revision, started: record.current?.meta.started, isUnknowable: false };
    this.noteOtherRendering();
    this.ranWith.clear();
    this.hasRunWell = false;
    this.hasLeft = undefined;
    this.grantRecent();
  }

  /** A node that is well on an old side has no reason to go back to anything from before it. */
  onReady(revision: string): void {
    const { granted, service } = this;
    const { record, world, followsSinceMs } = service;
    // A report can arrive after the node has been given another target.
    if (!this.isOn(revision)) return;
    this.hasRunWell ||= revision !== NOTHING;
    // The versions of another record are counted apart.
    const since = granted.get(revision)?.record === record ? granted.get(revision).version - STALE_VERSIONS : 0;
    const { old } = record.current?.meta ?? {};
    const isBefore = (each: string, version: number) =>
      old?.revision === revision && old.ancestors.includes(each) && version < record.oldSinceVersion;
    const hasSettledHere = world.time.nowMs > Math.max(followsSinceMs, service.machine.cutUntilMs) + LAG_MS;
    for (const [each, by] of granted) {
      const hasLapsed = by.record === record ? by.version < since || isBefore(each, by.version) : hasSettledHere;
      if (hasLapsed && each !== revision) granted.delete(each);
    }
  }

  onArrival(configMap: ConfigMap, isStale: boolean): void {
    const record = this.service.machine.cluster.recordOf(configMap);
    if (!record) return;
    const stored = (this.shown = readStored(configMap));
    this.noteAnyWayBack(stored);
    // A re-created record counts from the start, so a version of the deleted one can pass for a later one.
    const isOfDeleted = record.removedAtVersion > 0 && record.versions.indexOf(configMap) < record.removedAtVersion;
    // Its agent has yet to hear that its Node points elsewhere.
    if (isOfDeleted || record !== this.service.record) this.grant(configMap, record);
    // A node cannot know that the version which selects it has been overtaken on its way.
    else if (stored && !isStale) this.grantCandidate(stored, record);
  }

  onLoad(): void {
    const { loaded, title, world } = this.service;
    const what = () => `${title} loaded ${describeConfig(loaded)}`;
    const revisions = [...this.granted.keys()].filter((each) => this.isSide(loaded, each));
    if (revisions.length === 0 && this.isOnRestOfSide()) return world.count("restsOfSides");
    if (revisions.length === 0) {
      const isWhole = [...world.sides.keys()].some((each) => this.isSide(loaded, each));
      const [check, why] = isWhole ? ["harmless", "it has no right to"] : ["whole", "is no side over its own files"];
      return world.require(false, check, () => `${what()}, which ${why}`);
    }
    const isBack = revisions.every((each) => short(each) === this.hasLeft);
    world.require(!isBack, "bad", () => `${what()}, which a revert had taken it off`);
    this.noteRevert();
    for (const revision of revisions) this.requireSameLabel(revision, what);
  }

  /** A node that has run no side well, and fails on an old side, tries that side without the files of its own kind. */
  private isOnRestOfSide(): boolean {
    const { loaded, world } = this.service;
    const withTemplateOf = (side?: Files) => new Map([...loaded, [TEMPLATE, side?.get(TEMPLATE)]]);
    const isRestOf = (revision: string) => this.isSide(withTemplateOf(world.sides.get(revision)), revision);
    const lacksTemplate = !loaded.has(TEMPLATE) || this.isLeftover(TEMPLATE, loaded.get(TEMPLATE));
    return !this.hasRunWell && lacksTemplate && [...this.granted.keys()].some(isRestOf);
  }

  /** Going back to a revision gives a node the files that it ran under it, whatever its labels are now. */
  private requireSameLabel(revision: string, what: () => string): void {
    const pool = poolIn(this.service.loaded);
    if (!pool || !this.service.world.sides.get(revision).has(TEMPLATE)) return;
    // What it ran before it lost its state was rendered by no agent that it has now.
    if (this.lost && poolIn(this.lost.files) === pool) return;
    const isKnown = (this.ranWith.get(revision)?.has(pool) ?? true) || this.stagedWith.get(revision)?.has(pool);
    this.service.world.require(isKnown, "labels", () => `${what()}, which passed no stage with that label`);
    add(this.ranWith, revision, pool);
  }

  private noteLabel(stored: Stored | undefined): void {
    if (stored?.meta.new && !stored.isRevert) add(this.stagedWith, stored.meta.new.revision, this.service.machine.pool);
  }

  /** With no state and another label, an agent does not recognise the files that it rendered. */
  private noteOtherRendering(): void {
    const { lost, service } = this;
    const pool = lost && !service.hasState && poolIn(lost.files);
    if (pool && pool !== service.machine.pool) this.leftovers.push(...lost.files);
  }

  /** Once it runs good files by a revert, it has no reason to load the bad ones again. */
  private noteRevert(): void {
    const { record, name, world } = this.service;
    const [given, shown] = [record.current?.sideFor(name), this.shown?.sideFor(name)];
    if (!given?.reverts || given.revision !== shown?.revision || !record.current.isIntact) return;
    if (this.isOn(given.revision) && world.natureOf(given.revision) === "good") this.hasLeft = given.reverts;
  }

  /** A revert was withdrawn, or a person staged the bad config again, or a version from before the revert came late. */
  private noteAnyWayBack(stored: Stored | undefined): void {
    if (this.hasLeft === undefined) return;
    if (!stored?.isIntact || short(stored.sideFor(this.service.name).revision) === this.hasLeft)
      this.hasLeft = undefined;
  }

  private allow(revision: string, record = this.service.record): void {
    this.granted.set(revision, { record, version: record.versions.length });
  }

  /** A stale read can show any of the last few versions. */
  private grantRecent(): void {
    for (const version of this.service.record.versions.slice(-STALE_VERSIONS)) this.grant(version);
  }

  private grantCandidate(stored: Stored, record: TrackedRecord): void {
    this.noteLabel(stored);
    if (stored.selects(this.service.name)) this.allow(stored.meta.new.revision, record);
  }

  private grant(configMap: ConfigMap, record = this.service.record): void {
    const stored = readStored(configMap);
    if (!stored) return;
    const { old, new: candidate, started, events } = stored.meta;
    const { hasState } = this.service;
    this.grantCandidate(stored, record);
    // A node with no state has nothing to doubt an old side by. Nor has one that is new to a group.
    const isNew = !hasState || this.service.world.shape.story === "groups";
    if (record.promoted.has(old.revision) || isNew) this.allow(old.revision, record);

    const { lost } = this;
    if (!lost || hasState || lost.isUnknowable) return;
    // A file of its own that equals one of the side looks like the side's.
    if (this.service.world.sides.get(lost.revision)?.has(STOCK[0]) && this.own.delete(STOCK[0]))
      this.leftovers.push([...STOCK]);
    // Started afresh at 0%, the same files look like a first candidate that was copied from the node.
    const isRestarted = started !== lost.started && events.at(-1)?.action !== "retry";
    const isHeld = lost.revision === old.revision || (lost.revision === candidate?.revision && !isRestarted);
    if (stored.isIntact && isHeld) return;
    lost.isUnknowable = true;
    this.leftovers.push(...lost.files);
    this.allow(NOTHING);
  }

  /** Whether `files` is that side laid over the node's own files. */
  private isSide(files: Files, revision: string): boolean {
    const { own } = this;
    const side = this.service.world.sides.get(revision);
    if (!side) return false;
    for (const [name, bytes] of side) {
      const isSame = name === TEMPLATE ? textOf(files.get(name)) === textOf(bytes) : sameBytes(files.get(name), bytes);
      if (!isSame && name !== LAYOUT_FILE) return false;
    }
    for (const [name, bytes] of own) if (!side.has(name) && !sameBytes(files.get(name), bytes)) return false;
    return [...files.keys()].every((name) => side.has(name) || own.has(name) || this.isLeftover(name, files.get(name)));
  }
}

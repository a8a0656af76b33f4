// A record as it is stored. The checks read `rollout.json` themselves, so that they do not share the engine's idea of it.
import { bucketOf } from "../../engine/fleet/placement.js";
import { decodeRecord } from "../../engine/record/codec.js";
import { filesUnder, type ConfigMap } from "../../engine/record/configmap.js";
import { revisionOf } from "../../engine/record/files.js";

export const FULL = 1_000_000;
export const short = (revision: string) => revision.slice(0, 12);

export class Stored {
  /** `rollout.json`. */
  readonly meta;
  readonly cutoff: number;
  /** As reports name it. Undefined with no candidate. */
  readonly attempt: string | undefined;
  readonly isPatched: boolean;
  readonly phase: "stable" | "progressing" | "paused" | "rolled-back";
  private intact: boolean | undefined;

  constructor(private readonly configMap: ConfigMap) {
    const meta = (this.meta = JSON.parse(configMap.data["rollout.json"]));
    this.cutoff = Math.round((Number(configMap.data.percent) * FULL) / 100);
    this.attempt = meta.new && `${meta.attempt}-${short(meta.new.revision)}-${Date.parse(meta.started).toString(36)}`;
    const isHeldForPatch = meta.holds?.some(({ kind }) => kind === "patch") ?? false;
    this.isPatched = meta.new !== undefined && (meta.written !== this.cutoff || isHeldForPatch);
    this.phase = !meta.new ? "stable" : this.isPatched ? "paused" : meta.phase;
  }

  get isRevert(): boolean {
    return this.meta.new?.reverts !== undefined;
  }

  /** A revert has begun, and nobody has withdrawn it. */
  get isReverting(): boolean {
    return this.isRevert && !this.meta.closed && !this.meta.retreat && !this.isPatched;
  }

  get isRetired(): boolean {
    return this.meta.requires.includes("retired");
  }

  /** Neither side was edited in place. */
  get isIntact(): boolean {
    const matches = (side: string) => {
      const [seal, files] = [this.meta[side], filesUnder(`${side}.`, this.configMap)];
      return !seal || (seal.ref === undefined ? revisionOf(files) === seal.revision : files.size === 0);
    };
    return (this.intact ??= matches("old") && matches("new"));
  }

  placeOf(node: string): number {
    return bucketOf(node, this.meta);
  }

  selects(node: string): boolean {
    return this.meta.new !== undefined && this.placeOf(node) < this.cutoff;
  }

  /** The seal of the side that it gives this node. */
  sideFor(node: string) {
    return this.selects(node) ? this.meta.new : this.meta.old;
  }

  marksBad(revision: string): boolean {
    return this.meta.bad?.includes(short(revision)) ?? false;
  }

  describe(): string {
    const { attempt, old, new: candidate, progress, reason, frozen } = this.meta;
    const sides = `${short(old.revision)}${candidate ? `${this.isRevert ? " back" : ""} to ${short(candidate.revision)}` : ""}`;
    const marks = [progress?.baking && "baking", frozen && "frozen", this.isRetired && "retired", reason?.message];
    return [this.phase, sides, `attempt ${attempt}`, ...marks.filter(Boolean)].join(", ");
  }
}

const known = new WeakMap<ConfigMap, Stored | undefined>();

/** Undefined for a record that is missing or cannot be read. */
export function readStored(configMap: ConfigMap | undefined): Stored | undefined {
  if (!configMap) return undefined;
  if (!known.has(configMap)) known.set(configMap, decodeRecord(configMap).record && new Stored(configMap));
  return known.get(configMap);
}

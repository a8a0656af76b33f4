// What a kubelet of one release has: its fields and its feature gates.
import { FIELDS_SINCE, GATES, KUBELET_FIELDS, MINORS } from "./fields.js";
import { LATER_RELEASES } from "./later-releases.js";
import type { Struct } from "./types.js";

export interface FeatureGate {
  readonly byDefault: boolean;
  /** A kubelet stops if it is set to anything but its default. */
  readonly locked: boolean;
}

export interface Release {
  /** Such as "1.34". */
  readonly name: string;
  /** Nodes run this release, and all that it has is known. Otherwise a name that is not known is left to them. */
  readonly isCertain: boolean;
  readonly gates: ReadonlyMap<string, FeatureGate>;
  /** The later release that brings this field, if this one lacks it. */
  comesIn(field: string): string | undefined;
}

const later = [...LATER_RELEASES];
const laterFields = later.flatMap(([minor, { fields }]) => Object.entries(fields).map((entry) => ({ minor, entry })));
const SINCE = new Map([
  ...Object.entries(FIELDS_SINCE),
  ...laterFields.map(({ minor, entry }) => [entry[0], minor] as const),
]);
const [OLDEST, NEWEST_RUN] = [Math.min(...MINORS), Math.max(...MINORS)];

/** Of every release. */
export const ALL_FIELDS: Struct = { ...KUBELET_FIELDS, ...Object.fromEntries(laterFields.map(({ entry }) => entry)) };

/** 34 for "v1.34.3-eks-1" or "1.34". */
export function minorOf(version: string): number | undefined {
  const minor = /\bv?1\.(\d+)/.exec(version)?.[1];
  return minor === undefined ? undefined : Number(minor);
}

/** `history` is like "1.31 off, 1.33 on". */
export function stateIn(history: string | undefined, minor: number): string | undefined {
  const state = history?.split(", ").findLast((step) => (minorOf(step) ?? Infinity) <= minor);
  return state?.endsWith("absent") ? undefined : state?.split(" ")[1];
}

function gatesOf(minor: number): Map<string, FeatureGate> {
  const known = Object.entries(GATES).map(([name, history]) => [name, stateIn(history, Math.max(minor, OLDEST))]);
  const changes = later.flatMap(([since, { gates }]) => (since <= minor ? Object.entries(gates) : []));
  const changed = changes.flatMap(([state, names]) => names.split(/\s+/).map((name) => [name, state]));
  return new Map(
    [...known, ...changed].flatMap(([name, state]) =>
      name && state ? [[name, { byDefault: state.endsWith("on"), locked: state.startsWith("locked") }]] : [],
    ),
  );
}

/** With no version, the gates are those of the newest release that was run, and any release's field is taken. */
export function releaseOf(version?: string): Release {
  const minor = minorOf(version ?? "");
  return {
    name: `1.${minor ?? NEWEST_RUN}`,
    isCertain: minor !== undefined && MINORS.includes(minor),
    gates: gatesOf(minor ?? NEWEST_RUN),
    comesIn(field) {
      const since = SINCE.get(field) ?? 0;
      return since > (minor ?? Infinity) ? `1.${since}` : undefined;
    },
  };
}

/** One for each minor release among these versions, or the one for no version. */
export function releasesOf(versions: readonly string[]): Release[] {
  const minors = [...new Set(versions.flatMap((version) => minorOf(version) ?? []))].sort((a, b) => a - b);
  return minors.length === 0 ? [releaseOf()] : minors.map((minor) => releaseOf(`1.${minor}`));
}

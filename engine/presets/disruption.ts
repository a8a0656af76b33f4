// What a change takes, as far as its two sides tell. Each agent decides for its own node, and may find more or less.
import { HashrollError } from "../base/errors.js";
import type { Kind } from "../layout/kinds.js";
import type { NodeFiles } from "../layout/node-files.js";
import { sideFrom, varies } from "../layout/side.js";
import { mostDisruptive, type Disruption } from "../record/disruption.js";
import { LAYOUT_FILE } from "../record/features.js";
import { sameBytes, type Files } from "../record/files.js";
import { filesFor } from "./changes.js";
import { PRESET_NAMES } from "./names.js";
import { PRESETS } from "./registry.js";

/** What the layout of `side` declares for the files that are not as in `other`. */
function declaredIn(side: Files, other: Files): Disruption[] {
  if (!side.has(LAYOUT_FILE)) return [];
  const differs = (path: string) => !sameBytes(side.get(path), other.get(path));
  try {
    const changing = sideFrom(side).files.filter(
      (file) => differs(file.path) || (varies(file) && differs(LAYOUT_FILE)),
    );
    return changing.map(({ disruption }) => disruption);
  } catch (error) {
    // A bad layout on the old side must not keep anyone from leaving it.
    if (error instanceof HashrollError) return [];
    throw error;
  }
}

function knownToPresets(old: Files, candidate: Files): Disruption[] {
  return PRESET_NAMES.flatMap(
    (name) => PRESETS[name].disruption?.(filesFor(name, old), filesFor(name, candidate)) ?? [],
  );
}

export function disruptionOf(old: Files, candidate: Files): Disruption {
  const declared = [...declaredIn(candidate, old), ...declaredIn(old, candidate)];
  return mostDisruptive([...knownToPresets(old, candidate), ...declared]);
}

/** Undefined if none of its files changes. */
function disruptionOnNode(old: NodeFiles, candidate: NodeFiles): Disruption | undefined {
  const changed = [...old.keys(), ...candidate.keys()].filter((name) => !sameBytes(old.get(name), candidate.get(name)));
  const declared = changed.flatMap((name) => [old, candidate].flatMap(({ layout }) => layout?.disruptions[name] ?? []));
  return changed.length === 0 ? undefined : mostDisruptive([...knownToPresets(old, candidate), ...declared]);
}

/** Which of these nodes need each. `kinds` is undefined where neither side has a layout. */
export function nodesByDisruption(
  old: Files,
  candidate: Files,
  kinds: readonly Kind[] | undefined,
  names: readonly string[],
) {
  const needing: Record<Disruption, string[]> = { restart: [], drain: [], reboot: [] };
  const moving = new Set(names);
  for (const kind of kinds ?? [{ old, candidate, nodes: names.map((name) => ({ name })) }]) {
    const disruption = disruptionOnNode(kind.old, kind.candidate);
    for (const { name } of kind.nodes) if (disruption && moving.has(name)) needing[disruption].push(name);
  }
  return needing;
}

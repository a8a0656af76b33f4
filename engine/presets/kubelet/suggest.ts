import { distance } from "fastest-levenshtein";
import { ALL_FIELDS } from "./releases.js";
import type { Setting } from "./settings.js";
import { isStruct, type FieldType } from "./types.js";

const MAX_EDITS = 3;
const FIELD_PATHS = pathsOf(ALL_FIELDS, []);

function pathsOf(type: FieldType, path: string[]): string[][] {
  if (Array.isArray(type)) return pathsOf(type[0], path);
  if (!isStruct(type) || type["*"]) return [];
  return Object.entries(type).flatMap(([name, child]) => [[...path, name], ...pathsOf(child, [...path, name])]);
}

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  let best: string | undefined;
  let fewest = Math.min(MAX_EDITS, Math.ceil(word.length / 4)) + 1;
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= fewest) continue;
    const edits = distance(word.toLowerCase(), candidate.toLowerCase());
    if (edits < fewest) [best, fewest] = [candidate, edits];
  }
  return best;
}

/** The field that an unknown key was probably meant for: one of its name elsewhere, or one of a similar name. */
export function intendedField({ path, known }: Setting): { key: string; misplaced: boolean } | undefined {
  const parent = path.slice(0, known).join(".");
  // Flags spell the same names with hyphens, and `a.b: 1` is a common try at nesting.
  const name = (path[known] ?? "").replaceAll(/[-_]/g, "").split(".").at(-1) ?? "";
  const isSibling = (other: string[]) => other.slice(0, -1).join(".") === parent;
  const ranked = [...FIELD_PATHS.filter(isSibling), ...FIELD_PATHS.filter((other) => !isSibling(other))];
  const names = ranked.map((other) => other.at(-1) ?? "");
  const match = nearest(name, names);
  const field = ranked.find((other) => other.at(-1) === match);
  return field && { key: field.join("."), misplaced: !isSibling(field) && match === name };
}

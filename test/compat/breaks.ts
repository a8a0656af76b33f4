// What "compatible" means for a JSON value: all that the release gave is still given. More may be.

/** Words for people, which may be put better. Programs read the codes beside them. */
const PROSE = new Set(["message", "next", "fix", "activity", "problem", "text", "script", "version"]);
/** Values that differ from one run or one machine to the next. */
const VARYING = new Set(["bakeLeftMs", "heardMs", "location", "flags", "by", "cpus", "memoryMi"]);
/** Lists that a later version may add to. Every other list must keep its length. */
const GROWING = new Set(["checks", "gates", "verdicts", "findings", "items", "metrics", "removed"]);

/** Exports that no release's manual showed. The changelog says what takes their place. */
export const WITHDRAWN = /^(LAYOUT_FILE|factsOf|fieldChanges|fieldsToAllow|knownNodes|knownOldSide|previewKinds)\b/;

const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;
/** An attempt's id ends in the time at which it began. */
const ATTEMPT_TIME = /(?<=^\d+-[0-9a-f]{12}-)[0-9a-z]+$/;

/** fbfb517 put two keys in a strategy only so that older drivers would refuse the record. CHANGELOG.md has the upgrade step. */
function withoutMarkers(strategy) {
  if (kindOf(strategy) !== "object") return strategy;
  const { frozen, reverting, ...rest } = strategy;
  return Object.keys(rest).length > 0 ? rest : undefined;
}

/** The value, with a placeholder for each part that a program cannot count on. */
export function essenceOf(value: unknown) {
  const replace = (key: string, part: unknown) => {
    if (key === "standing" || key === "strategy") part = withoutMarkers(part);
    if (key === "warnings" && Array.isArray(part)) return [];
    if (typeof part === "object" || part === undefined) return part;
    // A report's `reason` is a code, and a verdict's is a sentence.
    const isSentence = key === "reason" && String(part).includes(" ");
    if (String(part).startsWith("<")) return part;
    if (isSentence || PROSE.has(key) || VARYING.has(key)) return `<${typeof part}>`;
    if (typeof part !== "string") return part;
    return part.replace(TIME, "<time>").replace(ATTEMPT_TIME, "<time>");
  };
  return JSON.parse(JSON.stringify(value ?? null, replace));
}

function kindOf(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "list" : typeof value;
}

/** A line for each way in which `now` fails a program that was written against `released`. */
export function breaksBetween(released: unknown, now: unknown): string[] {
  return breaksAt("", "", essenceOf(released), essenceOf(now));
}

function breaksAt(path: string, key: string, released: unknown, now: unknown): string[] {
  const changed = [`${path}: was ${JSON.stringify(released)}, is ${JSON.stringify(now)}`];
  if (kindOf(released) !== kindOf(now)) return changed;

  if (Array.isArray(released) && Array.isArray(now)) {
    const compare = (index: number, other: unknown) => breaksAt(`${path}[${index}]`, "", released[index], other);
    if (GROWING.has(key)) {
      const isKept = (index: number) => now.some((other) => compare(index, other).length === 0);
      return released.flatMap((_, index) => (isKept(index) ? [] : compare(index, now[index])));
    }
    return released.length === now.length ? now.flatMap((other, index) => compare(index, other)) : changed;
  }
  if (kindOf(released) === "object") {
    const kept = Object.entries(released).filter(([field]) => !WITHDRAWN.test(field));
    return kept.flatMap(([field, value]) => breaksAt(`${path}.${field}`, field, value, now[field]));
  }
  return released === now ? [] : changed;
}

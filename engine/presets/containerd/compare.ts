// Judges a change by what the node's own containerd makes of the files before it and after it.
//
// containerd drops a key that it does not know in silence, renames the keys of an older config version, and merges
// drop-ins in a way that differs by release. None of that is copied here. To learn where a setting ends up, it is given
// another value: whatever then moves in containerd's dump is its place. A setting with no place is ignored.
import { distance } from "fastest-levenshtein";
import type { TomlTable } from "smol-toml";
import { listSome, quote } from "../../base/text.js";
import type { Files } from "../../record/files.js";
import { isAllowed } from "../finding.js";
import type { Setting, Settings } from "../flat-settings.js";
import { parseGoDuration } from "../kubelet/types.js";
import { conflictsIn, defaultRuntimeOf, valueEnding, type Values } from "./conflicts.js";
import { riskOf } from "./risks.js";
import { isEmpty, isTable, leavesOf, withOtherValue } from "./settings.js";

/** What containerd loads from a folder of these files, or its reason for rejecting them. */
export type Load = (files: Files) => Promise<TomlTable | string>;

export interface Comparison {
  /** The whole folder, before the change and after it, and with nothing set. */
  readonly now: Files;
  readonly next: Files;
  readonly bare: Files;
  /** What the change asks for: settings of `next` that are new, and settings of `now` that are meant to go. */
  readonly set: Settings;
  readonly dropped: Settings;
  /** All that the side sets. A file of the node's own that comes back is not among them, and is taken as it is. */
  readonly side: Settings;
}

export interface Loaded {
  /** Undefined if containerd rejects the files that are there now. */
  readonly before: Values | undefined;
  readonly after: Values;
}

/** These say how to read the files, and a dump does not repeat them. */
const ABOUT_FILES = ["version", "imports"];
const SECRET = /auth|password|token|header/i;

const shortName = (key: string) => key.replace(/^plugins\.io\.containerd\.[\w.-]+?\.v\d\./, "");
const lastName = (key: string) => key.slice(key.lastIndexOf(".") + 1);
const shown = (key: string, value = "") => (SECRET.test(key) ? "a hidden value" : quote(value, 50));
const pluginsOf = ({ plugins }: TomlTable) => (isTable(plugins) ? plugins : {});

function isSameValue(one = "", other = ""): boolean {
  return one === other || (isEmpty(one) && isEmpty(other)) || (parseGoDuration(one) ?? NaN) === parseGoDuration(other);
}

export function differingKeys(one: Values, other: Values): string[] {
  return [...new Set([...one.keys(), ...other.keys()])].filter((key) => !isSameValue(one.get(key), other.get(key)));
}

/** A dump repeats the section of a plugin that containerd does not have. */
function valuesIn(dump: TomlTable, defaults: TomlTable): Values {
  const plugins = Object.entries(pluginsOf(dump)).filter(([name]) => name in pluginsOf(defaults));
  return new Map(
    leavesOf({ ...dump, plugins: Object.fromEntries(plugins) }).filter(([key]) => !ABOUT_FILES.includes(key)),
  );
}

/** A config that was printed by another release is full of empty settings that this one lacks. They ask for nothing. */
function asksForNothing(key: string, { value }: Setting, loaded: Values): boolean {
  const isMeant = ([other, its]: [string, string]) => !isEmpty(its) && distance(lastName(key), lastName(other)) === 1;
  return isEmpty(value) && isEmpty(loaded.get(key) ?? "") && (value === "" || ![...loaded].some(isMeant));
}

function describeIgnored([key, { file, value }]: [string, Setting], loaded: Values): string {
  if (!loaded.has(key)) return `${file} sets ${key}, which containerd does not load`;
  return `${file} sets ${key} to ${shown(key, value)}, and containerd loads ${shown(key, loaded.get(key))}`;
}

function describeUnasked(keys: readonly string[], before: Values, after: Values): string {
  const riskiestFirst = keys.toSorted((a, b) => Number(!riskOf(a, before.get(a))) - Number(!riskOf(b, before.get(b))));
  const changes = riskiestFirst.map(
    (key) => `${shortName(key)} from ${shown(key, before.get(key))} to ${shown(key, after.get(key))}`,
  );
  return `This would also change ${listSome(changes, 5)}. Repeat in the side's file what must stay. Before release 2, a drop-in replaces the whole of each plugin's section that it mentions.`;
}

/** What is wrong with the result, and was not before. */
function newConflict({ before, after }: Loaded): string | undefined {
  const problemsOf = (values: Values) => {
    const [runtime, conflicts] = [defaultRuntimeOf(values), conflictsIn(values).map(({ message }) => message)];
    const hasType = valueEnding(values, `runtimes.${runtime}.runtime_type`) !== "";
    return hasType
      ? conflicts
      : [...conflicts, `The runtime ${runtime} would have no runtime_type, so no pod could start.`];
  };
  const known = before ? problemsOf(before) : [];
  return problemsOf(after).find((problem) => !known.includes(problem));
}

/** What containerd loads before and after, or why the change is refused. `allow` has keys that may be ignored or lost. */
export async function compare(change: Comparison, load: Load, allow: readonly string[]): Promise<Loaded | string> {
  const defaults = await load(change.bare);
  if (typeof defaults === "string") return `This node's containerd rejects even an empty config: ${defaults}.`;
  const valuesOf = async (files: Files) => {
    const dump = await load(files);
    return typeof dump === "string" ? dump : valuesIn(dump, defaults);
  };
  const [present, after] = [await valuesOf(change.now), await valuesOf(change.next)];
  if (typeof after === "string") return `This node's containerd rejects it: ${after}.`;
  const before = typeof present === "string" ? undefined : present;

  const asked = new Set<string>();
  /** Notes the places of a setting as asked for, and says whether it has any. */
  async function ask([key, { file, value }]: [string, Setting], files: Files, loaded: Values): Promise<boolean> {
    const isPlain = ABOUT_FILES.includes(key) || (loaded.has(key) && isSameValue(value, loaded.get(key)));
    const other = isPlain ? undefined : await valuesOf(withOtherValue(files, file, key));
    // To reject the other value, containerd had to read it.
    const places = typeof other === "object" ? differingKeys(loaded, other) : [key];
    places.forEach((place) => asked.add(place));
    return places.length > 0;
  }

  const ignored: string[] = [];
  for (const [key, setting] of change.set) {
    const mayBeIgnored = !change.side.has(key) || isAllowed(key, allow) || asksForNothing(key, setting, after);
    if (!(await ask([key, setting], change.next, after)) && !mayBeIgnored)
      ignored.push(describeIgnored([key, setting], after));
  }
  if (ignored.length > 0)
    return `${listSome(ignored)}. Check the spelling, the version, and that imports names the file.`;

  if (before) {
    const byDefault = valuesIn(defaults, defaults);
    // A file that writes a table, such as a runtime's, empties the defaults in it. containerd fills those in as it starts.
    const isOnlyDefault = (key: string) => before.get(key) === byDefault.get(key) && isEmpty(after.get(key) ?? "");
    const changed = differingKeys(before, after).filter((key) => !isOnlyDefault(key) && !isAllowed(key, allow));
    const unasked = () => changed.filter((key) => !asked.has(key));
    for (const entry of change.dropped) if (unasked().length > 0) await ask(entry, change.now, before);
    // A setting that the side had all along may only now take effect.
    for (const entry of change.side) {
      if (unasked().some((key) => after.get(key) === entry[1].value)) await ask(entry, change.next, after);
    }
    if (unasked().length > 0) return describeUnasked(unasked(), before, after);
  }
  return newConflict({ before, after }) ?? { before, after };
}

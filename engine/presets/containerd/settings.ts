// containerd's files: its config with any drop-ins, and under certs.d what it reads afresh at every pull.
import { createHash } from "node:crypto";
import { parse, stringify, TomlError, type TomlTable, type TomlValue } from "smol-toml";
import { badInput, firstLineOf } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { decodeText } from "../../base/text.js";
import type { Files } from "../../record/files.js";
import type { Setting, Settings } from "../flat-settings.js";

export const MAIN_FILE = "config.toml";
export const REGISTRY_FOLDER = "certs.d";
export const HOSTS_FILE = "hosts.toml";

export const isRegistryFile = (path: string) =>
  path.startsWith(`${REGISTRY_FOLDER}/`) || `/${path}`.endsWith(`/${HOSTS_FILE}`);

/** What config_path must name for a registry's file to be read. Undefined if it is not at FOLDER/HOST/NAME. */
export function registryFolderOf(path: string): string | undefined {
  const folder = path.split("/").slice(0, -2).join("/");
  return folder === "" || folder.startsWith(`${REGISTRY_FOLDER}/`) ? undefined : folder;
}

export const isConfigFile = (path: string) => path.endsWith(".toml") && !isRegistryFile(path);

/** Throws `unparsable`, with the line. */
export function parseToml(bytes: Uint8Array): TomlTable {
  const text = decodeText(bytes);
  if (!Buffer.from(text).equals(bytes))
    throw badInput("unparsable", "It has a byte order mark or is not UTF-8, which containerd 2 cannot read.");
  try {
    return parse(text, { integersAsBigInt: true, maxDepth: LIMITS.nestingDepth });
  } catch (cause) {
    const where = cause instanceof TomlError ? `Line ${cause.line}: ` : "";
    throw badInput("unparsable", `${where}${firstLineOf(cause)}.`, { cause });
  }
}

export function isTable(value: unknown): value is TomlTable {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function textOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(textOf).join(", ")}]`;
  if (isTable(value))
    return `{${leavesOf(value)
      .map(([key, text]) => `${key} = ${text}`)
      .join(", ")}}`;
  return String(value);
}

/** Every value of a table and of the tables in it, as text, by its dotted key. */
export function leavesOf(table: TomlTable, prefix = ""): [string, string][] {
  if (prefix.length > LIMITS.expressionLength) throw badInput("unparsable", "Its tables are nested too deeply.");
  return Object.entries(table).flatMap(([key, value]): [string, string][] =>
    isTable(value) ? leavesOf(value, `${prefix}${key}.`) : [[prefix + key, textOf(value)]],
  );
}

export const isEmpty = (value: string) => ["", "0", "0s", "false", "[]"].includes(value);

/** The items of a list as `leavesOf` writes it. Any other value is one item. */
export const itemsOf = (value = "") =>
  value
    .replace(/^\[(.*)\]$/, "$1")
    .split(", ")
    .filter(Boolean);

export const valuesOf = (settings: Settings) => new Map([...settings].map(([key, { value }]) => [key, value]));

/** Of the same type. A duration with a 1 before it is still a duration. */
function otherThan(value: TomlValue): TomlValue {
  if (typeof value === "boolean") return !value;
  if (typeof value === "bigint") return value + 1n;
  if (typeof value === "number") return value + 1;
  if (Array.isArray(value)) return value.length > 0 ? [] : ["1"];
  return typeof value === "string" ? `1${value}` : value;
}

/** These files, with one setting of one of them changed. */
export function withOtherValue(files: Files, file: string, key: string): Files {
  const changed = (table: TomlTable, prefix: string): TomlTable =>
    Object.fromEntries(
      Object.entries(table).map(([name, value]) => {
        if (isTable(value)) return [name, changed(value, `${prefix}${name}.`)];
        return [name, prefix + name === key ? otherThan(value) : value];
      }),
    );
  const table = changed(parseToml(files.get(file) ?? new Uint8Array()), "");
  return new Map(files).set(file, Buffer.from(stringify(table, { numbersAsFloat: true })));
}

function settingsIn(file: string, bytes: Uint8Array): [string, string][] {
  if (isRegistryFile(file)) return [];
  // Such a file, a runtime spec for one, is read only because a setting names it. It counts as one value.
  if (!isConfigFile(file)) return [[file, `file ${createHash("sha256").update(bytes).digest("hex").slice(0, 12)}`]];
  try {
    return leavesOf(parseToml(bytes));
  } catch {
    // The lint and the agent's check each report a file that does not parse.
    return [];
  }
}

/** The main file, and over it each drop-in in the order of their names. */
export function containerdSettings(files: Files): Map<string, Setting> {
  const rank = (path: string) => (path === MAIN_FILE ? "" : path);
  const inOrder = [...files].sort(([a], [b]) => (rank(a) < rank(b) ? -1 : 1));
  return new Map(
    inOrder.flatMap(([file, bytes]) => settingsIn(file, bytes).map(([key, value]) => [key, { file, value }] as const)),
  );
}

// The files of sysctl.d, read as systemd-sysctl reads them at boot.
import picomatch from "picomatch";
import { decodeText, quote } from "../../base/text.js";
import type { Files } from "../../record/files.js";
import type { Setting } from "../flat-settings.js";
import { normalizeValue } from "./values.js";

export interface KernelSetting extends Setting {
  /** A name or a pattern, with dots between its parts. A dot inside a part, as in a VLAN's name, is a slash. */
  readonly key: string;
  readonly line: number;
  /** It was written with a leading "-", so a kernel may lack it or refuse it. */
  readonly isOptional: boolean;
  /** It was written as "-KEY" with no value, which keeps every pattern off that key. */
  readonly isExclusion: boolean;
}

/** By key, in the order that they are set. */
export type KernelSettings = ReadonlyMap<string, KernelSetting>;

export interface SysctlFile {
  readonly settings: readonly KernelSetting[];
  readonly problems: readonly string[];
}

/** Each one multiplies the work of a match that fails. */
const MAX_WILDCARDS = 4;

/** Turns a key into the path of its file under /proc/sys, and such a path into its key. */
export const swapSeparators = (key: string) => key.replace(/[./]/g, (separator) => (separator === "." ? "/" : "."));

export const isPattern = (key: string) => /[*?[]/.test(key);

/** Tests paths, as glob(7) does. */
export const globMatcher = (pattern: string) =>
  picomatch(pattern, { noextglob: true, noglobstar: true, nonegate: true, posix: true });

export const matches = (pattern: string, key: string) => globMatcher(swapSeparators(pattern))(swapSeparators(key));

export const isReadAtBoot = (path: string) => /^[^/.][^/]*\.conf$/.test(path);

function keyProblem(key: string): string | undefined {
  const parts = swapSeparators(key).split("/");
  const characters = isPattern(key) ? /^[-\w.:@+*?[\]!^{},]+$/ : /^[-\w.:@+]+$/;
  const isPart = (part: string) => characters.test(part) && !/^\.+$/.test(part);
  if (parts.length < 2 || !parts.every(isPart)) return `${quote(key)} is not a kernel setting's name`;
  if (key.split(/[*{]/).length - 1 > MAX_WILDCARDS) return `${quote(key)} has more than ${MAX_WILDCARDS} wildcards`;
  return /^[a-z*?[{]/.test(key) ? undefined : `${quote(key)} must be in lower case`;
}

export function parseSysctl(file: string, bytes: Uint8Array): SysctlFile {
  const settings: KernelSetting[] = [];
  const problems: string[] = [];
  const text = decodeText(bytes);
  if (!Buffer.from(text).equals(bytes))
    problems.push("It has a byte order mark or is not UTF-8, so a node would misread it at boot.");
  for (const [index, written] of text.split(/\r\n?|\n/).entries()) {
    const [line, statement] = [index + 1, written.trim()];
    if (statement === "" || /^[#;]/.test(statement)) continue;
    const [, minus, name = "", value] = /^(-?)([^=]*)(?:=(.*))?$/s.exec(statement) ?? [];
    const [typed, isOptional, isExclusion] = [name.trim(), minus === "-", value === undefined];
    const key = /^[^./]*\//.test(typed) ? swapSeparators(typed) : typed;
    const problem =
      isExclusion && !isOptional ? `expected KEY = VALUE, and found ${quote(statement)}` : keyProblem(key);
    if (problem !== undefined) problems.push(`Line ${line}: ${problem}.`);
    else if (/\s[#;]/.test(value ?? "")) problems.push(`Line ${line}: a comment must have a line of its own.`);
    else settings.push({ file, line, key, value: normalizeValue(value ?? ""), isOptional, isExclusion });
  }
  return { settings, problems };
}

/** Of two files that set one key, the later name wins. */
export function kernelSettings(files: Files): KernelSettings {
  const inOrder = [...files].filter(([path]) => isReadAtBoot(path)).sort(([a], [b]) => (a < b ? -1 : 1));
  const settings = new Map<string, KernelSetting>();
  for (const setting of inOrder.flatMap(([path, bytes]) => parseSysctl(path, bytes).settings)) {
    // A new value takes its own place in the order. A repeated one keeps the first place.
    if (settings.get(setting.key)?.value !== setting.value) settings.delete(setting.key);
    settings.set(setting.key, setting);
  }
  return settings;
}

/** The line that gives a key its value: one that names it, or else the last pattern that matches it. */
export function settingFor(settings: KernelSettings, key: string): KernelSetting | undefined {
  const isMatch = (setting: KernelSetting) =>
    isPattern(setting.key) && !setting.isExclusion && matches(setting.key, key);
  const setting = settings.get(key) ?? [...settings.values()].findLast(isMatch);
  return setting?.isExclusion ? undefined : setting;
}

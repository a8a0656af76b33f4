// Signs, in any program's files, that a directory holds something other than its author meant.
import { findLookAlike } from "../base/look-alikes.js";
import { decodeText } from "../base/text.js";
import type { NodeFacts } from "../layout/node-files.js";
import { sideFrom, varies } from "../layout/side.js";
import { LAYOUT_FILE } from "../record/features.js";
import type { Files } from "../record/files.js";
import type { Finding } from "./finding.js";

/** What people and merge tools add to the name of a copy, with any number or date after it. */
const COPY_WORD = String.raw`(?:old|bak|bk|bkp|backup|orig|original|save|saved|copy|prev|previous|disabled|tmp|temp|new|dist|sample|example|ucf-[a-z]+|pac(?:new|save))[-_.\d]{0,24}`;
/** `a.conf.old`, `a.conf-backup2`, `a.conf.1`, `a.conf.2024-05-01`. */
const AFTER_EXTENSION = new RegExp(String.raw`^(.+\.[a-z]+)[-_.](?:${COPY_WORD}|\d[-_.\dT]{0,24})$`, "i");
/** `a.old.conf`, `a-copy.conf`, and Git's `a_BACKUP_1234.conf`. */
const BEFORE_EXTENSION = new RegExp(String.raw`^(.+)[-_.](?:${COPY_WORD}|(?:base|local|remote)_\d+)(\.[a-z]+)$`, "i");
/** These endings mark a leftover even when the file that it was a copy of has gone. */
const LEFT_BEHIND = /\.[a-z]+\.(?:old|backup|save|disabled)$/i;

function leftoverMessage(name: string, files: Files): string | undefined {
  const originals = [name.replace(AFTER_EXTENSION, "$1"), name.replace(BEFORE_EXTENSION, "$1$2")];
  const original = originals.find((each) => each !== name && files.has(each));
  if (original === undefined && !LEFT_BEHIND.test(name)) return undefined;
  const what = original === undefined ? "a leftover" : `a leftover copy of ${original}`;
  return `This looks like ${what}, and every node will get it. If it is one, move it out of the directory.`;
}

export function findLeftovers(files: Files): Finding[] {
  return [...files.keys()].flatMap((file): Finding[] => {
    const message = leftoverMessage(file, files);
    return message === undefined ? [] : [{ severity: "warning", code: "leftover", file, message }];
  });
}

/** YAML takes such a character for part of a key, so the file parses, and the key is at the wrong level. */
export function findFalseIndentation(files: Files): Finding[] {
  return [...files].flatMap(([file, bytes]): Finding[] => {
    const found = /\.ya?ml$/i.test(file) ? findLookAlike(decodeText(bytes), "indentation") : undefined;
    if (found === undefined) return [];
    const message = `In its indentation, ${found}, which YAML does not take for a space.`;
    return [{ severity: "warning", code: "false-indentation", file, message }];
  });
}

/** Presets whose files do nothing in another program's directory. */
const NEED_A_ROOT = ["containerd", "sysctl"];

/** Says what will really happen to files whose layout, or lack of one, looks like a slip. */
export function findLayoutSlips(files: Files, nodes: readonly NodeFacts[]): Finding[] {
  const { roots, files: all } = sideFrom(files);
  const warn = (file: string, message: string): Finding => ({ severity: "warning", code: "layout", file, message });
  const strayFolders = NEED_A_ROOT.filter((name) => !roots?.includes(name)).flatMap((name) => {
    const first = all.find(({ path }) => path.startsWith(`${name}/`));
    const message = `The folder ${name}/ goes under the agent's target, where ${name} does not look. For its root, put roots: [${name}] in ${LAYOUT_FILE}.`;
    return first ? warn(first.path, message) : [];
  });
  const unused = all.flatMap(({ path, conditions }) => {
    const isForSome = nodes.some(({ labels }) => conditions.every(({ holds }) => holds(labels)));
    const selectors = conditions.map(({ selector }) => selector).join(" and ");
    return nodes.length === 0 || isForSome
      ? []
      : warn(path, `No node matches ${selectors}, so none gets this file, and no stage tests it.`);
  });
  const isPlain = all.every((file) => !varies(file) && file.disruption === "restart");
  const empty = warn(LAYOUT_FILE, "It has no effect: every node gets every file as it is, under the agent's target.");
  return [...strayFolders, ...unused, ...(roots?.length === 0 && isPlain ? [empty] : [])];
}

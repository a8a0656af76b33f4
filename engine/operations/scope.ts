// Checks shared by the verbs that bring files and say whom a record is for.
import { quote } from "../base/text.js";
import { badInput } from "../base/errors.js";
import { parseSelector } from "../fleet/selector.js";
import { LIMITS } from "../base/limits.js";
import { isFileName, type Files } from "../record/files.js";
import type { RolloutRecord } from "../record/record.js";

export interface ScopeOptions {
  /** A label selector for the Nodes to count and wait for; "" for all. It stays in the record. */
  readonly selector?: string | undefined;
  /** Count only the Nodes that point to this record. It stays in the record. */
  readonly group?: boolean | undefined;
}

export function withScope(record: RolloutRecord, options: ScopeOptions): RolloutRecord {
  const selector = (options.selector ?? record.meta.selector ?? "").trim();
  if (selector !== "") parseSelector(selector);
  const group = (options.group ?? record.meta.group) ? true : undefined;
  return { ...record, meta: { ...record.meta, selector: selector === "" ? undefined : selector, group } };
}

export function requireFiles(files: Files): void {
  if (files.size > LIMITS.filesPerSide) {
    throw badInput("too-many-files", `There are ${files.size} files, and a side holds at most ${LIMITS.filesPerSide}.`);
  }
  const name = [...files.keys()].find((each) => !isFileName(each));
  if (name === undefined) return;
  throw badInput("bad-file-name", `${quote(name)} cannot be a ConfigMap key: use letters, digits, "-", "_" and ".".`);
}

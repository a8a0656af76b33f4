// Settings that containerd loads, and with which it then serves no kubelet or starts no pod. They are found by the ends
// of their keys, which are the same in every config version.
import { quote } from "../../base/text.js";
import { nearest } from "../kubelet/suggest.js";

/** A side's settings, or all that a node's containerd loads. */
export type Values = ReadonlyMap<string, string>;

export interface Conflict {
  readonly key: string;
  readonly message: string;
  /** A file that is not among these could put it right. */
  readonly isOpen?: boolean;
}

const RUNTIME_SETTING = /\.containerd\.runtimes\.([^.]+)\.(.+)$/;
/** containerd hands a runtime's options on unread, so it cannot tell a misspelt one. */
const RUNC_OPTIONS = ["SystemdCgroup", "BinaryName", "NoNewKeyring", "NoPivotRoot", "ShimCgroup"];

export function entryEnding(values: Values, ending: string): [key: string, value: string] | undefined {
  return [...values].findLast(([key]) => key.toLowerCase().endsWith(`.${ending.toLowerCase()}`));
}
export const valueEnding = (values: Values, ending: string) => entryEnding(values, ending)?.[1];

export const defaultRuntimeOf = (values: Values) => valueEnding(values, "default_runtime_name") ?? "runc";

function undefinedRuntime(values: Values): Conflict[] {
  const [key, name] = entryEnding(values, "default_runtime_name") ?? [];
  const defined = ["runc", ...[...values.keys()].flatMap((each) => RUNTIME_SETTING.exec(each)?.[1] ?? [])];
  if (key === undefined || name === undefined || defined.includes(name)) return [];
  const guess = nearest(name, defined);
  const hint = guess === undefined ? "" : ` Did you mean ${guess}?`;
  const message = `default_runtime_name is ${quote(name)}, and no runtime of that name is defined.${hint}`;
  return [{ key, message, isOpen: guess === undefined }];
}

function mirrorsBesideFolder(values: Values): Conflict[] {
  const key = [...values.keys()].find((each) => each.includes(".registry.mirrors."));
  if (key === undefined || !valueEnding(values, "registry.config_path")) return [];
  const message = "With both registry.config_path and registry.mirrors, containerd serves no kubelet.";
  return [{ key, message: `${message} Move each mirror to certs.d/HOST/hosts.toml.` }];
}

function misspeltOptions(values: Values): Conflict[] {
  return [...values.keys()].flatMap((key) => {
    const name = /^options\.([^.]+)$/.exec(RUNTIME_SETTING.exec(key)?.[2] ?? "")?.[1] ?? "";
    const guess = nearest(name, RUNC_OPTIONS);
    if (guess === undefined || guess.toLowerCase() === name.toLowerCase()) return [];
    return { key, message: `The runtime ignores the option ${name}. Did you mean ${guess}?` };
  });
}

export function conflictsIn(values: Values): Conflict[] {
  return [...undefinedRuntime(values), ...mirrorsBesideFolder(values), ...misspeltOptions(values)];
}

// A registry's files, read as containerd reads them. It only logs a hosts.toml that it cannot read, and then pulls as
// if there were none, so nothing on a node would show the fault.
import { basename } from "node:path/posix";
import type { TomlTable } from "smol-toml";
import { decodeText, quote } from "../../base/text.js";
import type { Finding } from "../finding.js";
import { parseGoDuration } from "../kubelet/types.js";
import { HOSTS_FILE, isTable, parseToml, REGISTRY_FOLDER, registryFolderOf } from "./settings.js";

type Remark = Pick<Finding, "severity" | "code" | "message">;
const notRead = (message: string): Remark => ({ severity: "error", code: "not-read", message });
const discarded = (why: string) => notRead(`${why}. containerd would discard the whole file.`);
const surprise = (message: string): Remark => ({ severity: "warning", code: "surprising", message });

const CAPABILITIES = ["pull", "resolve", "push", "referrers"];
const isText = (value: unknown) => typeof value === "string";
const isListOf = (value: unknown, isItem: (item: unknown) => boolean) => Array.isArray(value) && value.every(isItem);
const isTextOrList = (value: unknown) => isText(value) || isListOf(value, isText);
const isPair = (value: unknown) => Array.isArray(value) && value.length === 2 && value.every(isText);
const isCapability = (value: unknown) => isText(value) && CAPABILITIES.includes(value.toLowerCase());

type Rule = readonly [expected: string, accepts: (value: unknown) => boolean];
const SWITCH: Rule = ["true or false, with no quotes", (value) => typeof value === "boolean"];
const HOST_KEYS = new Map<string, Rule>([
  ["capabilities", [`a list of ${CAPABILITIES.join(", ")}`, (value) => isListOf(value, isCapability)]],
  ["ca", ["a path or a list of paths", isTextOrList]],
  ["client", ["a path, or a list of paths or pairs", (v) => isText(v) || isListOf(v, (x) => isText(x) || isPair(x))]],
  ["skip_verify", SWITCH],
  ["override_path", SWITCH],
  ["header", ["a table of texts or lists", (value) => isTable(value) && Object.values(value).every(isTextOrList)]],
  ["dial_timeout", ['a duration such as "5s"', (value) => value === "" || parseGoDuration(value) !== undefined]],
]);

/** containerd matches a key in any case. */
const inLowerCase = (table: TomlTable): TomlTable =>
  Object.fromEntries(Object.entries(table).map(([key, value]) => [key.toLowerCase(), value]));

function addressRemarks(address: string, overridesPath: boolean): Remark[] {
  const url = address.startsWith("http") || address.includes("://") ? address : `https://${address}`;
  if (!/^https?:\/\/[^\s/]\S*$/.test(url) || !URL.canParse(url))
    return [notRead(`${quote(address)} is no address such as "https://NAME:5000", so containerd would not use it.`)];
  const path = new URL(url).pathname.replace(/\/+$/, "");
  if (overridesPath && path === "")
    return [surprise(`With override_path, containerd adds no /v2 to ${quote(address)}, and most registries need it.`)];
  if (overridesPath || path === "" || path.endsWith("/v2")) return [];
  const wayOut = "If the path is complete as it is, add override_path = true.";
  return [surprise(`containerd adds /v2 to ${quote(address)}, and asks for ${path}/v2/IMAGE. ${wayOut}`)];
}

function hostRemarks(address: string, settings: TomlTable): Remark[] {
  const ofKeys = Object.entries(settings).flatMap(([key, value]) => {
    const rule = HOST_KEYS.get(key);
    if (rule) return rule[1](value) ? [] : discarded(`${key} must be ${rule[0]}`);
    return notRead(`containerd ignores the key ${quote(key)}. A host's keys are ${[...HOST_KEYS.keys()].join(", ")}.`);
  });
  return [...ofKeys, ...(address === "" ? [] : addressRemarks(address, settings.override_path === true))];
}

function hostsFileRemarks(bytes: Uint8Array): Remark[] {
  const { server = "", host, ...own } = inLowerCase(parseToml(bytes));
  if (!isText(server)) return [discarded("server must be one address")];
  const remarks = hostRemarks(server, own);
  if (host === undefined) {
    const message = "With no [host] table, containerd 1.6 and early 1.7 discard the whole file. End it with [host].";
    return server === "" && Object.keys(own).length === 0 ? [] : [...remarks, surprise(message)];
  }
  // containerd 2 finds mirrors only by their headings.
  const headings = decodeText(bytes).match(/^[ \t]*\[[ \t]*["']?host["']?[ \t]*\..*/gm) ?? [];
  const misplaced = notRead('containerd reads a mirror only under a heading such as [host."https://NAME"].');
  if (!isTable(host)) return [misplaced];
  const ofMirrors = Object.entries(host).flatMap(([address, settings]) =>
    isTable(settings) && headings.some((heading) => heading.includes(address))
      ? hostRemarks(address, inLowerCase(settings))
      : misplaced,
  );
  return [...remarks, ...ofMirrors];
}

/** Throws `unparsable`. */
export function registryRemarks(path: string, bytes: Uint8Array): Remark[] {
  const [name, folder] = [basename(path), registryFolderOf(path)];
  const place = `${REGISTRY_FOLDER}/HOST/${name}`;
  if (folder === undefined) return [notRead(`containerd never reads this file here. Move it to ${place}.`)];
  if (name !== HOSTS_FILE) {
    const isMisnamed = /\.(toml|ya?ml|json|conf)$|^hosts?(\.|$)/i.test(name);
    return isMisnamed ? [notRead(`containerd ignores this file. It reads only ${HOSTS_FILE}, in TOML.`)] : [];
  }
  const elsewhere = `containerd ignores this file unless config_path names the folder ${folder}. The usual place is ${place}.`;
  return [...(folder === REGISTRY_FOLDER ? [] : [surprise(elsewhere)]), ...hostsFileRemarks(bytes)];
}

// The running kernel's settings, under /proc/sys.
import { constants } from "node:fs";
import { readdir, readFile, stat, writeFile } from "node:fs/promises";
import { globMatcher, isPattern, swapSeparators } from "../settings.js";
import { normalizeValue } from "../values.js";
import { orNothing } from "../../linux/node/proc.js";

const procPath = (key: string) => `/proc/sys/${swapSeparators(key)}`;

/** Undefined if this kernel has no such setting, or only lets it be written. */
export function runningValue(key: string): Promise<string | undefined> {
  return readFile(procPath(key), "utf8").then(normalizeValue, orNothing);
}

/** Throws the kernel's refusal. */
export function writeValue(key: string, value: string): Promise<void> {
  return writeFile(procPath(key), `${value}\n`, { flag: constants.O_WRONLY | constants.O_TRUNC });
}

/** The settings that this kernel has now under a name or a pattern. */
export async function keysOf(pattern: string): Promise<string[]> {
  if (!isPattern(pattern)) return (await stat(procPath(pattern)).catch(orNothing))?.isFile() ? [pattern] : [];
  let paths = [""];
  for (const part of swapSeparators(pattern).split("/")) {
    const isMatch = globMatcher(part);
    const matchesIn = async (path: string) => {
      const names = await readdir(`/proc/sys${path}`).catch(() => []);
      return names.sort().flatMap((name) => (isMatch(name) ? `${path}/${name}` : []));
    };
    paths = (await Promise.all(paths.map(matchesIn))).flat();
  }
  return paths.map((path) => swapSeparators(path.slice(1)));
}

/** The keys that each module brings. */
const MODULES = Object.entries({
  nf_conntrack: /^net\.(netfilter\.)?nf_conntrack/,
  br_netfilter: /^net\.bridge\./,
  ip_vs: /^net\.ipv4\.vs\./,
  sctp: /^net\.sctp\./,
  sunrpc: /^sunrpc\./,
});

export const moduleOf = (key: string) => MODULES.find(([, keys]) => keys.test(key))?.[0];

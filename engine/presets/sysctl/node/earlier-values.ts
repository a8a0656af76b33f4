// What each kernel setting was before a side first set it. Taking a file away does not bring that back by itself.
import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import * as v from "valibot";
import { hasCode } from "../../../base/errors.js";
import { readJson } from "../../../base/json.js";
import type { Host } from "../../preset.js";
import { isPattern } from "../settings.js";
import { isSameValue } from "../values.js";
import { keysOf, runningValue } from "./kernel.js";

type Value = readonly [key: string, value: string];

/**
 * Under a key: its earlier value, and those of the other settings that writing it changes.
 * Under a pattern: the value that it sets, and the keys that it matched then. Any other key has come since.
 */
export type EarlierValues = ReadonlyMap<string, { readonly value: string; readonly others: readonly Value[] }>;

const Entries = v.array(v.tuple([v.string(), v.string(), v.optional(v.array(v.tuple([v.string(), v.string()])), [])]));

/** Writing a key on the left also changes the keys on the right. */
const SIDE_EFFECTS: [RegExp, string[]][] = [
  [/^(vm\.dirty_(?:background_)?)(?:bytes|ratio)$/, ["$1bytes", "$1ratio"]],
  [/^vm\.overcommit_(?:kbytes|ratio)$/, ["vm.overcommit_kbytes", "vm.overcommit_ratio"]],
  [/^kernel\.watchdog$/, ["kernel.nmi_watchdog", "kernel.soft_watchdog"]],
  [
    /^net\.ipv4\.(?:ip_forward|conf\.all\.forwarding)$/,
    ["net.ipv4.conf.*.forwarding", "net.ipv4.conf.all.accept_redirects"],
  ],
  [
    /^net\.ipv6\.conf\.all\.(forwarding|disable_ipv6|disable_policy|addr_gen_mode|ignore_routes_with_linkdown)$/,
    ["net.ipv6.conf.*.$1"],
  ],
];

function sideEffectsOf(key: string): string[] {
  return SIDE_EFFECTS.flatMap(([cause, effects]) =>
    cause.test(key) ? effects.map((each) => key.replace(cause, each)) : [],
  );
}

/** What puts back the keys that are no longer set, in the order to write it. */
export function valuesToRestore(earlier: EarlierValues, stillSet: ReadonlyMap<string, string>): Map<string, string> {
  const dropped = [...earlier].filter(([key]) => !stillSet.has(key) && !isPattern(key));
  const restored = new Map<string, string>();
  for (const [key, value] of dropped.flatMap(([key, { value, others }]): Value[] => [[key, value], ...others])) {
    // What was noted first is from before the rest was changed.
    if (!restored.has(key)) restored.set(key, value);
  }
  return restored;
}

/** systemd applies a pattern to each interface that appears later. Without it, that one would have had the default. */
async function withLateInterfaces(noted: EarlierValues): Promise<EarlierValues> {
  const earlier = new Map(noted);
  for (const [pattern, { value, others }] of [...noted].filter(([key]) => isPattern(key))) {
    const known = new Set([...noted.keys(), ...others.map(([key]) => key)]);
    for (const key of (await keysOf(pattern)).filter((each) => !known.has(each))) {
      const defaultKey = key.replace(/\.(conf|neigh)\.[^.]+\./, ".$1.default.");
      const byDefault = noted.get(defaultKey)?.value ?? (await runningValue(defaultKey));
      if (byDefault !== undefined && isSameValue(key, value, await runningValue(key)))
        earlier.set(key, { value: byDefault, others: [] });
    }
  }
  return earlier;
}

/** Adds what setting `values` would overwrite. Patterns may be among them. */
export async function withValuesBefore(
  noted: EarlierValues,
  values: ReadonlyMap<string, string>,
): Promise<EarlierValues> {
  const earlier = new Map(await withLateInterfaces(noted));
  const restored = valuesToRestore(earlier, values);
  async function valuesUnder(patterns: readonly string[]): Promise<Value[]> {
    const found: Value[] = [];
    for (const key of (await Promise.all(patterns.map(keysOf))).flat()) {
      const value = restored.get(key) ?? (await runningValue(key));
      if (value !== undefined) found.push([key, value]);
    }
    return found;
  }
  for (const [key, value] of values) {
    if (isPattern(key)) earlier.set(key, { value, others: await valuesUnder([key]) });
    if (earlier.has(key)) continue;
    const [own] = await valuesUnder([key]);
    if (own) earlier.set(key, { value: own[1], others: await valuesUnder(sideEffectsOf(key)) });
  }
  return earlier;
}

/** Beside the agent's other copies for the way back, so that it goes when they do. */
const pathIn = (stateDir: string) => `${stateDir}/spare/sysctl-values.json`;

async function storedText(stateDir: string): Promise<string> {
  return readFile(pathIn(stateDir), "utf8").catch((error: unknown) => {
    if (hasCode(error, "ENOENT")) return "[]";
    throw error;
  });
}

export async function readEarlierValues(stateDir: string): Promise<EarlierValues> {
  const { value: entries = [] } = readJson(Entries, await storedText(stateDir));
  return new Map(entries.map(([key, value, others]) => [key, { value, others }]));
}

export async function saveEarlierValues(host: Host, earlier: EarlierValues): Promise<void> {
  const text = JSON.stringify([...earlier].map(([key, { value, others }]) => [key, value, others]));
  if (text === (await storedText(host.stateDir))) return;
  const path = pathIn(host.stateDir);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await host.replaceFile(path, text, { mode: 0o644 });
}

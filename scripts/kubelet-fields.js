// npm run kubelet-data: adds one release to engine/presets/kubelet/fields.ts, from the kubelet that the tests use.
// Fields come from the type tables that Go leaves in the binary, so they are exactly what that kubelet decodes.
// Feature gates come from its metrics, so it is started as the tests start one. That needs root.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { format, resolveConfig } from "prettier";
import * as known from "../engine/presets/kubelet/fields.js";
import { minorOf, stateIn } from "../engine/presets/kubelet/releases.js";
import { startCluster } from "../test/support/cluster.js";
import { startKubelet } from "../test/support/kubelet.js";
import { insideNamespaces, NAMESPACES_SCRIPT } from "../test/support/namespaces.js";
import { tool } from "../test/support/tools.js";

// This may have to download it, which cannot be done from inside the namespaces.
const kubelet = tool("kubelet");
if (!insideNamespaces()) {
  const self = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync(NAMESPACES_SCRIPT, self, { stdio: "inherit" }).status ?? 1);
}
const elf = readFileSync(kubelet);
const word = (offset) => Number(elf.readBigUInt64LE(offset));
const cString = (offset) => elf.toString("latin1", offset, elf.indexOf(0, offset));

const sectionHeader = (index) => word(0x28) + index * 64;
const sectionNames = word(sectionHeader(elf.readUInt16LE(0x3e)) + 24);
const headers = Array.from({ length: elf.readUInt16LE(0x3c) }, (_, index) => sectionHeader(index));
const section = (name) => headers.find((header) => cString(sectionNames + elf.readUInt32LE(header)) === name);
// A position-independent build keeps its types apart from its other constants.
const types = section(".data.rel.ro") ?? section(".rodata");
const [address, start, size] = [word(types + 16), word(types + 24), word(types + 32)];
const follow = (offset) => word(offset) - address + start;

// The layout of Go's internal/abi types. A type's header takes 48 bytes, and what its kind adds comes after.
const KIND = { pointer: 22, slice: 23, map: 21, struct: 25 };
const SCALARS = { 1: "bool", 2: "int64", 5: "int32", 6: "int64", 10: "uint32", 13: "float", 14: "float", 24: "string" };
/** Types that decode themselves. */
const CUSTOM = {
  "v1.Duration": "duration",
  "v1.TimeOrMetaDuration": "durationOrNanoseconds",
  "v1.Time": "time",
  "resource.Quantity": "quantity",
  "resource.QuantityValue": "quantity",
};
const kindOf = (type) => elf[type + 23] & 31;

/** A string after its length as a varint, and where it ends. */
function counted(offset) {
  const long = elf[offset] > 127;
  const from = offset + (long ? 2 : 1);
  const end = from + (long ? (elf[offset] & 127) + elf[offset + 1] * 128 : elf[offset]);
  return { text: elf.toString("utf8", from, end), end };
}

/** What a type's offsets count from. It is a little into the section where C's constants come first. */
function findBase() {
  for (let pointer = start; ; pointer += 8) {
    const target = kindOf(pointer) === KIND.pointer && word(pointer) === 8 ? follow(pointer + 48) : 0;
    if (target < start || target > start + size - 48) continue;
    // A type and the pointer to it share a name, and the type has the pointer's offset.
    const [name, offset] = [elf.readUInt32LE(target + 40), elf.readUInt32LE(target + 44)];
    if (offset > 0 && name === elf.readUInt32LE(pointer + 40)) return pointer - offset;
  }
}
const base = findBase();
const nameOf = (type) => counted(base + elf.readUInt32LE(type + 40) + 1).text.replace(/^\*/, "");

function describe(type) {
  const kind = kindOf(type);
  if (kind === KIND.pointer) return describe(follow(type + 48));
  if (kind === KIND.slice) return [describe(follow(type + 48))];
  if (kind === KIND.map) return { "*": describe(follow(type + 56)) };
  const known = CUSTOM[nameOf(type)] ?? SCALARS[kind];
  if (known) return known;
  if (kind !== KIND.struct) throw new Error(`Cannot describe ${nameOf(type)}, of kind ${kind}.`);

  const fields = {};
  for (let index = 0; index < word(type + 64); index++) {
    const field = follow(type + 56) + index * 24;
    const name = counted(follow(field) + 1);
    const hasTag = elf[follow(field)] & 2;
    const key = hasTag ? /json:"([^",]*)/.exec(counted(name.end).text)?.[1] : name.text;
    if (key === "") Object.assign(fields, describe(follow(field + 8)));
    else if (key !== "-") fields[key ?? name.text] = describe(follow(field + 8));
  }
  return fields;
}

function findConfiguration() {
  for (let type = start; type < start + size - 80; type += 8) {
    if (kindOf(type) !== KIND.struct || elf.readUInt32LE(type + 40) >= size) continue;
    if (nameOf(type) === "v1beta1.KubeletConfiguration") return type;
  }
  throw new Error(`${kubelet} has no v1beta1.KubeletConfiguration.`);
}

/** It reads its gates before its config, which here cannot exist. */
function isLocked(name, isOn) {
  const args = [`--feature-gates=${name}=${!isOn}`, "--config=/dev/null/none"];
  return spawnSync(kubelet, args, { encoding: "utf8" }).stderr.includes("feature is locked");
}

/** By name: on, off, locked-on or locked-off. */
async function readGates(help) {
  const cluster = await startCluster();
  const flags = ["--read-only-port=10255", "--enforce-node-allocatable="];
  const running = await startKubelet(cluster, { name: "n1", flags });
  const metrics = await (await fetch("http://127.0.0.1:10255/metrics")).text();
  await running.stop();
  await cluster.stop();
  const gates = new Map();
  for (const [, name, value] of metrics.matchAll(/^kubernetes_feature_enabled\{name="(\w+)".* (\d)$/gm)) {
    // Its help has the alpha and beta gates, which are never locked. The tests' kubelet has one of those switched on.
    const inHelp = new RegExp(String.raw`\b${name}=true\|false \(\w+ - default=(\w+)`).exec(help)?.[1];
    const isOn = inHelp ? inHelp === "true" : value === "1";
    gates.set(name, (!inHelp && isLocked(name, isOn) ? "locked-" : "") + (isOn ? "on" : "off"));
  }
  return gates;
}

const minor = minorOf(execFileSync(kubelet, ["--version"], { encoding: "utf8" }));
const help = execFileSync(kubelet, ["--help"], { encoding: "utf8" });
const minors = [...new Set([...known.MINORS, minor])].sort((a, b) => a - b);
const isNewest = minor === minors.at(-1);

const gates = await readGates(help);
function historyOf(name) {
  const stateAt = (each) => (each === minor ? gates.get(name) : stateIn(known.GATES[name], each)) ?? "absent";
  const changes = minors.filter((each, index) => stateAt(each) !== (index ? stateAt(minors[index - 1]) : "absent"));
  return changes.map((each) => `1.${each} ${stateAt(each)}`).join(", ");
}
const names = [...new Set([...Object.keys(known.GATES), ...gates.keys()])].sort();

const fields = describe(findConfiguration());
const since = { ...known.FIELDS_SINCE };
for (const name of Object.keys({ ...known.KUBELET_FIELDS, ...fields })) {
  if (!(name in fields) && !isNewest) since[name] = Math.max(since[name] ?? 0, minor + 1);
  if (!(name in known.KUBELET_FIELDS) && isNewest) since[name] = minor;
}

const cipherSuites = [...new Set([...known.TLS_CIPHER_SUITES, ...help.match(/\bTLS_\w+/g)])].sort();
const source = `// Written by npm run kubelet-data from kubelet binaries. Run it again instead of editing this file.
import type { Struct } from "./types.js";

/** The releases that it was run on: 34 is 1.34. */
export const MINORS: readonly number[] = ${JSON.stringify(minors)};

/** As the newest of them has these. */
export const KUBELET_FIELDS: Struct = ${JSON.stringify(isNewest ? fields : known.KUBELET_FIELDS)};

/** The first release to have each field that the oldest lacks. */
export const FIELDS_SINCE: Readonly<Record<string, number>> = ${JSON.stringify(since)};

/** Each release in which a feature gate came, changed or went. */
export const GATES: Readonly<Record<string, string>> = ${JSON.stringify(Object.fromEntries(names.map((name) => [name, historyOf(name)])))};

/** The names that a kubelet takes in tlsCipherSuites. */
export const TLS_CIPHER_SUITES: readonly string[] = ${JSON.stringify(cipherSuites)};
`;
const filepath = `${import.meta.dirname}/../engine/presets/kubelet/fields.ts`;
writeFileSync(filepath, await format(source, { ...(await resolveConfig(filepath)), filepath }));

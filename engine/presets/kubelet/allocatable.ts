// What a node would offer its pods after a change of drop-ins, by the kubelet's own arithmetic:
//
//   pods              = the lesser of maxPods and podsPerCore × cores
//   cpu               = capacity − kubeReserved − systemReserved, or − the number of reservedSystemCPUs
//   memory            = capacity − kubeReserved − systemReserved − evictionHard memory.available − huge pages
//   ephemeral-storage = capacity − kubeReserved − systemReserved − evictionHard nodefs.available
//
// Drop-ins are only part of a kubelet's config. Where the rest is not known, the answer is a range.
import type { Range, Resources } from "../../fleet/pod.js";
import type { Files } from "../../record/files.js";
import type { NodeSizing } from "../../record/report.js";
import type { Resizing, SizedNode } from "../preset.js";
import { DEFAULTS, dropInSizing, effectiveSizing, overlay, SIZING_FIELDS, without, type Sizing } from "./sizing.js";
import { parseQuantity } from "../../fleet/quantity.js";

/** As much as is known of one kubelet's config, before and after the change. */
interface Configs {
  readonly before: Sizing;
  readonly after: Sizing;
}

const PINNED_CPUS = "reservedSystemCPUs";
/** Half of the least amount that the API server tells apart, for CPU. Other resources are in bytes or pieces. */
const HALF_A_MILLICORE = 0.0005;

function fieldsOf(resource: string): string[] {
  return Object.keys(SIZING_FIELDS).filter(
    (field) => SIZING_FIELDS[field]?.resource === resource && field !== PINNED_CPUS,
  );
}

/** "0-2,2,5" is four CPUs. */
function countCpus(list: string): number {
  const ranges = list.split(",").map((range) => range.split("-").map(Number));
  let [count, highest] = [0, -1];
  for (const [first = 0, last = first] of ranges.sort(([a = 0], [b = 0]) => a - b)) {
    count += Math.max(0, last - Math.max(first - 1, highest));
    highest = Math.max(highest, last);
  }
  return count;
}

/** A kubelet replaces both reservations of CPU by the number of reservedSystemCPUs. */
function withPinnedCpus(sizing: Sizing): Sizing {
  const list = sizing[PINNED_CPUS];
  return list ? { ...sizing, "kubeReserved.cpu": "0", "systemReserved.cpu": String(countCpus(list)) } : sizing;
}

function amountOf(value: string, capacity: number): number {
  if (!value.endsWith("%")) return parseQuantity(value) ?? NaN;
  // Like "0%", this switches a threshold off.
  if (value === "100%") return 0;
  // A kubelet keeps a percentage in 32 bits, which shows in the Node's allocatable.
  return Math.trunc(capacity * Math.fround(Math.fround(Number(value.slice(0, -1))) / 100));
}

/** What the known fields reserve of a resource. */
function reservedBy(sizing: Sizing, resource: string, capacity: Resources): number {
  return fieldsOf(resource).reduce((sum, field) => sum + amountOf(sizing[field] ?? "0", capacity[resource] ?? 0), 0);
}

/** What there is to share between reservations and pods. */
function usable(resource: string, capacity: Resources): number {
  const hugePages = Object.entries(capacity).filter(([name]) => resource === "memory" && name.startsWith("hugepages-"));
  return hugePages.reduce((left, [, bytes]) => left - bytes, capacity[resource] ?? 0);
}

function podLimit(field: string, value: string, capacity: Resources): number {
  if (field === "maxPods") return Number(value);
  return Number(value) > 0 ? Number(value) * (capacity.cpu ?? Infinity) : Infinity;
}

/** What a kubelet offers that has these fields and nothing else. */
function allocatableUnder(sizing: Sizing, resource: string, capacity: Resources): number {
  if (resource !== "pods") return usable(resource, capacity) - reservedBy(sizing, resource, capacity);
  return Math.min(...fieldsOf("pods").map((field) => podLimit(field, sizing[field] ?? "Infinity", capacity)));
}

function podsRange({ before, after }: Configs, { capacity, allocatable }: SizedNode): Range {
  const most = allocatableUnder(after, "pods", capacity);
  const unknown = fieldsOf("pods").filter((field) => after[field] === undefined);
  // A limit that the change takes away uncovers the node's own, which may be any. One that it leaves alone is no
  // lower than what the node offers now.
  const floors = unknown.map((field) => (before[field] === undefined ? (allocatable.pods ?? 0) : 0));
  return { least: Math.min(most, ...floors), most };
}

/**
 * A node of 8Gi offers 7Gi, and the old side sets nothing, so 1Gi is reserved by fields that are not known. The
 * candidate sets kubeReserved to 2Gi. If that 1Gi was kubeReserved the node will offer 6Gi, and otherwise 5Gi.
 */
function reservedRange({ before, after }: Configs, resource: string, node: SizedNode): Range {
  const { capacity, allocatable } = node;
  const unexplained = allocatableUnder(before, resource, capacity) - (allocatable[resource] ?? 0);
  // The node reserves less than the old side says, so it does not run the old side.
  if (unexplained < -slackOf(resource) && Object.keys(before).length > 0)
    return reservedRange({ before: {}, after }, resource, node);

  const anyField = (wasKnown: boolean, isKnown: boolean) =>
    fieldsOf(resource).some((field) => field in before === wasKnown && field in after === isKnown);
  const mayStay = anyField(false, false);
  const mayBeReplaced = anyField(false, true);
  const uncoversOwnValue = anyField(true, false);

  const ifReplaced = allocatableUnder(after, resource, capacity);
  const ifKept = mayStay ? ifReplaced - Math.max(0, unexplained) : ifReplaced;
  return { least: uncoversOwnValue ? 0 : ifKept, most: mayBeReplaced ? ifReplaced : ifKept };
}

function slackOf(resource: string): number {
  return resource === "cpu" ? HALF_A_MILLICORE : 0.5;
}

/** The node's whole config, from its agent's report, with each side's drop-ins in their places. */
function reportedConfigs(sizing: NodeSizing, old: NodeSizing["dropIns"], candidate: NodeSizing["dropIns"]): Configs {
  const own = Object.fromEntries(Object.entries(sizing.dropIns).filter(([name]) => !Object.hasOwn(old, name)));
  const withSide = (side: NodeSizing["dropIns"]) =>
    withPinnedCpus(effectiveSizing({ ...sizing, dropIns: { ...own, ...side } }));
  return { before: withSide(old), after: withSide(candidate) };
}

/** The sides over a kubelet's defaults. What the old side hides of the node's own config stays unknown. */
function overDefaults({ before, after }: Configs): Configs {
  const base = without(DEFAULTS, (field) => field in before);
  return { before: { ...base, ...before }, after: { ...base, ...after } };
}

/** Whether each drop-in sets the same fields as before, and each changed one to a higher limit or a lower reservation. */
function onlyGrows(old: NodeSizing["dropIns"], candidate: NodeSizing["dropIns"]): boolean {
  const [before, after] = [old, candidate].map((side) =>
    Object.entries(side).flatMap(([file, sizing]) => Object.entries(sizing).map((setting) => [file, ...setting])),
  );
  const grows = ([file, field, was]: string[], [newFile, newField, now]: string[] = []) => {
    const [from = NaN, to = NaN] = [parseQuantity(was), parseQuantity(now)];
    const isRoomier = field === "maxPods" ? to > from : field?.includes("Reserved.") === true && to < from;
    return file === newFile && field === newField && (was === now || isRoomier);
  };
  return before?.length === after?.length && (before ?? []).every((setting, index) => grows(setting, after?.[index]));
}

export function resizing(oldFiles: Files, candidateFiles: Files): Resizing | undefined {
  const [old, candidate] = [dropInSizing(oldFiles), dropInSizing(candidateFiles)];
  const [before, after] = [overlay(Object.values(old)), overlay(Object.values(candidate))];
  const changed = Object.entries(SIZING_FIELDS).filter(([field]) => before[field] !== after[field]);
  if (changed.length === 0) return undefined;
  const fields = new Map(changed.map(([field, { resource }]) => [field, resource]));
  const sidesAlone = { before: withPinnedCpus(before), after: withPinnedCpus(after) };
  const stock = overDefaults(sidesAlone);

  function offers(node: SizedNode): ReadonlyMap<string, Range> {
    const fuller = node.sizing ? [reportedConfigs(node.sizing, old, candidate), stock] : [stock];
    const ranges = new Map<string, Range>();
    for (const resource of new Set(fields.values())) {
      const offered = node.allocatable[resource];
      if (offered === undefined || node.capacity[resource] === undefined) continue;
      // A fuller picture of the config is believed only if it gives the very allocatable that the Node has.
      const explainsNode = (configs: Configs) =>
        Math.abs(allocatableUnder(configs.before, resource, node.capacity) - offered) <= slackOf(resource);
      const configs = fuller.find(explainsNode) ?? sidesAlone;
      const { least, most } = resource === "pods" ? podsRange(configs, node) : reservedRange(configs, resource, node);
      // A value that cannot be read says nothing of the node's size. A kubelet stops at it, and lint refuses it.
      if (!Number.isNaN(least + most)) ranges.set(resource, { least: Math.max(0, least), most: Math.max(0, most) });
    }
    return ranges;
  }
  return { fields, offers, onlyGrows: onlyGrows(old, candidate) };
}

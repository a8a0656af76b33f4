// What a node would offer under a change of drop-ins. real-kubelet.test.ts holds this to a real kubelet.
import { expect, test } from "vitest";
import { parseFlags } from "../../engine/presets/kubelet/launch.js";
import { sizingOfLaunch } from "../../engine/presets/kubelet/sizing.js";
import { resizingOf } from "../../engine/presets/resizing.js";
import { filesOf } from "../support/rollout.js";
import { dropIns } from "./drop-ins.js";

const [Mi, Gi] = [2 ** 20, 2 ** 30];
const CAPACITY = { cpu: 8, memory: 8 * Gi, "ephemeral-storage": 100 * Gi, pods: 110 };
const side = (body: string) => (body ? dropIns(body) : new Map());

/** The least and the most of the one resource that the change sizes. */
function offer(old: string, candidate: string, allocatable: object, more = {}) {
  const node = { capacity: CAPACITY, allocatable: { ...CAPACITY, ...allocatable }, ...more };
  const [{ least, most }] = resizingOf(side(old), side(candidate)).offers(node).values();
  return least === most ? most : [least, most];
}

test.for([
  ["", "maxPods: 30", {}, 30],
  ["", "podsPerCore: 3", {}, 24],
  ["maxPods: 20", "maxPods: 20\npodsPerCore: 3", { pods: 20 }, 20],
  ["maxPods: 250", "maxPods: 0", { pods: 250 }, 110],
  ["maxPods: 250", "maxPods: null", { pods: 250 }, 110],
  ["", "kubeReserved: {cpu: 500m}", {}, 7.5],
  ["kubeReserved: {cpu: '1'}", "kubeReserved: {cpu: '3'}", { cpu: 6.5 }, 4.5],
  ["kubeReserved: {cpu: '1'}", "kubeReserved: {cpu: '1'}\nreservedSystemCPUs: 0-2,2,5", { cpu: 6.5 }, 4],
  ["systemReserved: {cpu: '2'}", "systemReserved: null", { cpu: 6 }, 8],
  ["", "systemReserved: {memory: 1Gi}", { memory: 8 * Gi - 100 * Mi }, 7 * Gi - 100 * Mi],
  ["", "evictionHard: {memory.available: 25%}", { memory: 8 * Gi - 100 * Mi }, 6 * Gi],
  ["", "evictionHard: {memory.available: 100%}", { memory: 8 * Gi - 100 * Mi }, 8 * Gi],
  ["", "kubeReserved: {memory: 32Gi}", {}, 0],
  // The default of 10%, in 32 bits.
  ["", "kubeReserved: {ephemeral-storage: 1Gi}", { "ephemeral-storage": 96_636_764_000 }, 96_636_764_000 - Gi],
  // The Node does not show the old side, so that says nothing.
  ["kubeReserved: {memory: 2Gi}", "kubeReserved: {memory: 3Gi}", {}, 5 * Gi],

  // The node's own config reserves 1Gi, by this field or by another.
  ["", "kubeReserved: {memory: 2Gi}", { memory: 7 * Gi }, [5 * Gi, 6 * Gi]],
  // The node's own value comes back, whatever it is.
  ["maxPods: 250", "", { pods: 250 }, [0, Infinity]],
  ["kubeReserved: {memory: 1Gi}", "", { memory: 6 * Gi }, [0, 7 * Gi]],
  ["reservedSystemCPUs: '0'", "kubeReserved: {cpu: '2'}", { cpu: 7 }, [0, 6]],
])("from %j to %j, a node that offers %j will offer %j", ([old, candidate, allocatable, expected]) => {
  expect(offer(old, candidate, allocatable)).toEqual(expected);
});

test("huge pages come out of memory", () => {
  const capacity = { ...CAPACITY, "hugepages-2Mi": Gi, "hugepages-1Gi": 2 * Gi };
  expect(offer("", "kubeReserved: {memory: 1Gi}", { memory: 5 * Gi }, { capacity })).toBe(4 * Gi);
});

const RESERVES = "kubeReserved: {memory: 1Gi}\nevictionHard: {nodefs.available: 5%}";

test.for([
  ["the same field", { main: RESERVES }, "kubeReserved: {memory: 2Gi}", 7 * Gi, 6 * Gi],
  ["another field", { main: RESERVES }, "systemReserved: {memory: 2Gi}", 7 * Gi, 5 * Gi],
  [
    "default thresholds merged in",
    { main: `${RESERVES}\nmergeDefaultEvictionSettings: true` },
    "kubeReserved: {memory: 2Gi}",
    7 * Gi - 100 * Mi,
    6 * Gi - 100 * Mi,
  ],
  ["an earlier drop-in", { main: RESERVES, local: "00.conf" }, "kubeReserved: {memory: 3Gi}", 6 * Gi, 5 * Gi],
  ["a later drop-in", { main: RESERVES, local: "99.conf" }, "kubeReserved: {memory: 3Gi}", 6 * Gi, 6 * Gi],
  [
    "flags",
    { main: RESERVES, flags: ["--kube-reserved=cpu=1", "--eviction-hard", "memory.available<2Gi"] },
    "systemReserved: {memory: 1Gi}",
    6 * Gi,
    5 * Gi,
  ],
  ["a report that the Node belies", { main: RESERVES }, "kubeReserved: {memory: 2Gi}", 5 * Gi, [3 * Gi, 6 * Gi]],
])("with the node's own settings reported: %s", ([, { main, local, flags = [] }, candidate, memory, expected]) => {
  const locals = filesOf(local ? { [local]: "kubeReserved: {memory: 2Gi}" } : {});
  const sizing = sizingOfLaunch(filesOf({ main }), locals, parseFlags(flags));
  expect(offer("", candidate, { memory }, { sizing })).toEqual(expected);
});

test("a report tells what comes back when a setting is taken away", () => {
  const sizing = sizingOfLaunch(dropIns("maxPods: 58"), dropIns("maxPods: 250"), new Map());
  expect(offer("maxPods: 250", "", { pods: 250 }, { sizing })).toBe(58);
});

test("settings that would swell a report are left out of it", () => {
  expect(sizingOfLaunch(new Map(), dropIns(...Array(80).fill("maxPods: 100")), new Map())).toBeUndefined();
});

test.for([
  [dropIns("maxPods: 50"), dropIns("maxPods: 50\nimageGCHighThresholdPercent: 90")],
  [dropIns("maxPods: 50"), dropIns("maxPods: 3", "maxPods: 50")],
  [new Map(), dropIns("evictionHard: {pid.available: 10%}\nevictionSoft: {memory.available: 1Gi}")],
  [new Map(), filesOf({ "app.conf": "maxPods: 3" })],
])("a change that sizes nothing is no resizing: %#", ([old, candidate]) => {
  expect(resizingOf(old, candidate)).toBeUndefined();
});

test.for([
  ["maxPods: 30", "maxPods: 60", true],
  ["maxPods: 30\nkubeReserved: {memory: 2Gi}", "maxPods: 30\nkubeReserved: {memory: 1500Mi}", true],
  ["maxPods: 60", "maxPods: 30", false],
  ["maxPods: 30\nkubeReserved: {cpu: 100m}", "maxPods: 60\nkubeReserved: {cpu: '1'}", false],
  // The node's own config may have more, and zero stands for 110.
  ["", "maxPods: 250", false],
  ["maxPods: 250", "", false],
  ["maxPods: 0", "maxPods: 60", false],
  ["maxPods: 30", "maxPods: 60\npodsPerCore: 2", false],
] as const)("from %j to %j, whether no node can lose room is %s", ([old, candidate, expected]) => {
  expect(resizingOf(side(old), side(candidate)).onlyGrows).toBe(expected);
});

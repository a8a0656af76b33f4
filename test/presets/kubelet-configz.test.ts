import { expect, test } from "vitest";
import { compareConfigz } from "../../engine/presets/kubelet/configz.js";
import { dropIns, filesOf, HEADER } from "./drop-ins.js";

const mismatched = (body: string, kubeletconfig: object) =>
  compareConfigz(dropIns(body), { kubeletconfig }).map(({ key }) => key);

test.each([
  ["syncFrequency: 90s", { syncFrequency: "1m30s" }, { syncFrequency: "1m31s" }],
  ["kubeReserved: {cpu: '0.1'}", { kubeReserved: { cpu: "100m" } }, { kubeReserved: { cpu: "101m" } }],
  ["containerLogMaxSize: 1024Ki", { containerLogMaxSize: "1Mi" }, { containerLogMaxSize: "1M" }],
  ["providerID: '1000'", { providerID: "1000" }, { providerID: "1k" }],
  ["readOnlyPort: 0", {}, { readOnlyPort: 10255 }],
  ["featureGates: {MemoryQoS: false}", { featureGates: { MemoryQoS: false } }, {}],
  ["evictionHard: {pid.available: null}", { evictionHard: {} }, { evictionHard: { "pid.available": "5%" } }],
  ["clusterDNS: []", {}, { clusterDNS: ["10.0.0.1"] }],
  ["clusterDNS: [a, b]", { clusterDNS: ["a", "b"] }, { clusterDNS: ["b", "a"] }],
  ["newPeriod: 60s", { newPeriod: "1m0s" }, {}],
  ["staticPodURLHeader: {a: [b]}", { staticPodURLHeader: { a: ["<masked>"] } }, {}],
])("%j tells the same value from another", (body, same, other) => {
  expect(mismatched(body, same)).toEqual([]);
  expect(mismatched(body, other)).toHaveLength(1);
});

test("an unknown key at zero passes as a newer field, unless it looks like a slip", () => {
  expect(mismatched("enableTeleportation: false\ncpuCFSQuotas: false", {})).toEqual(["cpuCFSQuotas"]);
});

test("maps merge, lists replace, later names win, and other files do not count", () => {
  const files = filesOf({
    "9.conf": `${HEADER}clusterDNS: [c]\nkubeReserved: {cpu: '2'}\nevictionSoft: null\nsystemReserved: {}`,
    "10.conf": `${HEADER}clusterDNS: [a, b]\nkubeReserved: {cpu: '1', pid: '5'}\nevictionSoft: {pid.available: 5%}\nsystemReserved: {pid: '7'}`,
    "notes.txt": "maxPods: 1",
  });
  expect(compareConfigz(files, { kubeletconfig: {} }).map(({ key, file, wanted }) => [key, file, wanted])).toEqual([
    ["clusterDNS", "9.conf", ["c"]],
    ["kubeReserved.cpu", "9.conf", "2"],
    ["kubeReserved.pid", "10.conf", "5"],
    ["systemReserved.pid", "10.conf", "7"],
  ]);
});

test("a mismatch never shows a header's value", () => {
  const kubeletconfig = { staticPodURLHeader: { token: ["theirs"] } };
  expect(compareConfigz(dropIns("staticPodURLHeader: {token: [ours]}"), { kubeletconfig })).toMatchObject([
    { wanted: "<masked>", actual: "<masked>" },
  ]);
});

test.each([null, "ok", {}, { kubeletconfig: [] }])("%j is no proof of anything", (body) => {
  expect(() => compareConfigz(dropIns(""), body)).toThrow('no "kubeletconfig"');
});

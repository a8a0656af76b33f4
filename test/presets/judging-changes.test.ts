// Risk is what differs between the old side and the new.
import { describe, expect, test } from "vitest";
import { lint } from "../../engine/presets/lint.js";
import { KUBELET_FIELDS } from "../../engine/presets/kubelet/fields.js";
import { fieldsToAllow, summarizeRisks } from "../../engine/presets/risk-summary.js";
import { dropIns, filesOf } from "./drop-ins.js";
import { WHOLE_CONFIGS, wholeConfig } from "./whole-configs.js";

const EVERY_FIELD = Object.keys(KUBELET_FIELDS);
const brief = (findings) => findings.map(({ severity, code, key }) => `${severity} ${code} ${key}`);
const errorsOf = (findings) => findings.filter(({ severity }) => severity === "error");
const judge = (from: string, to: string, allow = []) => lint(dropIns(to), { old: dropIns(from), allow });

describe.each([
  ["clusterDNS", "strand", "clusterDNS: [10.96.0.10]", "clusterDNS: [10.96.0.11]"],
  ["failSwapOn", "strand", "failSwapOn: false", "failSwapOn: true"],
  [
    "memorySwap.swapBehavior",
    "strand",
    "memorySwap: {swapBehavior: NoSwap}",
    "memorySwap: {swapBehavior: LimitedSwap}",
  ],
  ["staticPodPath", "takeover", "staticPodPath: /etc/pods", "staticPodPath: /run/pods"],
  ["authorization.mode", "takeover", "authorization: {mode: Webhook}", "authorization: {mode: AlwaysAllow}"],
])("the risky field %s", (key, kind, one, other) => {
  test.each([
    ["set", "", one],
    ["change", one, other],
    ["drop", one, ""],
  ])("needs its flag to %s it", (verb, from, to) => {
    const findings = judge(from, to);
    expect(brief(findings)).toEqual([`error ${kind}-field ${key}`]);
    expect(findings[0].message).toMatch(new RegExp(`To ${verb} it.*--allow-field ${key}`));
    expect(judge(from, to, [key])).toEqual([]);
  });

  test("needs it when its file goes", () => {
    expect(brief(lint(dropIns(), { old: dropIns(one) }))).toEqual([`error ${kind}-field ${key}`]);
  });

  test("needs none to stay, or to move to another file", () => {
    expect(judge(one, `${one}\nmaxPods: 90`)).toEqual([]);
    expect(lint(dropIns("maxPods: 90", one), { old: dropIns(one) })).toEqual([]);
  });
});

test("a field with a fault of its own is not also said to be dropped", () => {
  expect(brief(judge("clusterDNS: [10.96.0.10]", "clusterDNS: [10.96.0.300]"))).toEqual(["error value clusterDNS[0]"]);
  expect(judge("clusterDNS: [10.96.0.10]", "clusterDNS: [").map(({ code }) => code)).toEqual(["unparsable"]);
});

test("a name that the old side has is known to the fleet, and a fatal value is fatal wherever it is", () => {
  const newer = "futureField: 1\nfeatureGates: {FutureGate: true, SidecarContainers: false}";
  const onKnownRelease = (from, to) => lint(dropIns(to), { old: dropIns(from), kubeletVersions: ["1.34"] });
  expect(errorsOf(onKnownRelease("", newer))).toHaveLength(3);
  expect(onKnownRelease(newer, `${newer}\nmaxPods: 90`)).toEqual([]);
  expect(brief(judge("maxPods: -1", "maxPods: -1"))).toEqual(["error value maxPods"]);
});

describe("a feature gate", () => {
  const gate = (setting: string) => (setting ? `featureGates: {${setting}}` : "");

  test.each([
    ["", "ImageVolume: true", []],
    ["", "RotateKubeletServerCertificate: true", []],
    ["RotateKubeletServerCertificate: true", "", []],
    ["", "SidecarContainers: true", ["warning no-effect"]],
    ["", "SidecarContainers: false", ["error locked-gate"]],
    ["", "AllowServiceLBStatusOnNonLB: true", ["error locked-gate"]],
    ["", "ImageVolumes: true", ["error unknown-gate"]],
    ["", "MemoryQoS: true", ["error strand-field"]],
    ["", "AllAlpha: true", ["error strand-field"]],
    ["", "InPlacePodVerticalScaling: false", ["error strand-field"]],
    ["ImageVolume: true", "", ["error strand-field"]],
  ])("from %j to %j gives %j", (from, to, expected) => {
    expect(judge(gate(from), gate(to)).map(({ severity, code }) => `${severity} ${code}`)).toEqual(expected);
  });

  test("that is locked passes only by its own path, for older kubelets, and still with a warning", () => {
    const locked = gate("SidecarContainers: false");
    expect(errorsOf(judge("", locked, ["featureGates"]))).toHaveLength(1);
    expect(brief(judge("", locked, ["featureGates.SidecarContainers"]))).toEqual([
      "warning surprising featureGates.SidecarContainers",
    ]);
  });
});

const STATIC_CPUS = "cpuManagerPolicy: static\nreservedSystemCPUs:";
const staticMemory = (mebibytes: number) => `memoryManagerPolicy: Static
evictionHard: {memory.available: ${mebibytes}Mi}
reservedMemory: [{numaNode: 0, limits: {memory: ${mebibytes}Mi}}]`;

test.each([
  ["", "registerWithTaints: [{key: a, effect: NoSchedule}]", "no-effect", "will not affect the Nodes that exist"],
  ["registerWithTaints: [{key: a, effect: NoSchedule}]", "", "no-effect", "use kubectl taint"],
  ["", "registerNode: false", "no-effect", "first registered"],
  ["", "podCIDR: 10.0.0.0/24", "no-effect", "the control plane gives"],
  ["", "iptablesDropBit: 3", "no-effect", "deprecated"],
  ["", "mergeDefaultEvictionSettings: true", "no-effect", "only from its main file"],
  ["", "memoryThrottlingFactor: 0.8", "no-effect", "unless featureGates.MemoryQoS is true"],
  ["", "evictionSoftGracePeriod: {memory.available: 1m}", "no-effect", "without evictionSoft.memory.available"],
  ["", "evictionHard: {containerfs.available: 5%}", "no-effect", "from nodefs or imagefs"],
  ["reservedSystemCPUs: '0'", `${STATIC_CPUS} '0'`, "needs-drain", "cpu_manager_state"],
  [`${STATIC_CPUS} '0'`, "reservedSystemCPUs: '0'", "needs-drain", "cpu_manager_state"],
  [`${STATIC_CPUS} '0'`, `${STATIC_CPUS} 0-1`, "needs-drain", "cpu_manager_state"],
  ["", staticMemory(100), "needs-drain", "memory_manager_state"],
  [staticMemory(100), staticMemory(200), "needs-drain", "memory_manager_state"],
  ["cgroupDriver: cgroupfs", "cgroupDriver: systemd", "needs-drain", "created again"],
  ["", "providerID: aws:///a/i-1", "one-machine", "every node would get it"],
  ["", "address: 192.0.2.7", "one-machine", "every node would get it"],
])("from %j to %j draws the warning %s, once", (from, to, code, words) => {
  const findings = judge(from, to, EVERY_FIELD);
  expect(errorsOf(findings)).toEqual([]);
  expect(findings).toContainEqual(expect.objectContaining({ code, message: expect.stringContaining(words) }));
  expect(judge(to, `${to}\nmaxPods: 90`)).toEqual([]);
});

test("a conflict with a default is not repeated once nodes run it", () => {
  const pulls = "maxParallelImagePulls: 5";
  expect(brief(judge("", pulls))).toEqual(["warning conflict maxParallelImagePulls"]);
  expect(judge(pulls, `${pulls}\nmaxPods: 90`)).toEqual([]);
});

describe.each(Object.keys(WHOLE_CONFIGS))("the whole config that %s writes", (installer) => {
  const side = (changes = {}) => filesOf({ "50.conf": wholeConfig(installer, changes) });

  test("is adopted after one message, with the flag that it gives", () => {
    const findings = lint(side(), { preset: "kubelet" });
    expect(errorsOf(summarizeRisks(findings)).map(({ code }) => code)).toEqual(["risky-fields"]);
    const allowed = lint(side(), { preset: "kubelet", allow: [fieldsToAllow(findings).join(",")] });
    const warnings = {
      kubeadm: [],
      eks: ["providerID"],
      kops: ["providerID", "registerWithTaints"],
      k3s: ["streamingConnectionIdleTimeout"],
      talos: ["streamingConnectionIdleTimeout"],
    };
    expect(allowed.map(({ severity, key }) => `${severity} ${key}`)).toEqual(
      warnings[installer].map((key) => `warning ${key}`),
    );
  });

  test("is then changed with no flag and no warning", () => {
    expect(lint(side({ maxPods: 77, containerLogMaxFiles: 3 }), { preset: "kubelet", old: side() })).toEqual([]);
  });
});

test("no flag is offered while there is an error that none lets through", () => {
  const findings = lint(filesOf({ "config.yaml": wholeConfig("kubeadm") }), { preset: "kubelet" });
  expect(findings[0].message).toContain("Rename it to config.conf");
  expect(fieldsToAllow(findings)).toEqual([]);
});

test.each([
  ["logging:\n\u00a0\u00a0verbosity: 2", "line 4 has a no-break space (U+00A0)"],
  ["logging:\r\n\u2003verbosity: 2", "line 4 has a typographic space (U+2003)"],
  ["maxPods:\u00a090", "line 3 has a no-break space (U+00A0)"],
  ["max\u200bPods: 90", "line 3 has an invisible character (U+200B)"],
  ["containerLogMaxSize: “10Mi”", "line 3 has a curly quote (U+201C)"],
  ["clusterDNS:\n– 10.96.0.10", "line 4 has a typographic dash (U+2013)"],
])("%j, as pasted from a web page, is refused by its character and line", (body, words) => {
  expect(lint(dropIns(body), { allow: EVERY_FIELD })).toMatchObject([
    { severity: "error", message: expect.stringContaining(words) },
  ]);
});

test("such characters are fine in a comment, and draw a warning in another program's indentation", () => {
  expect(lint(dropIns("# “tuned” – see\u00a0the wiki\nmaxPods: 90 # it’s fine"))).toEqual([]);
  expect(lint(filesOf({ "app.yaml": "title: “a\u00a0b”\n" }))).toEqual([]);
  expect(lint(filesOf({ "app.yaml": "a:\n\u00a0b: 1\n" }))).toMatchObject([{ code: "false-indentation" }]);
});

test.each([
  "50-a.conf.old",
  "50-a.conf.1",
  "50-a.conf-backup2",
  "50-a.conf.2024-05-01",
  "50-a.old.conf",
  "50-a_BASE_12.conf",
])("%s beside 50-a.conf is named as a leftover", (name) => {
  expect(lint(filesOf({ "50-a.conf": "a", [name]: "b" }))).toMatchObject([
    { severity: "warning", file: name, message: expect.stringContaining("leftover copy of 50-a.conf") },
  ]);
});

test("names that only look alike are no leftovers", () => {
  expect(lint(filesOf({ "50-a.conf": "", "50-a-2.conf": "", "old.conf": "", "libx.so.1": "" }))).toEqual([]);
});

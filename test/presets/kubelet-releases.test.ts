import { expect, test } from "vitest";
import { lint } from "../../engine/index.js";
import { dropIns } from "./drop-ins.js";

const brief = (findings) => findings.map(({ severity, code }) => `${severity} ${code}`);

test.for([
  ["1.36", "memoryReservationPolicy: None\ntlsCurvePreferences: [29]", []],
  ["1.35", "tlsCurvePreferences: [29]", ["error unknown-key"]],
  [undefined, "tlsCurvePreferences: [29]", []],
  ["1.36", "memoryReservationPolicy: TieredReservation", ["warning conflict"]],
  ["1.35", "crashLoopBackOff: {maxContainerRestartPeriod: 30s}", []],
  ["1.34", "crashLoopBackOff: {maxContainerRestartPeriod: 30s}", ["warning conflict"]],
  ["1.30", "singleProcessOOMKill: true", ["error unknown-key"]],
  ["1.34", "featureGates: {ImageVolume: false}", []],
  ["v1.35.2-eks-1", "featureGates: {ImageVolume: false}", ["error strand-field"]],
  ["1.36", "featureGates: {ImageVolume: false}", ["error locked-gate"]],
  ["1.30", "featureGates: {ImageVolume: true}", ["error unknown-gate"]],
  ["1.30", "featureGates: {SidecarContainers: false}", ["error strand-field"]],
  ["1.40", "futureThing: 1", ["warning unknown-key"]],
  ["1.34", "futureThing: 1", ["error unknown-key"]],
  ["1.40", "futureThingPath: /a", ["warning unknown-key", "error takeover-field"]],
  ["1.40", "maxPod: 1", ["error unknown-key"]],
  ["1.40", "featureGates: {FutureThing: true}", ["warning surprising"]],
  ["1.40", "featureGates: {FutureThing: false}", ["warning surprising", "error strand-field"]],
  ["1.40", "featureGates: {ImageVolumes: true}", ["error unknown-gate"]],
])("on kubelet %s, %j gives %j", ([version, body, expected]: [string, string, string[]]) => {
  expect(brief(lint(dropIns(body), { kubeletVersions: version ? [version] : [] }))).toEqual(expected);
});

test("a file must suit every release of the fleet", () => {
  const node = (kubeletVersion) => ({ name: kubeletVersion, labels: {}, cpus: 4, memoryMi: 8000, kubeletVersion });
  const findings = lint(dropIns("failCgroupV1: false"), {
    nodes: ["v1.30.3", "v1.34.3"].map(node),
    allow: [],
  }).filter(({ code }) => code === "unknown-key");
  expect(findings).toMatchObject([{ message: expect.stringContaining("kubelet 1.30 ignores it") }]);
  expect(() => lint(dropIns(""), { kubeletVersions: ["latest"] })).toThrow(/no kubelet version/);
});

test.for([
  ['kubeReserved: {memory: "3768"}', "warning"],
  ["kubeReserved: {memory: 3768}", "error"],
  ['evictionHard: {memory.available: "3768"}', "warning"],
])("%s has lost its unit", ([body, severity]) => {
  const message = expect.stringMatching(/that is bytes. Did you mean 3768Mi\?$/);
  expect(lint(dropIns(body))).toMatchObject([{ severity, message }]);
});

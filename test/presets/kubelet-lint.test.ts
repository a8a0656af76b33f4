import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { lintKubelet } from "../../engine/presets/kubelet/lint.js";
import { isKubeletConfiguration } from "../../engine/presets/kubelet/yaml.js";
import { KUBELET_FIELDS } from "../../engine/presets/kubelet/fields.js";
import { dropIns, FATAL, FATAL_BY_DEFAULT, filesOf, HEADER } from "./drop-ins.js";

const allow = Object.keys(KUBELET_FIELDS);
const one = (severity: string, code: string, words: string) => [
  expect.objectContaining({ severity, code, message: expect.stringContaining(words) }),
];

describe("lintKubelet", () => {
  test("passes everyday tuning however it was saved", () => {
    const text = `${HEADER}maxPods: 77\nevictionHard:\n  memory.available: 500Mi\ncpuCFSQuota: no\n`;
    const json = JSON.stringify(
      { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" },
      null,
      "\t",
    );
    const utf16 = Buffer.from(`\ufeff${text}`, "utf16le");
    for (const saved of [text, `\ufeff${text}`, text.replaceAll("\n", "\r\n"), `---\n${text}---\n`, utf16, json]) {
      expect(lintKubelet(filesOf({ "50.conf": saved }))).toEqual([]);
      expect(isKubeletConfiguration(Buffer.from(saved))).toBe(true);
    }
  });

  test("suggests the nearest key, and says how to get past", () => {
    expect(lintKubelet(dropIns("maxPod: 88"))).toEqual([
      {
        severity: "error",
        code: "unknown-key",
        file: "10.conf",
        key: "maxPod",
        message:
          "maxPod is not a field of kubelet 1.34, which ignores it. Did you mean maxPods? " +
          "If your kubelets are newer and have it, pass --allow-field maxPod.",
      },
    ]);
    expect(lintKubelet(dropIns("maxPod: 88"), { allow: ["maxPod"] })).toEqual([]);
  });

  test.each([
    ["max-pods: 88", "unknown-key", "Did you mean maxPods?"],
    ["logging: {verbosty: 2}", "unknown-key", "Did you mean logging.verbosity?"],
    ["registerWithTaints: [{key: a, efect: NoSchedule}]", "unknown-key", "registerWithTaints[0].efect is not"],
    ["futureThing: {a: 1, b: 2}", "unknown-key", "ignores it. If your kubelets are newer"],
    ["__proto__: {maxPods: 1}", "unknown-key", "__proto__ is not a field"],
    ["swapBehavior: NoSwap", "misplaced-key", "belongs under memorySwap"],
    ["logging.verbosity: 2", "misplaced-key", "belongs under logging"],
    ["logging:\n  maxPods: 5", "misplaced-key", "belongs at the top level"],
    ["maxpods: 88", "key-case", "Write maxpods as maxPods"],
    ["maxPods: 5\n---\nmaxPods: 6", "several-documents", "only the first"],
    ["a: &a [*a]", "unparsable", "does not parse"],
  ])("refuses %j", (body, code, words) => {
    const findings = lintKubelet(dropIns(body), { kubeletVersions: ["1.34"] }).filter(
      ({ code }) => code !== "strand-field",
    );
    expect(findings).toEqual(one("error", code, words));
  });

  test("stops at its limits", () => {
    const doubling = Array.from({ length: 40 }, (_, level) => `a${level + 1}: &a${level + 1} [*a${level}, *a${level}]`);
    const bomb = dropIns(`a0: &a0 x\n${doubling.join("\n")}`);
    expect(lintKubelet(bomb)).toEqual(one("error", "unparsable", "more than 2000 values"));
    const findings = lintKubelet(dropIns(Array.from({ length: 1_000 }, (_, index) => `key${index}: 1`).join("\n")));
    expect(findings.slice(200)).toEqual(one("error", "too-many", "more than 200"));
  });

  const problemsOf = (body: string) =>
    lintKubelet(dropIns(body), { allow }).filter(({ code }) => code !== "needs-drain" && code !== "no-effect");

  test.each(FATAL)("refuses %j even if the field is allowed", (body, code, words) => {
    expect(problemsOf(body)).toEqual(one("error", code, words));
  });

  test.each(FATAL_BY_DEFAULT)("warns that %j depends on the node's own config", (body, words) => {
    expect(problemsOf(body)).toEqual(one("warning", "conflict", words));
  });

  test.each([
    ["maxPods: 0", "means the kubelet's default"],
    ["evictionHard:", "has no value"],
    ["kubeReserved: {memory: 500m}", 'Did you mean "500Mi"?'],
    ["evictionHard: {nodefs.available: 90%}", "the share left"],
    ["featureGates: {MemoryQOS: true}", "Did you mean MemoryQoS?"],
    ["logging: {options: {json: {splitStream: true}}}", "only from its flag"],
    ["enableDebuggingHandlers: false", "no /configz"],
    ['reservedSystemCPUs: "0"\nkubeReserved: {cpu: 100m}', "no effect"],
  ])("warns of %j", (body, words) => {
    expect(lintKubelet(dropIns(body), { allow })).toEqual(one("warning", "surprising", words));
  });

  test("judges rules between fields on the merged files", () => {
    const [high, low] = ["imageGCHighThresholdPercent: 70", "imageGCLowThresholdPercent: 75"];
    expect(lintKubelet(dropIns(high, low))).toMatchObject([{ severity: "error", code: "conflict", file: "20.conf" }]);
    expect(lintKubelet(dropIns(high, low, "imageGCLowThresholdPercent: 60"))).toEqual([]);
  });

  test("refuses files that a kubelet would skip or choke on", () => {
    const files = filesOf({ "a.yaml": HEADER, "b.conf": "", "c.conf": "maxPods: 5", "d.conf": "kind: Pod\nspec: {}" });
    expect(lintKubelet(files).map(({ file, code }) => `${file} ${code}`)).toEqual([
      "a.yaml file-name",
      "b.conf kind",
      "c.conf kind",
      "d.conf kind",
    ]);
  });

  test("lets a risky field through by its path or a parent, and by nothing else", () => {
    const files = dropIns("authentication: {anonymous: {enabled: true}}\nfeatureGates: {MemoryQoS: true}");
    expect(lintKubelet(files, { allow: ["auth", "authentication.webhook", "featureGates.Memory", ""] })).toEqual([
      ...one("error", "takeover-field", "--allow-field authentication.anonymous.enabled"),
      ...one("error", "strand-field", "--allow-field featureGates.MemoryQoS"),
    ]);
    expect(lintKubelet(files, { allow: ["authentication", "featureGates.MemoryQoS"] })).toEqual([]);
  });

  test("has findings, never an exception, for any value in any field", () => {
    const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom([null], [{}], { a: null }, "1s", 0));
    fc.assert(
      fc.property(fc.dictionary(fc.constantFrom(...allow.slice(2)), values), (config) => {
        const body = Object.entries(config).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
        for (const { message } of lintKubelet(dropIns(body.join("\n")))) expect(message).toMatch(/^[^\n]+[.?]$/);
      }),
      { numRuns: 200 },
    );
  });
});

test("a KubeletConfiguration is known by its own kind, even when broken", () => {
  const is = (text: string) => isKubeletConfiguration(Buffer.from(text));
  expect(is(`${HEADER}maxPods: [`)).toBe(true);
  expect(is("kind: ConfigMap\ndata:\n  config: |\n    kind: KubeletConfiguration\n")).toBe(false);
  expect(is("# kind: KubeletConfiguration\nserver { listen 80; }")).toBe(false);
});

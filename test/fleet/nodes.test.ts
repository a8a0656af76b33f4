import { expect, test } from "vitest";
import { DEFAULT_RECORD, groupOf } from "../../engine/fleet/group.js";
import { nodeFromObject } from "../../engine/fleet/node-object.js";
import { GROUP_KEY } from "../../engine/fleet/node.js";

test.each([
  [undefined, undefined, DEFAULT_RECORD],
  [undefined, "gpu", { namespace: "kube-system", name: "gpu" }],
  ["team/a.b", "gpu", { namespace: "team", name: "a.b" }],
  [" one\n", undefined, { namespace: "kube-system", name: "one" }],
  ...["", "GPU", "a/b/c", "/a", "a/", "a.b/c", "..", "a b", "x".repeat(254)].map((bad) => [bad, "gpu", undefined]),
  [undefined, "", undefined],
])("annotation %j and label %j point to %j", (follows, label, record) => {
  expect(groupOf({ name: "n", follows, labels: label === undefined ? {} : { [GROUP_KEY]: label } })).toEqual(record);
});

test("a Node is cut down to what matters", () => {
  const metadata = {
    name: "Rack7-B",
    uid: "u",
    labels: { constructor: "x" },
    annotations: { [GROUP_KEY]: "gpu", a: "b" },
  };
  const conditions = [
    { type: "DiskPressure", status: "True" },
    { type: "Ready", status: "Unknown" },
  ];
  const node = { name: "rack7-b", uid: "u", labels: metadata.labels, follows: "gpu", leaving: false };
  expect(nodeFromObject({ metadata, status: { conditions } })).toEqual({ ...node, ready: false });
  expect(nodeFromObject({ kind: "PartialObjectMetadata", metadata })).toEqual(node);
});

test.each([
  ["ToBeDeletedByClusterAutoscaler", true],
  ["karpenter.sh/disrupted", true],
  ["DeletionCandidateOfClusterAutoscaler", false],
  ["node.kubernetes.io/unschedulable", false],
])("the taint %s means leaving: %s", (key, leaving) => {
  expect(nodeFromObject({ metadata: { name: "n" }, spec: { taints: [{ key }] } }).leaving).toBe(leaving);
});

test("a Node that is being deleted is leaving", () => {
  expect(nodeFromObject({ metadata: { name: "n", deletionTimestamp: "2026-01-01T00:00:00Z" } }).leaving).toBe(true);
});

test.each([null, 7, {}, { metadata: { name: "n", labels: { a: 1 } } }])("%j is not a Node", (object) => {
  expect(() => nodeFromObject(object)).toThrow(/is not a Node: metadata/);
});

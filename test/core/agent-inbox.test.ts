// Which writes of a record wake an agent.
import { expect, test } from "vitest";
import { Inbox } from "../../engine/agent/inbox.js";
import { bucketOf } from "../../engine/fleet/placement.js";

const REF = { namespace: "kube-system", name: "kubelet-default" };
const AT = "2030-01-01T00:00:00.000Z";
const PROGRESS = { stage: 0, from: 0, goal: 1_000_000, entered: AT, moved: AT };
const META = { format: 1, salt: 7, old: { revision: "a".repeat(64) }, new: { revision: "b".repeat(64) } };
/** A node that 40% does not select, and 60% does. */
const NODE = Array.from({ length: 100 }, (_, index) => `node-${index}`).find(
  (name) => Math.abs(bucketOf(name, META) - 500_000) < 100_000,
);

function version(percent: number | string, meta = {}, data = {}) {
  const json = JSON.stringify({ ...META, written: Number(percent) * 10_000, progress: PROGRESS, ...meta });
  return { ref: REF, contents: { data: { percent: String(percent), "rollout.json": json, "new.a": "1", ...data } } };
}

function wakes(first, second, between = (_inbox: Inbox): void => void _inbox): boolean {
  const inbox = new Inbox(NODE, undefined, undefined, undefined, () => undefined);
  inbox.see(first);
  between(inbox);
  inbox.see(second);
  return inbox.view.snapshot === second;
}

test("a slice that moves other nodes does not, nor does the start of a bake", () => {
  expect(wakes(version(10), version(20, { events: [{ seq: 2 }] }))).toBe(false);
  expect(wakes(version(70), version(70, { progress: { ...PROGRESS, baking: AT } }))).toBe(false);
  expect(wakes(version(90), version(70))).toBe(false);
});

test.for([
  ["a slice that selects it", version(20), version(70)],
  ["a slice that releases it", version(70), version(20)],
  ["the first slice", version(0), version(10)],
  ["a rollback to 0%", version(10), version(0)],
  ["a percentage that cannot be read", version(10), version("ten")],
  ["a question", version(70), version(70, { progress: { ...PROGRESS, asked: { at: AT, spreadMs: 1 } } })],
  ["a watch on its node", version(70), version(70, { progress: { ...PROGRESS, watched: [NODE] } })],
  ["another salt", version(10), version(10, { salt: 8 })],
  ["a field of a later release", version(10), version(10, { requires: ["more"] })],
  ["an edited file", version(10), version(10, {}, { "new.a": "2" })],
  ["another file", version(10), version(10, {}, { "new.b": "1" })],
  ["a file less", version(10, {}, { "new.b": "1" }), version(10)],
  ["broken JSON", version(10), version(10, {}, { "rollout.json": "{" })],
  ["another record", version(10), { ...version(10), ref: { ...REF, name: "gpu" } }],
  ["a deleted record", version(10), { ref: REF, contents: undefined }],
])("%s does", ([, first, second]) => expect(wakes(first, second)).toBe(true));

test("so does the same version after an outage", () => {
  expect(wakes(version(10), version(10), (inbox) => inbox.trouble(new Error("down")))).toBe(true);
});

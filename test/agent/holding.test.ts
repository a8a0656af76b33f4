// No way round the stages: a record in doubt moves nobody, and 0% always works.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { revisionName } from "../../engine/record/revision.js";
import { openRecord, revisionOf, settledNode, V1, V2, V3 } from "./records.js";

const DOUBTS = {
  "no-record": (record) => record.remove(),
  "seal-broken": (record) => record.edit((data) => (data["old.app.conf"] = "edited")),
  "seal-vanished": (record) => record.edit((data) => delete data["rollout.json"] && (data["old.app.conf"] = "edited")),
  broken: (record) => record.edit((data) => (data["rollout.json"] = "{")),
  "too-new": (record) => record.editMeta({ format: 2 }),
  lineage: (record) => record.remove().then(() => record.init(V3, { force: true })),
};

test.for(Object.keys(DOUBTS))("%s: the node keeps its files and says why", async (reason) => {
  const { record, node } = await settledNode();
  await DOUBTS[reason](record);
  expect((await node.once()).code).toBe(3);
  expect(await record.report(node)).toMatchObject({ state: "holding", reason });
  expect([node.files(), node.reloads().length]).toEqual([V1, 1]);
});

test.for(["seal-broken", "seal-vanished", "broken", "too-new"])("%s: a rollback still works", async (reason) => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  await node.once();
  await DOUBTS[reason](record);
  await node.once();
  expect(node.loaded()).toEqual(V2);
  await record.rollback();
  await node.once();
  expect(node.loaded()).toEqual(V1);
});

test("a candidate that is edited in place reaches nobody", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  await record.edit((data) => (data["new.app.conf"] = "edited"));
  expect((await node.once()).json.reason).toBe("seal-broken");
  expect(node.files()).toEqual(V1);
});

test("a restored backup moves nobody, until its old side is staged as a candidate", async () => {
  const { record, node } = await settledNode();
  const restore = await record.backUp();
  await record.offer(V2);
  await record.promote();
  await node.once();
  await restore();
  expect((await node.once()).json.reason).toBe("lineage");
  expect(node.files()).toEqual(V2);
  await record.offer(V1, 100, { reapply: true });
  expect((await node.once()).code).toBe(0);
  expect(node.loaded()).toEqual(V1);
});

test("a backup from before a rollback does not bring the candidate back", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  const restore = await record.backUp();
  await record.rollback();
  await node.once();
  await restore();
  expect((await node.once()).json.reason).toBe("rewound");
  expect(node.files()).toEqual(V1);
});

test("with --join hold, a new agent changes nothing until a candidate selects it", async () => {
  const record = await openRecord();
  await record.init(V1);
  const [unlike, alike] = [record.node("unlike", { join: "hold" }), record.node("alike", { join: "hold" })];
  writeFileSync(join(unlike.target, "app.conf"), "local");
  writeFileSync(join(alike.target, "app.conf"), "v1");
  expect([(await unlike.once()).code, (await alike.once()).code]).toEqual([3, 0]);
  expect([unlike.reloads(), alike.reloads()]).toEqual([[], []]);
  await record.offer(V2);
  await unlike.once();
  expect(unlike.loaded()).toEqual(V2);
});

test.for([
  ["has been up for a day holds", 86_400, {}],
  ["has just booted takes its side", 30, V1],
])("with --join auto, a node that %s", async ([, seconds, files]) => {
  const record = await openRecord();
  await record.init(V1);
  const node = record.node("node-1", { join: "auto" });
  const preload = join(node.home, "uptime.cjs");
  writeFileSync(preload, `require("os").uptime = () => ${seconds}; require("module").syncBuiltinESMExports();`);
  await node.once({}, { env: { NODE_OPTIONS: `--require ${preload}` } });
  expect(node.files()).toEqual(files);
});

test("by reference, a missing revision changes nothing, and one that was fetched is not needed again", async () => {
  const { record, node } = await settledNode();
  const { store, ref } = record.target;
  const lose = async (files) => store.remove(await store.get({ ...ref, name: revisionName(revisionOf(files)) }));
  await record.offer(V2, 100, { byReference: true });
  await lose(V2);
  expect(await node.once()).toMatchObject({ code: 3, json: { reason: "revision-missing" } });
  expect(node.files()).toEqual(V1);

  await record.offer(V3);
  await node.once();
  await Promise.all([lose(V1), lose(V3)]);
  expect((await node.once()).code).toBe(0);
  expect(node.loaded()).toEqual(V3);
  await record.rollback();
  await node.once();
  expect(node.loaded()).toEqual(V1);
});

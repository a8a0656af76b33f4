import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { FAILS, TOY_SERVICE, untilRunning } from "../support/agents.js";
import { openRecord, revisionOf, settledNode, V1, V2, V3 } from "./records.js";

test.for([
  ["validate", 1],
  ["reload", 3],
  ["probe", 3],
])("a candidate that fails %s is reverted, and not tried again until a retry", async ([step, reloads]) => {
  const { record, node } = await settledNode();
  await record.offer({ "app.conf": FAILS[step] });
  const failure = { state: "failed", reason: `${step}-failed`, revision: revisionOf(V1) };
  expect(await node.once()).toMatchObject({ code: 4, json: { ...failure, message: expect.stringContaining("found") } });
  expect(await node.once()).toMatchObject({ code: 4, json: failure });
  expect([node.files(), node.loaded(), node.reloads().length]).toEqual([V1, V1, reloads]);

  await record.rollback();
  expect(await node.once()).toMatchObject({ code: 0, json: { state: "ready" } });
  await engine.retry(record.target);
  await record.advance(100);
  expect((await node.once({ [step]: "true", probe: "true" })).code).toBe(0);
});

test("a candidate that fails late is reverted, with no record to be had", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  await node.start({ probe: `! { test -e ${node.home}/late && grep -q v2 ${node.home}/loaded/app.conf; }` });
  await record.untilReported(node, { state: "ready", side: "new" });
  await record.remove();
  writeFileSync(join(node.home, "late"), "");
  await untilRunning([node], V1);
  expect(node.log()).toContain("Giving up the new side");
});

test("a candidate is never the fallback for the next one", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  await node.once();
  await record.offer({ "app.conf": FAILS.probe });
  await node.once();
  expect(node.loaded()).toEqual(V1);
});

test("an old side that fails gives way to the files that last ran well", async () => {
  const { record, node } = await settledNode();
  await record.offer({ "app.conf": FAILS.probe });
  await record.promote();
  expect(await node.once()).toMatchObject({ code: 4, json: { side: "old", revision: revisionOf(V1) } });
  await record.offer(V3);
  await node.once();
  expect(node.loaded()).toEqual(V3);
});

test("a service that was unhealthy before is not blamed on the candidate, which it takes once well", async () => {
  const { record, node } = await settledNode();
  node.setSick(true);
  await record.offer(V2);
  expect(await node.once()).toMatchObject({ code: 3, json: { state: "unhealthy", reason: "unhealthy-before" } });
  node.setSick(false);
  expect((await node.once()).code).toBe(0);
  expect(node.loaded()).toEqual(V2);
});

test("a reload that hangs is killed with its children, and reports go on meanwhile", async () => {
  const { record, node } = await settledNode();
  const reload = `if [ $ROLLOUT_SIDE = new ]; then sleep 600 & echo $! > ${node.home}/pid; wait; fi`;
  await node.start({ reload, hookTimeout: "3s", reportEvery: "200ms" });
  await record.offer(V2);
  const { heardMs } = await record.untilReported(node, { state: "applying" });
  await node.until(async () => (await record.report(node)).heardMs > heardMs + 300, "a later report");
  expect((await record.report(node)).state).toBe("applying");
  expect((await record.untilReported(node, { state: "failed" })).message).toContain("timed out after 3s");
  const stat = `/proc/${node.lines("pid")[0]}/stat`;
  expect(existsSync(stat) ? readFileSync(stat, "utf8") : ") Z").toContain(") Z");
});

test("killed between writing and reloading, it reloads when it starts again", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  expect((await node.once({ reload: "kill -9 $PPID" })).signal).toBe("SIGKILL");
  expect([node.files(), node.loaded()]).toEqual([V2, V1]);
  await node.once();
  expect(node.loaded()).toEqual(V2);
});

test("a node that reboots while trying a candidate comes back on the old side, before its service starts", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  await node.once({ reload: `${TOY_SERVICE.reload}; kill -9 $PPID` });
  const path = join(node.state, "state.json");
  writeFileSync(path, readFileSync(path, "utf8").replace(/"boot":"[^"]*"/, '"boot":"an earlier boot"'));
  rmSync(record.flags.dir, { recursive: true });
  const reloads = node.reloads().length;
  await node.once({ once: false, boot: true });
  expect([node.files(), node.reloads().length]).toEqual([V1, reloads]);
});

test("a new node whose service is slow to start keeps its old side, and blames no candidate", async () => {
  const record = await openRecord();
  await record.init(V1);
  const nodes = [record.node("on-old"), record.node("on-new")];
  await nodes[0].once({ once: false, boot: true });
  await record.offer(V2);
  await nodes[1].once({ once: false, boot: true });
  expect(nodes.map((node) => [node.files(), node.reloads()])).toEqual([
    [V1, []],
    [V2, []],
  ]);
  for (const node of nodes) node.setSick(true);
  expect((await nodes[1].once()).json).toMatchObject({ state: "unhealthy", revision: revisionOf(V1) });
  nodes[1].setSick(false);
  expect((await nodes[1].once()).json).toMatchObject({ state: "ready", revision: revisionOf(V2) });
  await record.rollback();
  expect((await nodes[0].once()).json).toMatchObject({ state: "unhealthy", revision: revisionOf(V1) });
});

test("a damaged state file is set aside, and the node holds", async () => {
  const { record, node } = await settledNode();
  await record.offer(V2);
  await record.promote();
  writeFileSync(join(node.state, "state.json"), "{");
  expect(await node.once()).toMatchObject({
    code: 3,
    json: { reason: "joining" },
    stderr: expect.stringContaining("set aside"),
  });
  expect(node.files()).toEqual(V1);
});

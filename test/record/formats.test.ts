// What a release stored opens in every later one. The fixtures were written by the release that they are named for, and
// are never edited or written again: a new format gets a directory of its own.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { decodeLease } from "../../engine/adapters/kubernetes/leases.js";
import * as engine from "../../engine/index.js";
import { newAgent } from "../support/agents.js";
import { tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

async function open() {
  const root = tempDir("format-1");
  cpSync(join(ROOT, "test/fixtures/format-1"), root, { recursive: true });
  const where = { dir: join(root, "store"), name: "web" };
  return { root, target: await engine.connect(where), node: newAgent("node-1", where, join(root, "node")) };
}

test("a record opens with its strategy, bake clock, ledger and report", async () => {
  const status = await engine.status((await open()).target);
  expect(status).toMatchObject({ phase: "progressing", percent: 25, salt: 7, attempt: 3, warnings: [] });
  expect(status.actual).toMatchObject({ updated: 1, runningNew: 1 });
  expect(status.stages.find(({ state }) => state === "current")).toMatchObject({
    bakeMs: 3_600_000,
    bakeLeftMs: expect.any(Number),
  });
  expect(status.gates.map(({ gate }) => gate)).toEqual(["reports", "nodes"]);
});

test("its history is whole, and a past revision can be started", async () => {
  const { target } = await open();
  const { events, revisions } = await engine.history(target);
  expect(events.map(({ action }) => action).join(" ")).toBe(
    "init start advance promote start advance rollback start advance",
  );
  expect(revisions.map(({ role }) => role)).toEqual(["new", "old", "abandoned", "past"]);
  await engine.undo(target, { replace: true, now: true });
  expect((await engine.diff(target)).files[0].patch).toContain("+version: 1\r\n");
});

test("a report opens from its Lease", async () => {
  const { root, target } = await open();
  const lease = JSON.parse(readFileSync(join(root, "lease.json"), "utf8"));
  const { revision } = (await engine.status(target)).new;
  expect(decodeLease(target.ref, lease)).toMatchObject({
    node: "node-1",
    state: "ready",
    side: "new",
    revision,
    owned: true,
  });
});

test("an agent's state opens with no reload, and still holds the way back", async () => {
  const { root, node } = await open();
  expect([(await node.once()).code, node.reloads()]).toEqual([0, []]);
  writeFileSync(join(root, "store/web.yaml"), "data: {percent: 0, rollout.json: broken}");
  await node.once();
  expect(node.loaded()).toEqual({
    "app.conf": "version: 2\r\n",
    "logo.bin": "\xff\xfe\0\x02",
    "extra.conf": "local\n",
  });
});

test("fields and keys from a later release survive this one's writes", async () => {
  const { target } = await open();
  const { store, ref } = target;
  const stored = await store.get(ref);
  const meta = JSON.parse(stored.data["rollout.json"]);
  const later = { ...meta, later: [1], old: { ...meta.old, later: 2 } };
  await store.update({ ...stored, data: { ...stored.data, "later.key": "3", "rollout.json": JSON.stringify(later) } });
  for (const verb of ["pause", "resume", "advance", "rollback", "retry"]) await engine[verb](target);
  await engine.undo(target);
  const { data } = await store.get(ref);
  expect([JSON.parse(data["rollout.json"]), data["later.key"]]).toMatchObject([{ later: [1], old: { later: 2 } }, "3"]);
});

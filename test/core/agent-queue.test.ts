// How long a node waits for a drain: for ever on an ordinary move, and on its way back for as long as a driver lives.
import { describe, expect, test } from "vitest";
import { Agent } from "../../engine/agent/agent.js";
import { recordSource } from "../../engine/agent/source.js";
import { QUEUE_RENEW_MS, QUEUE_VALID_MS } from "../../engine/fleet/drain-mark.js";
import * as engine from "../../engine/index.js";
import { MemoryDisk } from "../simulation/disk.js";
import { filesOf, onNode } from "./node.js";

const [V1, V2] = [{ a: "v1" }, { a: "v2" }];
const TIMEOUT_MS = 15 * 60_000;
const HOUR = 3600;
const QUIET = { probeEveryMs: 600_000, reportEveryMs: 600_000 };

/** Every change needs a drain. The node's Node has `node.mark`, or if that is "drained" the mark that lets it go on. */
function needingDrains(node) {
  node.hooks = { disruption: () => "drain" };
  node.mark = "drained";
  const readMark = async () =>
    node.mark === "drained" ? { id: (await node.report())?.drain?.id, step: "drained" } : node.mark;
  return { ...QUIET, drains: { drainedBy: "driver", readMark, timeoutMs: TIMEOUT_MS, freshUntilMs: -Infinity } };
}

test("a node whose candidate failed just after its promotion waits for a drain before the next one", () =>
  onNode(async (node) => {
    let isSick = false;
    await node.init(V1);
    const settings = { ...needingDrains(node), probeEveryMs: 1000 };
    node.hooks.probe = async () => (isSick ? "down" : undefined);
    await node.start(settings);
    await node.offer(V2);
    isSick = true;
    await node.sleep(3);
    await node.promote();
    node.mark = undefined;
    await node.offer({ a: "v3" });
    expect([node.loaded(), (await node.report()).drain]).toMatchObject([V2, { step: "waiting" }]);
  }));

describe("a node that is going back", () => {
  const goingBack = (story) =>
    onNode(async (node) => {
      await node.init(V1);
      await node.start(needingDrains(node));
      await node.offer(V2);
      node.mark = undefined;
      await node.rollback();
      await story(node);
    });
  async function keepQueued(node, hours) {
    for (let ms = 0; ms < hours * HOUR * 1000; ms += QUEUE_RENEW_MS) {
      // The agent's clock is not the store's, so the time on the mark can be anything.
      node.mark = { id: "another", step: "queued", at: new Date(ms).toISOString() };
      await node.sleep(QUEUE_RENEW_MS / 1000);
    }
  }

  test("waits for as long as a driver renews its place in the queue, and not once that stops", () =>
    goingBack(async (node) => {
      await keepQueued(node, 3);
      expect([node.loaded(), (await node.report()).drain]).toMatchObject([V2, { step: "waiting", goingBack: true }]);
      await node.sleep((QUEUE_VALID_MS + 7 * TIMEOUT_MS) / 1000);
      expect(node.loaded()).toEqual(V1);
    }));

  test("waits one timeout from when its turn comes", () =>
    goingBack(async (node) => {
      await keepQueued(node, 2);
      const { id } = (await node.report()).drain;
      node.mark = { id, step: "claimed", at: "1" };
      await node.sleep(120);
      node.mark = { id, step: "draining", at: "2" };
      await node.sleep(12 * 60);
      expect(node.loaded()).toEqual(V2);
      await node.sleep(2 * 60);
      expect(node.loaded()).toEqual(V1);
    }));

  test("does not take a place in the queue for a drain", () =>
    goingBack(async (node) => {
      node.mark = { id: (await node.report()).drain.id, step: "queued", at: "1" };
      await node.sleep(600);
      expect(node.loaded()).toEqual(V2);
    }));
});

test.for(["rollback", "revert"])("with no driver, a %s of 30 nodes reloads them a few at a time", (verb) =>
  onNode(async ({ target, time, store, sleep }) => {
    const names = Array.from({ length: 30 }, (_, index) => `node-${index}`);
    const controlPlane = names.slice(0, 3);
    const reloadedMs = new Map();
    const stop = new AbortController();
    let hasDriver = true;
    await engine.init(target, filesOf(V1));
    for (const node of names) {
      const readMark = async () =>
        hasDriver ? { id: (await store.report(target.ref, node))?.drain?.id, step: "drained" } : undefined;
      void new Agent({
        ...{ node, source: recordSource(store, target.ref), send: store.putReport.bind(store), clock: target.clock },
        ...{ disk: new MemoryDisk(), targetDir: "/target", stateDir: "/state", bootId: "1", join: "apply" },
        service: { disruption: () => "drain", reload: async () => void reloadedMs.set(node, time.nowMs) },
        drains: { drainedBy: "driver", readMark, timeoutMs: TIMEOUT_MS, freshUntilMs: -Infinity },
        ...{ ...QUIET, probeTimeoutMs: 10_000 },
      }).run(stop.signal);
    }
    await sleep();
    await engine.start(target, filesOf(V2), { last: controlPlane });
    await engine.advance(target, { to: "100", force: true, now: true });
    await sleep();
    if (verb === "revert") await engine.promote(target, { force: true });
    await sleep();

    hasDriver = false;
    reloadedMs.clear();
    await (verb === "revert" ? engine.revert(target, { now: true }) : engine.rollback(target, { paced: false }));
    await sleep(2 * HOUR);
    stop.abort();

    const mostWithin = (seconds, nodes) => {
      const times = nodes.map((node) => reloadedMs.get(node));
      return Math.max(
        ...times.map((fromMs) => times.filter((ms) => ms >= fromMs && ms < fromMs + seconds * 1000).length),
      );
    };
    expect(reloadedMs.size).toBe(30);
    expect(mostWithin(200, names)).toBeLessThanOrEqual(4);
    expect(mostWithin(600, controlPlane)).toBe(1);
  }),
);

describe("a node that is assigned to a group which was reverted", () => {
  test.for([
    ["other files", { a: "other" }, false],
    ["the files that the group left", V2, false],
    ["a candidate", { a: "other" }, true],
  ])("makes an ordinary move, and so waits for its drain, if it runs %s", ([, texts, isCandidate]) =>
    onNode(async (node) => {
      const settings = needingDrains(node);
      const group = { ...node.target, ref: { ...node.target.ref, name: "group" } };
      await engine.init(group, filesOf(V1));
      await engine.start(group, filesOf(V2), { salt: 1 });
      await engine.advance(group, { to: "100", force: true, now: true });
      await engine.promote(group, { force: true });
      await engine.revert(group, { now: true });
      await node.init(isCandidate ? {} : texts);
      await node.start(settings);
      if (isCandidate) await node.offer(texts);

      node.mark = undefined;
      await node.start({ ...settings, source: recordSource(node.store, group.ref) });
      await node.sleep(3 * HOUR);
      const { drain } = await node.store.report(group.ref, "node-1");
      expect([node.loaded(), drain?.step, drain?.goingBack]).toEqual([texts, "waiting", undefined]);
    }),
  );

  test("and a new node that joins such a group, is not going back", () =>
    onNode(async (node) => {
      await node.init(V1);
      await node.promote(V2);
      await engine.revert(node.target, { now: true });
      const settings = needingDrains(node);
      node.mark = undefined;
      await node.start(settings);
      await node.sleep(3 * HOUR);
      expect(node.loads).toEqual([]);
    }));
});

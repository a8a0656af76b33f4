// The first node of a kind that no stage reached is the canary for that kind's files.
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { Random } from "../simulation/random.js";
import { FAULTS } from "./faults.js";
import { onNode } from "./node.js";

const side = (gpu, a = "v1") => ({ "hashroll.layout.yaml": "files: [{ match: gpu, when: pool=gpu }]", a, gpu });
const REST = { a: "v1" };

/** The record has `texts` as its old side before the node comes. */
const joining = (texts, story, hooks = {}) =>
  onNode(async (node) => {
    Object.assign(node, { labels: { pool: "gpu" }, hooks });
    await node.init(texts);
    await story(node, async () => {
      const agent = node.agent();
      void agent.run(new AbortController().signal);
      await node.sleep(60);
      return agent;
    });
  });

const FAILING = {
  "the probe": [side("BROKEN"), {}],
  validation: [side("bad"), { validate: async ({ files }) => (files.has("gpu") ? "broken" : undefined) }],
  "the probe, in a template": [
    { "hashroll.layout.yaml": "files: [{ match: gpu, template: true }]", ...REST, gpu: "BROKEN ${{ node.name }}" },
    {},
  ],
};

test.for(Object.keys(FAILING))("if they fail %s, it runs the rest of its side and says so", (way) => {
  const [texts, hooks] = FAILING[way];
  return joining(
    texts,
    async (node, start) => {
      // The startup taint is lifted once the agent is settled.
      expect((await start()).isSettled).toBe(true);
      const loads = node.loads.length;
      expect((await start()).isSettled).toBe(true);
      expect([node.loaded(), node.loads.length]).toEqual([REST, loads]);
      expect((await node.report()).message).toBe("It runs the rest of its side, without gpu. broken");
      expect(await engine.which(node.target, "node-1")).toMatchObject({ state: "unhealthy" });
    },
    hooks,
  );
});

test("if the rest fails too, it goes back to its own files and keeps its taint", () =>
  joining(side("fine", "BROKEN"), async (node, start) => {
    expect((await start()).isSettled).toBe(false);
    expect(node.loads).toEqual([{ a: "BROKEN", gpu: "fine" }, { a: "BROKEN" }, {}]);
    expect(await node.report()).toMatchObject({ state: "failed", message: "broken" });
  }));

test("a rollback returns it to the rest, and corrected files make it ready", () =>
  joining(side("BROKEN"), async (node, start) => {
    await start();
    await node.offer(side("fixed"));
    await node.rollback();
    expect(node.loads.slice(-2)).toEqual([{ ...REST, gpu: "fixed" }, REST]);
    await node.promote(side("fixed again"));
    expect([node.loaded().gpu, (await node.report()).state]).toEqual(["fixed again", "ready"]);
  }));

test("it follows a promotion that it missed, still without the files that fail", () =>
  joining(side("BROKEN"), async (node, start) => {
    await start();
    node.process.kill();
    await node.promote(side("BROKEN", "v2"));
    await start();
    expect(node.loaded()).toEqual({ a: "v2" });
  }));

test("it can be told to try again", () => {
  let problem = "no driver yet";
  const validate = async ({ files }) => (files.has("gpu") ? problem : undefined);
  return joining(
    side("fine"),
    async (node, start) => {
      await start();
      problem = undefined;
      await engine.retryNodes(node.target, ["node-1"]);
      await node.sleep();
      expect([node.loads, (await node.report()).state]).toEqual([[REST, { ...REST, gpu: "fine" }], "ready"]);
    },
    { validate },
  );
});

test("a node that fails them as a candidate, just after their promotion, goes back to its own files", () =>
  onNode(async (node) => {
    node.labels = { pool: "gpu" };
    node.put("a", "own");
    await node.init(REST);
    await node.start({ join: "hold", probeTimeoutMs: 30_000 });
    await node.offer(side("BROKEN", "v2"));
    await engine.promote(node.target, { force: true });
    await node.sleep(90);
    expect(node.files()).toEqual({ a: "own" });
  }));

test("a node that has run a whole side well goes back to that", () =>
  joining(side("fine"), async (node, start) => {
    await start();
    node.process.kill();
    await node.promote(side("BROKEN", "v2"));
    await start();
    expect(node.loaded()).toEqual({ ...REST, gpu: "fine" });
  }));

test.for(["kill -9", "a power cut"])("it ends on the rest after %s at any step", async (fault) => {
  for (let step = 1, hasDied = true; hasDied; step++)
    await joining(side("BROKEN"), async (node) => {
      const settings = { probeTimeoutMs: 200 };
      void node.agent(settings).once();
      node.process.fuse = step;
      await node.sleep();
      hasDied = node.process.signal.aborted;
      FAULTS[fault](node, new Random(step));
      await node.agent(settings).once();
      expect([node.files(), node.loaded()], `step ${step}`).toEqual([REST, REST]);
    });
});

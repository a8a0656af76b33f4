// A node that goes back ends on the right files: its own, those that it ran, and never those that are marked bad.
import { describe, expect, test } from "vitest";
import { recordSource } from "../../engine/agent/source.js";
import * as engine from "../../engine/index.js";
import { Random } from "../simulation/random.js";
import { FAULTS } from "./faults.js";
import { filesOf, onNode } from "./node.js";

const [V1, BAD, V3] = ["v1", "bad", "v3"].map((a) => ({ a }));
const revisionOf = (texts) => engine.revisionOf(filesOf(texts));
const JUST_BOOTED = { drains: { drainedBy: "hooks", timeoutMs: 60_000, freshUntilMs: Infinity } };

/** Reverts in slices, or with `now` in one write. Returns the error, if the command ends with one. */
async function revert(node, options = {}, seconds = 120) {
  const stop = new AbortController();
  const ended = engine.revert(node.target, { ...options, signal: stop.signal }).then(
    () => undefined,
    (error) => error,
  );
  await node.sleep(seconds);
  stop.abort();
  return ended;
}

describe("a file that a node had, and that a side has an equal copy of,", () => {
  const OWN = { "main.conf": "own" };
  const WAYS_OUT = {
    "a revert": (node) => revert(node),
    "a revert at once": (node) => revert(node, { now: true }),
    "a later side that drops it": (node) => node.promote(V1),
  };

  test.for(Object.keys(WAYS_OUT))("stays after %s", (way) =>
    onNode(async (node) => {
      node.put("main.conf", "own");
      await node.init(V1);
      await node.start();
      await node.promote({ ...BAD, ...OWN });
      await WAYS_OUT[way](node);
      expect(node.files()).toEqual({ ...V1, ...OWN });
    }),
  );

  test("comes back with the empty side of an uninstall, if the record began with that copy", () =>
    onNode(async (node) => {
      node.put("main.conf", "own");
      await node.init(OWN);
      await node.start();
      await node.promote({ "main.conf": "changed" });
      await node.promote({});
      expect(node.files()).toEqual(OWN);
    }));

  test("stays on a new node that joins after the promotion", () =>
    onNode(async (node) => {
      await node.init({});
      await node.promote(OWN);
      node.put("main.conf", "own");
      await node.start(JUST_BOOTED);
      await revert(node, { now: true });
      expect(node.files()).toEqual(OWN);
    }));

  test("stays on an old node that gets its agent after the promotion", () =>
    onNode(async (node) => {
      node.put("main.conf", "own");
      await node.init({});
      await node.promote(OWN);
      await node.start();
      await revert(node, { now: true });
      expect(node.files()).toEqual(OWN);
    }));

  test("stays on a new node that joins during the rollout", () =>
    onNode(async (node) => {
      await node.init(V1);
      await node.offer({ ...BAD, ...OWN });
      node.put("main.conf", "own");
      await node.start(JUST_BOOTED);
      await node.rollback();
      expect(node.files()).toEqual({ ...V1, ...OWN });
    }));

  test("stays on a node that is not new, if it was written during the rollout", () =>
    onNode(async (node) => {
      await node.init(V1);
      await node.offer({ ...BAD, ...OWN });
      node.put("main.conf", "own");
      await node.start();
      await node.rollback();
      expect(node.files()).toEqual({ ...V1, ...OWN });
    }));

  test("stays in another target", () =>
    onNode(async (node) => {
      await node.init({ ...V1, ...OWN });
      await node.start();
      node.targetDir = "/second";
      node.put("main.conf", "own");
      await node.start();
      await node.promote(V1);
      expect(node.files()).toEqual({ ...V1, ...OWN });
    }));

  test("stays on a node that loses its state while it runs the candidate", () =>
    onNode(async (node) => {
      node.put("main.conf", "own");
      await node.init(V1);
      await node.start();
      await node.offer({ ...BAD, ...OWN });
      node.process.kill();
      node.disk.wipe("/state");
      await node.start();
      await node.rollback();
      expect(node.files()).toEqual({ ...V1, ...OWN });
    }));

  test("is told from one that an agent wrote before it lost its state", () =>
    onNode(async (node) => {
      await node.init(V1);
      await node.start();
      await node.promote({ ...V1, added: "x" });
      node.process.kill();
      node.disk.wipe("/state");
      await node.start();
      await revert(node, { now: true });
      expect(node.files()).toEqual(V1);
    }));
});

describe("a node that has left a revision which is marked bad", () => {
  /** BAD is promoted. From then on the probe fails on it if `isSick`, and on V1 for so long after V1 is loaded. */
  async function onBad(node, { isSick, recoverySeconds }, hooks = {}) {
    let [isPromoted, loadedMs] = [false, 0];
    const isRecovering = () => node.time.nowMs - loadedMs < recoverySeconds * 1000;
    const isDown = () => ({ bad: isSick, v1: isRecovering(), BROKEN: true })[node.files().a];
    const probe = async () => node.ailment ?? (isPromoted && isDown() ? "down" : undefined);
    node.hooks = { probe, reload: async () => ((loadedMs = node.time.nowMs), node.load()), ...hooks };
    await node.init(V1);
    await node.start();
    await node.promote(BAD);
    isPromoted = true;
    await node.sleep();
    node.loads.length = 0;
  }

  const CASES = [true, false].flatMap((isSick) => [true, false].map((now) => ({ isSick, now })));
  test.for(CASES)("stays on files that need 15 s to recover (%j)", ({ isSick, now }) =>
    onNode(async (node) => {
      await onBad(node, { isSick, recoverySeconds: 15 });
      expect(await revert(node, { now })).toBeUndefined();
      expect([node.loads, await node.report()]).toMatchObject([[V1], { state: "ready", revision: revisionOf(V1) }]);
    }),
  );

  test.for(CASES)("stays on files that need five minutes, and says so meanwhile (%j)", ({ isSick, now }) =>
    onNode(async (node) => {
      await onBad(node, { isSick, recoverySeconds: 300 });
      await revert(node, { now });
      expect((await node.report()).state).toBe(isSick || now ? "unhealthy" : "failed");
      await node.start();
      await node.sleep(300);
      await revert(node, { now: true });
      expect([node.loads, (await node.report()).state]).toEqual([[V1], "ready"]);
    }),
  );

  test("can be told to try again", () =>
    onNode(async (node) => {
      await onBad(node, { isSick: false, recoverySeconds: 100 });
      expect(await revert(node)).toBeDefined();
      await engine.retryNodes(node.target, ["node-1"]);
      await node.sleep();
      expect([node.loads, (await node.report()).state]).toEqual([[V1], "ready"]);
    }));

  test("does not return to it when the probe fails later, before the revert is promoted", () =>
    onNode(async (node) => {
      await onBad(node, { isSick: false, recoverySeconds: 5 });
      await revert(node, {}, 2);
      await node.sleep();
      node.ailment = "late";
      await node.sleep(120);
      expect([node.loads, (await node.report()).side]).toEqual([[V1], "new"]);
    }));

  test("does not return to it from a candidate that fails", () =>
    onNode(async (node) => {
      await onBad(node, { isSick: false, recoverySeconds: 300 });
      node.process.kill();
      await revert(node, { now: true });
      await node.offer({ a: "BROKEN" });
      await node.start();
      await node.sleep(120);
      expect(node.loads).toEqual([{ a: "BROKEN" }, V1]);
    }));

  test("was not kept on it by a before hook that fails", () =>
    onNode(async (node) => {
      const before = async () => (node.files().a === "bad" ? "cannot drain" : undefined);
      await onBad(node, { isSick: false, recoverySeconds: 0 }, { before });
      await revert(node, { now: true });
      expect(node.loads).toEqual([V1]);
    }));

  test.for(Object.keys(FAULTS))("does not return to it after %s at any step", async (fault) => {
    for (let step = 1, hasDied = true; hasDied; step++)
      await onNode(async (node) => {
        await onBad(node, { isSick: false, recoverySeconds: 0 });
        node.process.kill();
        await revert(node, {}, 1);
        void node.agent().once();
        node.process.fuse = step;
        await node.sleep();
        hasDied = node.process.signal.aborted;
        node.process.kill();
        FAULTS[fault](node, new Random(step));
        const hasLeft = node.files().a === "v1";
        await node.start();
        await node.sleep();
        if (hasLeft || !node.disk.full) expect(node.loaded(), `step ${step}`).toEqual(V1);
      });
  });
});

describe("a side with a template on a label", () => {
  const templated = (a) => ({
    "hashroll.layout.yaml": "files: [{ match: a, template: true }]",
    a: `${a} \${{ node.labels[?'pool'].orValue('none') }}`,
  });
  const onTemplate = (story) =>
    onNode(async (node) => {
      node.labels = { pool: "web" };
      await node.init(templated("v1"));
      await node.start();
      await story(node);
    });
  async function relabel(node) {
    node.labels = { pool: "gpu" };
    await node.start();
  }

  test.for([true, false])("is reverted to as the node ran it (at once: %s)", (now) =>
    onTemplate(async (node) => {
      await node.promote(templated("v2"));
      await node.promote(templated("bad"));
      await relabel(node);
      await revert(node, { now, revision: revisionOf(templated("v1")) });
      expect(node.loaded()).toEqual({ a: "v1 web" });
    }),
  );

  test("is as the node ran it when the node is moved back from another group", () =>
    onTemplate(async (node) => {
      const group = { ...node.target, ref: { ...node.target.ref, name: "group" } };
      await engine.init(group, filesOf(V3));
      await node.start({ source: recordSource(node.store, group.ref) });
      await relabel(node);
      expect(node.loads).toEqual([{ a: "v1 web" }, V3, { a: "v1 web" }]);
    }));

  test("is remembered for only as many revisions as a record keeps", () =>
    onTemplate(async (node) => {
      for (let count = 0; count < 15; count++) await node.promote(templated(`v${count + 2}`));
      expect(JSON.parse(node.files("/state")["state.json"]).sides).toHaveLength(11);
    }));

  test("is rendered again for a reapply, whose rollback gives back what the node ran", () =>
    onTemplate(async (node) => {
      node.labels = { pool: "gpu" };
      await node.offer(templated("v1"), { reapply: true });
      expect([node.loaded(), (await node.report()).state]).toEqual([{ a: "v1 gpu" }, "ready"]);
      node.labels = { pool: "third" };
      node.put("a", "edited");
      await node.start();
      expect(node.files()).toEqual({ a: "v1 gpu" });
      await node.rollback();
      expect([node.loaded(), (await node.report()).state]).toEqual([{ a: "v1 web" }, "ready"]);
    }));

  test("stays as a reapply rendered it once that is promoted", () =>
    onTemplate(async (node) => {
      await relabel(node);
      await node.offer(templated("v1"), { reapply: true });
      await node.promote();
      await node.offer(V3);
      await node.rollback();
      expect(node.loads).toEqual([{ a: "v1 web" }, { a: "v1 gpu" }, V3, { a: "v1 gpu" }]);
    }));

  test("is not left as a reapply rendered it, if that fails and is promoted anyway", () =>
    onTemplate(async (node) => {
      node.labels = { pool: "BROKEN" };
      await node.offer(templated("v1"), { reapply: true });
      await node.promote();
      expect(node.loads).toEqual([{ a: "v1 web" }, { a: "v1 BROKEN" }, { a: "v1 web" }]);
    }));

  test("is rendered again for an undo, which passes the stages", () =>
    onTemplate(async (node) => {
      await node.promote(templated("v2"));
      await relabel(node);
      await node.promote(templated("v1"));
      expect(node.loaded()).toEqual({ a: "v1 gpu" });
    }));
});

describe("a revert between a file and a folder of the same name", () => {
  const [FILE, FOLDER] = [{ x: "file" }, { "x/deep/y": "y", "x/z": "z" }].map((texts) => ({ ...V1, ...texts }));
  const WAYS = { "the file": [FILE, FOLDER], "the folder": [FOLDER, FILE] };

  const CASES = Object.keys(WAYS).flatMap((way) => Object.keys(FAULTS).map((fault) => [way, fault]));
  test.for(CASES)("brings back %s, after %s at any step", async ([way, fault]) => {
    const [first, last] = WAYS[way];
    for (let step = 1, hasDied = true; hasDied; step++)
      await onNode(async (node) => {
        await node.init(first);
        await node.agent().once();
        for (const texts of [V1, last]) {
          await node.offer(texts, {}, 0);
          await node.agent().once();
          await node.promote();
        }
        await node.agent().once();
        await revert(node, { now: true, revision: revisionOf(first) }, 1);
        void node.agent().once();
        node.process.fuse = step;
        await node.sleep();
        hasDied = node.process.signal.aborted;
        FAULTS[fault](node, new Random(step));
        await node.agent().once();
        expect([first, last], `step ${step}`).toContainEqual(node.files());
        node.disk.full = false;
        await node.agent().once();
        expect([node.files(), node.loaded()], `step ${step}`).toEqual([first, first]);
      });
  });
});

test.for(["validate", "reload", "probe", "after"])("an exception in %s is not blamed on the disk", (hook) =>
  onNode(async (node) => {
    let throws = false;
    const throwing = async () => {
      if (throws) throw new TypeError("x is not a function");
      if (hook === "reload") node.load();
    };
    node.hooks = { [hook]: throwing };
    await node.init(V1);
    await node.start();
    throws = true;
    await node.offer(V3);
    const { reason, message } = await node.report();
    expect([reason, message]).toEqual([
      hook === "after" ? "after-failed" : "agent-error",
      `The agent's ${hook} step stopped with an error: x is not a function`,
    ]);
  }),
);

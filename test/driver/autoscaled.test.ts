// What an autoscaler does to a fleet is not blamed on the candidate, and does not spread it.
import { describe, expect, test } from "vitest";
import { control } from "../../engine/controller/controller.js";
import * as engine from "../../engine/index.js";
import { filesOf } from "../support/rollout.js";
import { inWorld, MINUTE } from "./world.js";

/** Only the first stage has the default bake. */
const CANARY = { stages: [{ to: 1, bake: "10m" }], bake: "1s", maxInFlight: "100%" };
const names = (nodes) => nodes.map(({ name }) => name);
const joinMany = (world, count) => Array.from({ length: count }, (_, index) => world.join(`joiner-${index}`));

describe("well canaries that an autoscaler removes", () => {
  async function removeCanaries(world, count: number, { deletes = true } = {}) {
    for (let left = count; left > 0; left--) {
      await world.sleep(2 * MINUTE);
      const canary = world.onSide("new").findLast(({ name }) => world.isInService(name));
      world.changeNode(canary.name, { leaving: true });
      await world.sleep(20_000);
      if (deletes) canary.vanish();
    }
  }

  test.for([true, false])("are replaced, and the rollout goes on (deleted: %s)", (deletes) =>
    inWorld({ size: 10 }, async (world) => {
      await world.start(CANARY);
      const running = world.run();
      await removeCanaries(world, 3, { deletes });
      expect((await running).ending).toBe("promoted");
    }),
  );

  test("pause the stage if none lasts, and after a resume they are counted anew", () =>
    inWorld({ size: 10 }, async (world) => {
      await world.start(CANARY);
      const paused = world.run();
      await removeCanaries(world, 4);
      expect(await paused).toMatchObject({
        ending: "paused",
        status: { reason: { message: expect.stringMatching(/No canary/) } },
      });
      await engine.resume(world.target);
      expect((await world.run()).ending).toBe("promoted");
    }));
});

test("a canary that is lost with no notice is replaced, though its Node outlives it by minutes", () =>
  inWorld({ size: 8 }, async (world) => {
    await world.start(CANARY);
    const running = world.run();
    await world.sleep(2 * MINUTE);
    const [canary] = world.onSide("new");
    canary.die();
    await world.sleep(4 * MINUTE);
    canary.vanish();
    expect((await running).ending).toBe("promoted");
  }));

describe("nodes that join", () => {
  const STRATEGY = { stages: [{ to: "1node", bake: "1m" }, 70, { to: 100, bake: "1m" }], maxInFlight: 10 };
  /** Adds nodes that take these times to boot, on the side that is asked for. */
  async function boot(world, side: string, bootsMs: number[]) {
    for (let left = [...bootsMs], index = 0; left.length > 0; index++) {
      expect(index).toBeLessThan(200);
      const name = `joiner-${world.time.nowMs}-${index}`;
      if ((await engine.which(world.target, name)).side === side) world.boot(name, left.pop());
    }
  }
  const NEVER = Infinity;

  test.for([
    ["are not blamed for a boot of 50 s", [50_000], [], "promoted"],
    ["are waited for when none has come up on the candidate", [9.9 * MINUTE], [], "promoted"],
    ["pause the rollout if the only one does not come up", [NEVER], [], "paused"],
    ["do not stop it if most come up", [NEVER, MINUTE, MINUTE], [], "promoted"],
    ["do not stop it if the old side's fail too", [NEVER], [NEVER], "promoted"],
    ["are not excused by one node of the old side that failed", Array(4).fill(NEVER), [NEVER], "paused"],
    ["are excused by three", Array(4).fill(NEVER), Array(3).fill(NEVER), "promoted"],
    ["roll it back if only the candidate's fail", Array(6).fill(NEVER), Array(10).fill(MINUTE), "rolled-back"],
  ])("%s", ([, onNew, onOld, ending]) =>
    inWorld({ size: 10 }, async (world) => {
      await world.start(STRATEGY);
      const running = world.run();
      await world.untilBaking(70);
      await world.sleep(5 * MINUTE);
      await boot(world, "new", onNew);
      await boot(world, "old", onOld);
      expect(await running).toMatchObject({ ending, status: { percent: ending === "paused" ? 70 : 0 } });
    }),
  );

  describe("often", () => {
    /** Three nodes have joined in the last hour, at different times. Resolves when the only stage is baking. */
    async function bakeAfterJoins(world, stages: unknown[], percent: number) {
      for (const index of [1, 2, 3]) await world.sleep(15 * MINUTE).then(() => world.join(`earlier-${index}`));
      await world.start({ stages, maxInFlight: "100%" });
      const running = world.run();
      await world.untilBaking(percent);
      return { running, beganMs: world.time.nowMs };
    }

    test.for([
      [[MINUTE], "promoted", 30],
      [[NEVER, MINUTE], "promoted", 30],
      [[NEVER, NEVER], "paused", 45],
      [[], "promoted", 60],
    ])("are waited for before the promotion: boots of %j end as %s", ([boots, ending, minutes]) =>
      inWorld({ size: 10 }, async (world) => {
        const { running, beganMs } = await bakeAfterJoins(world, [100], 100);
        await world.sleep(25 * MINUTE);
        expect((await world.status()).gates).toContainEqual(
          expect.objectContaining({ gate: "joiners", outcome: "wait" }),
        );
        await boot(world, "new", boots);
        expect((await running).ending).toBe(ending);
        expect((world.time.nowMs - beganMs) / MINUTE).toBeLessThan(minutes + 1);
      }),
    );

    test("get a second chance if only one did not come up", () =>
      inWorld({ size: 10 }, async (world) => {
        const { running } = await bakeAfterJoins(world, ["1node", 70, 100], 70);
        await boot(world, "new", [NEVER]);
        await world.sleep(35 * MINUTE);
        expect(await world.status()).toMatchObject({ phase: "progressing", percent: 70 });
        await boot(world, "new", [MINUTE]);
        expect((await running).ending).toBe("promoted");
      }));

    test("are not waited for by a person's promote", () =>
      inWorld({ size: 10 }, async (world) => {
        await bakeAfterJoins(world, [100], 100);
        await world.sleep(15 * MINUTE);
        await engine.promote(world.target);
        expect((await world.status()).phase).toBe("stable");
      }));

    test("do not put off the verdict on agents that fell silent", () =>
      inWorld({ size: 10 }, async (world) => {
        const { running, beganMs } = await bakeAfterJoins(world, [100], 100);
        for (const node of world.onSide("new")) node.loseAgent();
        expect((await running).ending).not.toBe("promoted");
        expect(world.time.nowMs - beganMs).toBeLessThan(21 * MINUTE);
      }));
  });

  test("are not waited for in a cluster that was made all at once", () =>
    inWorld({ size: 10 }, async (world) => {
      await world.start({ stages: [100], maxInFlight: "100%" });
      expect((await world.run()).ending).toBe("promoted");
      expect(world.time.nowMs).toBeLessThan(13 * MINUTE);
    }));

  test("count as failed if they are deleted before they come up", () =>
    inWorld({ size: 10 }, async (world) => {
      await world.start({ ...STRATEGY, stages: [100] });
      const running = world.run();
      await world.untilBaking(100);
      const joiner = world.boot("joiner", NEVER);
      await world.sleep(3 * MINUTE);
      joiner.vanish();
      expect((await running).status.reason.message).toMatch(/1 of 1 node that joined on the candidate.*joiner/);
    }));

  test("are judged like any other once they have come up", () =>
    inWorld({ size: 10, onNew: (name) => (name === "joiner" ? "kill-kubelet" : undefined) }, async (world) => {
      await world.start({ ...STRATEGY, stages: [100] });
      const running = world.run();
      await world.untilBaking(100);
      world.boot("joiner", MINUTE);
      expect((await running).ending).toBe("rolled-back");
    }));

  test.for([
    [5, "1node"],
    [5, 1],
    [1, "1node"],
  ])("take no unproven config: %i nodes, and a first stage of %s", ([size, first]) =>
    inWorld({ size }, async (world) => {
      await world.start({ stages: [first, 100] });
      void world.run();
      await world.sleep(MINUTE);
      joinMany(world, 20);
      await world.sleep(MINUTE);
      expect(world.reached()).toBe(1);
    }),
  );

  test("take none either if the canaries that start chose have all gone before the first stage", () =>
    inWorld({ size: 5 }, async (world) => {
      await world.start(CANARY);
      for (const node of world.nodes.values()) node.vanish();
      for (const name of ["a", "b", "c"]) world.join(name);
      await world.sleep(MINUTE);
      void world.run();
      await world.sleep(MINUTE);
      joinMany(world, 20);
      await world.sleep(MINUTE);
      expect(world.reached()).toBe(1);
    }));

  test.for([{ first: ["node-0,node-1,node-2"] }, { first: ["node-0"], last: ["node-1,node-2"] }])(
    "move one at a time after every node was pinned: %j",
    (pins) =>
      inWorld({ size: 3 }, async (world) => {
        await world.start({ maxInFlight: 1, bake: "1m" }, pins);
        joinMany(world, 5);
        await world.sleep(MINUTE);
        world.inFlight.length = 0;
        expect((await world.run()).ending).toBe("promoted");
        expect(world.inFlight.map((moving) => moving.length)).toEqual(Array(8).fill(1));
        expect(world.inFlight.flat().filter((name) => name.startsWith("node"))).toEqual(["node-0", "node-1", "node-2"]);
      }),
  );
});

describe("a node whose agent is dead", () => {
  test("is no first canary, and nor is one that is NotReady", () =>
    inWorld({ size: 10 }, async (world) => {
      const [live, ...others] = world.nodes.values();
      for (const node of others.slice(0, 5)) node.loseAgent();
      for (const { name } of others.slice(5)) world.changeNode(name, { ready: false });
      await world.sleep(3 * MINUTE);
      await world.start(CANARY);
      expect((await engine.plan(world.target, "1node")).changing).toEqual([live.name]);
    }));

  test.for([
    ["its kubelet is well", () => {}],
    ["its kubelet then goes NotReady", (world, { name }) => world.changeNode(name, { ready: false })],
    ["its machine then dies", (_, node) => node.die()],
  ])("pauses the rollout at worst, if it is named first and %s", ([, befall]) =>
    inWorld({ size: 4 }, async (world) => {
      const node = world.nodes.get("node-0");
      node.loseAgent();
      await world.start({}, { first: ["node-0"] });
      const running = world.run();
      await world.sleep(3 * MINUTE);
      befall(world, node);
      expect((await running).ending).toBe("paused");
    }),
  );
});

test("an empty group says so, and its first node is its canary", () =>
  inWorld({ size: 0 }, async (world) => {
    const { signal } = new AbortController();
    const notices = [];
    void control({ ...world.target, namespaces: [undefined], notify: (notice) => notices.push(notice), signal });
    const applied = await engine.apply(world.target, filesOf({ a: "new" }), { auto: true, strategy: CANARY });
    expect(applied).toMatchObject({ ending: "done", status: { phase: "progressing", percent: 0 } });
    expect(engine.shortfallOf(await world.run()).message).toMatch(/fleet is empty/);
    await world.sleep(30 * MINUTE);
    expect((await world.status()).waits).toMatchObject([{ message: expect.stringMatching(/fleet is empty/) }]);

    world.boot("first", MINUTE);
    await world.sleep(3 * MINUTE);
    joinMany(world, 20);
    await world.sleep(5 * MINUTE);
    expect(names(world.onSide("new"))).toEqual(["first"]);
    await world.sleep(7 * MINUTE);
    expect((await world.status()).phase).toBe("stable");
    expect(notices.filter(({ level }) => level !== "info")).toEqual([]);
  }));

// Silence is not health.
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { inWorld, MINUTE } from "./world.js";

test("with no agent reporting there is no evidence, and nothing moves", () =>
  inWorld({ size: 0 }, async (world) => {
    world.store.nodeObjects.put("mute", { name: "mute", labels: {}, ready: true });
    await world.start();
    expect(await world.run()).toMatchObject({ ending: "no-evidence", status: { percent: 0 } });
    expect((await world.run({ strategy: { evidence: "none" } })).ending).toBe("promoted");
  }));

test("healthy reports of an earlier attempt pass nothing", () =>
  inWorld({ size: 10 }, async (world) => {
    await world.start({ stages: [50] });
    await engine.advance(world.target, { wait: true });
    const { store, ref } = world.target;
    const earlier = await store.reports(ref);
    for (const node of world.nodes.values()) node.die();
    await engine.rollback(world.target);
    await engine.retry(world.target);
    let ended;
    void world.run().then((driven) => (ended = driven));
    for (; !ended; await world.sleep(5000)) {
      for (const report of earlier) await store.putReport(ref, report);
      for (const [name, beat] of store.heartbeats.items) store.heartbeats.put(name, { ...beat, heardMs: store.now() });
    }
    expect(ended).toMatchObject({ ending: "paused", status: { reason: { code: "deadline" } } });
    expect(ended.status.nodes.new).toBe(1);
  }));

test.for(["die", "kill-kubelet"])("a candidate that makes nodes %s is rolled back in its first stage", (fate) =>
  inWorld({ onNew: () => fate }, async (world) => {
    await world.start();
    expect((await world.run()).ending).toBe("rolled-back");
    expect(world.reached()).toBe(1);
  }),
);

test.for([
  [0, "paused"],
  [1, "promoted"],
])("one spot node lost in the stage at 90, with %i tolerated: %s", ([maxMissing, ending]) =>
  inWorld({}, async (world) => {
    await world.start({ stages: [5, 90], maxMissing });
    const running = world.run();
    await world.untilBaking(90);
    world.onSide("new")[0].die();
    expect((await running).ending).toBe(ending);
  }),
);

test.for([
  [0, "rolled-back"],
  [1, "promoted"],
])("one failed node, with %i tolerated: %s", ([maxFailures, ending]) =>
  inWorld({ onNew: (name) => (name === "node-7" ? "fail" : undefined) }, async (world) => {
    await world.start({ maxFailures });
    expect((await world.run()).ending).toBe(ending);
  }),
);

test("a canary whose agent was stopped before it was selected pauses the rollout, and is not blamed on it", () =>
  inWorld({ size: 3 }, async (world) => {
    await world.start();
    const { store, ref } = world.target;
    const [name] = (await engine.plan(world.target, 100)).changing;
    world.nodes.get(name).die();
    store.heartbeats.remove(name);
    await store.putReport(ref, { ...(await store.report(ref, name)), stopped: true });
    expect((await world.run()).ending).toBe("paused");
  }));

test("a deleted Node stops counting though its report stays, and one that never reported is missing", () =>
  inWorld({ size: 20 }, async (world) => {
    await world.start({ stages: [25] });
    world.store.nodeObjects.put("mute", { name: "mute", labels: {}, ready: true });
    const { changing } = await engine.plan(world.target, 100);
    const canary = world.nodes.get(changing.find((name) => name !== "mute"));
    const running = world.run();
    await world.sleep(2 * MINUTE);
    canary.die();
    world.store.nodeObjects.remove(canary.name);
    const { ending, status } = await running;
    expect([ending, status.nodes.total]).toEqual(["paused", 20]);
    expect(status.reason.message).toMatch(/1 node missing: mute \(has never reported\)/);
  }));

test("nodes that were down, or are being removed, are set apart and listed", () =>
  inWorld({ size: 20 }, async (world) => {
    for (const name of ["node-1", "node-2"]) world.nodes.get(name).die();
    world.store.nodeObjects.put("node-2", { name: "node-2", labels: {}, ready: true, leaving: true });
    await world.sleep(5 * MINUTE);
    await world.start();
    const said = [];
    const onStatus = ({ gates }) => said.push(...gates.map(({ reason }) => reason));
    expect((await world.run({ onStatus })).ending).toBe("promoted");
    expect(said.join()).toMatch(/Set apart as already down, booting or leaving: node-[12], node-[12]/);
  }));

test.for([
  ["stays silent", "promoted"],
  ["fails", "rolled-back"],
])("a node that joins during the last bake and %s: %s", ([fate, ending]) =>
  inWorld({ size: 10, onNew: (name) => (name === "late" ? "fail" : undefined) }, async (world) => {
    await world.start({ stages: [100] });
    const running = world.run();
    await world.untilBaking(100);
    if (fate === "fails") world.join("late");
    else world.store.nodeObjects.put("late", { name: "late", labels: {}, ready: true });
    expect((await running).ending).toBe(ending);
  }),
);

test("nodes that are unhealthy on the old side are shown apart, and the fix may advance", () =>
  inWorld({ size: 10 }, async (world) => {
    await world.start({}, { salt: 7 });
    const node = (await engine.plan(world.target, 100)).changing.at(-1);
    const { store, ref } = world.target;
    await store.putReport(ref, { ...(await store.report(ref, node)), state: "unhealthy" });
    expect((await engine.advance(world.target, { to: 50 })).warnings).toEqual([
      `Unhealthy on the old side, which does not count against the candidate: ${node}.`,
    ]);
  }));

test.for([
  [["pass", "abstain"], "promoted"],
  [["pass", "wait"], "paused"],
  [["pass", "throw"], "paused"],
  [["wait", "pause"], "paused"],
  [["pause", "fail", "pass"], "rolled-back"],
])("gates that answer %j: %s", ([outcomes, ending]) =>
  inWorld({ size: 10 }, async (world) => {
    const gates = outcomes.map((outcome) => ({
      name: outcome,
      judge: async () => (outcome === "throw" ? Promise.reject(new Error("down")) : { outcome, reason: "because" }),
    }));
    await world.start();
    expect((await world.run({ gates })).ending).toBe(ending);
    expect(world.reached()).toBe(ending === "promoted" ? 10 : 1);
  }),
);

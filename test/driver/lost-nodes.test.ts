// Nodes that vanish, die or fail count against the candidate, for every verb, and stay on record.
import { expect, test } from "vitest";
import { renderStatus } from "../../cli/render/status.js";
import * as engine from "../../engine/index.js";
import { inWorld, MINUTE } from "./world.js";

test("a candidate whose machines vanish is rolled back after one replacement", () =>
  inWorld({ size: 6, onNew: () => "vanish" }, async (world) => {
    await world.start({ stages: ["1node", 100] });
    const { ending, status } = await world.run();
    expect([ending, world.reached()]).toEqual(["rolled-back", 2]);
    expect(status.reason.message).toMatch(/vanished.*node-\d, node-\d/);
  }));

test("it is paused after as many when no driver sees why they go", () =>
  inWorld({ size: 6, onNew: () => "vanish" }, async (world) => {
    await world.start({ stages: ["1node", 100] });
    for (let drivers = 0; drivers < 6; drivers++) {
      const stop = new AbortController();
      await world.run({ signal: stop.signal, onStatus: () => stop.abort() });
      await world.sleep(MINUTE);
    }
    expect([(await world.status()).phase, world.reached()]).toEqual(["paused", 2]);
  }));

test("one spot canary that vanishes is replaced, and the rollout goes on", () => {
  const fates = ["vanish"];
  return inWorld({ size: 6, onNew: () => fates.pop() }, async (world) => {
    await world.start({ stages: ["1node", 100], bake: "1m" });
    expect((await world.run()).ending).toBe("promoted");
  });
});

test("one survivor does not pass a stage whose other nodes vanished", () => {
  const fates = ["vanish", "vanish", "vanish", "vanish"];
  return inWorld({ size: 20, onNew: () => fates.pop() }, async (world) => {
    await world.start({ stages: ["5nodes", 100], bake: "1m", maxInFlight: 5 });
    expect([(await world.run()).ending, world.reached()]).toEqual(["rolled-back", 5]);
  });
});

test.for([
  ["an autoscaler removes healthy nodes of the new side", { new: 6, old: 0, marked: true }, "promoted"],
  ["spot nodes of both sides are reclaimed", { new: 3, old: 3 }, "promoted"],
  ["most of both sides vanish", { new: 7, old: 7 }, "paused"],
])("%s", ([, going, ending]) =>
  inWorld({ size: 20 }, async (world) => {
    await world.start({ stages: ["10nodes", 100], bake: "2m", maxInFlight: 10 });
    const running = world.run();
    await world.sleep(MINUTE);
    const nodes = [...world.onSide("new").slice(0, going.new), ...world.onSide("old").slice(0, going.old)];
    if (going.marked)
      for (const { name } of nodes) world.store.nodeObjects.put(name, { name, labels: {}, leaving: true });
    await world.sleep(10_000);
    for (const node of nodes) node.vanish();
    expect((await running).ending).toBe(ending);
    if (ending !== "paused") return;
    await engine.resume(world.target);
    expect((await world.run()).ending).toBe("promoted");
  }),
);

test("advance, promote, status and doctor see a dead kubelet as run does", () =>
  inWorld({ size: 4, onNew: (name) => (name === "node-2" ? "kill-kubelet" : undefined) }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 99.9999 });
    await world.sleep(3 * MINUTE);
    const refusal = { kind: "refused", message: expect.stringMatching(/kubelet.*node-2/) };
    await expect(engine.advance(world.target, { to: 100 })).rejects.toMatchObject(refusal);
    await engine.advance(world.target, { to: 100, force: true });
    await expect(engine.promote(world.target)).rejects.toMatchObject(refusal);
    expect(await world.status()).toMatchObject({
      actual: { updated: 3, unhealthy: 1 },
      problems: [{ node: "node-2", state: "unhealthy", reason: "kubelet-down" }],
    });
    expect(JSON.stringify(await engine.doctor(world.target))).toMatch(/node-2.*kubelet/);
  }));

test.for([
  [3000, true],
  [MINUTE, false],
])("doctor gives an agent a moment to hear of a new record: after %i ms, ok is %s", ([afterMs, ok]) =>
  inWorld({ size: 0 }, async (world) => {
    const { store, ref } = world.target;
    const report = { format: 1, node: "a", version: engine.VERSION, everyMs: 30_000 };
    store.nodeObjects.put("a", { name: "a", labels: {}, ready: true });
    await store.putReport(ref, { ...report, state: "holding", reason: "no-record" });
    void world.sleep(afterMs).then(() => world.join("a"));
    const { checks } = await engine.doctor(world.target);
    expect(checks.find(({ check }) => check === "agents").ok).toBe(ok);
  }),
);

test("a kubelet that was dead before the candidate began does not stop them", () =>
  inWorld({ size: 4 }, async (world) => {
    world.nodes.get("node-2").kubeletUp = false;
    await world.sleep(3 * MINUTE);
    await world.start();
    for (const to of [99.9999, 100]) {
      await engine.advance(world.target, { to });
      await world.sleep(MINUTE);
    }
    expect((await engine.promote(world.target)).phase).toBe("stable");
  }));

const errorsOf = ({ failures }) => failures?.map(({ node, message }) => `${node}: ${message}`).sort();

test("failures that end after the rollback are kept, in status and in the history of later attempts", () =>
  inWorld({ size: 3 }, async (world) => {
    const { store, ref } = world.target;
    const onOld = await store.reports(ref);
    await world.start({ stages: [100], maxInFlight: 3 });
    const running = world.run();
    await world.sleep(2000);
    // From here the test speaks for the agents. Two of them fail only after the first has caused the rollback.
    for (const node of world.nodes.values()) node.die();
    for (const [index, report] of (await store.reports(ref)).entries()) {
      const failure = { attempt: report.attempt, reason: "reload-failed", message: `error ${index}` };
      if (index === 0) await store.putReport(ref, { ...report, state: "failed", ...failure }).then(() => running);
      await store.putReport(ref, { ...onOld[index], lastFailure: failure });
    }
    const expected = ["node-0: error 0", "node-1: error 1", "node-2: error 2"];
    expect(errorsOf(await world.status())).toEqual(expected);
    expect(JSON.stringify(renderStatus(await world.status()))).toMatch(/error 0.*error 1.*error 2/);
    await engine.retry(world.target);
    expect(errorsOf(await world.status())).toEqual([]);
    expect(errorsOf(await engine.history(world.target))).toEqual(expected);
  }));

test("with no driver, a rollback keeps every failure", () =>
  inWorld({ size: 25, onNew: () => "fail" }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 100 });
    await world.sleep(MINUTE);
    await engine.rollback(world.target);
    await world.sleep(MINUTE);
    expect(errorsOf(await world.status())).toHaveLength(25);
    expect(errorsOf(await engine.history(world.target))).toHaveLength(25);
  }));

test("a failure that an agent still tells of on the old side is shown, and kept by the next attempt", () =>
  inWorld({ size: 1 }, async (world) => {
    const { store, ref } = world.target;
    await world.start();
    await engine.advance(world.target, { to: 100, wait: true });
    const { attempt } = await store.report(ref, "node-0");
    await engine.rollback(world.target);
    await world.sleep(MINUTE);
    const lastFailure = { attempt, reason: "reload-failed", message: "late" };
    await store.putReport(ref, { ...(await store.report(ref, "node-0")), lastFailure });
    expect(errorsOf(await world.status())).toEqual(["node-0: late"]);
    expect(errorsOf(await engine.history(world.target))).toEqual(["node-0: late"]);
    await world.start({}, {}, "fix");
    await world.sleep(MINUTE);
    expect(errorsOf(await engine.history(world.target))).toEqual(["node-0: late"]);
  }));

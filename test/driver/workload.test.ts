// The workload gate in the driver's loop, on virtual time. test/core/workload.test.ts has its judgement.
import { expect, test } from "vitest";
import { unavailable } from "../../engine/base/errors.js";
import type { Pod } from "../../engine/fleet/pod.js";
import * as engine from "../../engine/index.js";
import { Collection } from "../simulation/memory-store.js";
import { podOf } from "../support/pod-values.js";
import { inWorld, MINUTE } from "./world.js";

/** A world whose nodes each run four pods. Ten seconds after a node has the candidate, `harm` befalls them. */
function withPods({ size = 20, harm = undefined }, story) {
  const pods = new Collection<Pod>();
  const faults = { list: undefined };
  let onNew = (_node: string) => void _node;
  return inWorld({ size, onNew: (node) => void onNew(node) }, (world) => {
    const { store } = world;
    const all = () => [...pods.items.values()];
    const hasFailed = ({ state }: Pod) => ["rejected", "evicted", "failed"].includes(state);
    const change = (node: string, how: Partial<Pod>) => {
      for (const pod of all().filter((each) => each.node === node))
        pods.put(pod.id, { ...pod, sinceMs: store.now(), ...how });
    };
    for (const node of world.nodes.keys())
      for (const at of [1, 2, 3, 4])
        pods.put(`web-${node}.${at}`, podOf(node, `web-${node}.${at}`, { workload: "web" }));
    onNew = (node) => void (harm && world.sleep(10_000).then(() => change(node, harm)));
    store.pods = {
      async listOn(node) {
        if (faults.list) throw faults.list;
        return all().filter((pod) => pod.node === node && !hasFailed(pod));
      },
      watchFailed: (sink, signal) => pods.watch(sink, signal, hasFailed),
    };
    return story({ ...world, pods, faults, change, all });
  });
}

const REJECTED = { state: "rejected", reason: "OutOfpods" };
const UNREADY = { state: "unready" };

test.for([REJECTED, UNREADY])("pods that turn $state stop even a stage of 100% in its first slice", (harm) =>
  withPods({ harm }, async (world) => {
    await world.start({ stages: [100], maxInFlight: 1, bake: "1h" });
    const beganMs = world.store.now();
    const { ending, status } = await world.run();
    expect([ending, world.reached()]).toEqual(["rolled-back", 1]);
    expect(status.reason.message).toMatch(/^Gate workload: node-\d+: 4 pods /);
    expect(world.store.now() - beganMs).toBeLessThan(3 * MINUTE);
  }),
);

test("a harmless candidate is promoted, and with workload: false a harmful one is", async () => {
  for (const [harm, strategy] of [
    [undefined, {}],
    [REJECTED, { workload: false }],
  ]) {
    await withPods({ size: 4, harm }, async (world) => {
      await world.start({ bake: "1m", ...strategy });
      expect((await world.run()).ending).toBe("promoted");
    });
  }
});

test("failed pods that their controller deletes at once still count, and status lists them", () =>
  withPods({}, async (world) => {
    await world.start({ stages: [5] });
    const running = world.run();
    await world.sleep(MINUTE);
    const [{ name }] = world.onSide("new");
    world.change(name, REJECTED);
    for (const { id, node } of world.all()) if (node === name) world.pods.remove(id);
    expect((await running).ending).toBe("rolled-back");
    expect((await world.status()).gates.find(({ gate }) => gate === "workload").lost).toHaveLength(4);
  }));

test("pods that are lost while the rollback is under way are counted, and did not delay it", () =>
  withPods({ size: 4 }, async (world) => {
    await world.start({ stages: ["1node"] });
    const said = [];
    const running = world.run({ onTrouble: (message) => said.push(message) });
    await world.sleep(MINUTE);
    const [{ name }] = world.onSide("new");
    const first = world.all().find(({ node }) => node === name);
    world.pods.put(first.id, { ...first, ...REJECTED });
    await world.sleep(2000);
    expect((await world.status()).percent).toBe(0);
    world.change(name, REJECTED);
    await running;
    expect(said).toEqual([expect.stringContaining("the 4 pods lost")]);
    expect((await world.status()).gates.find(({ gate }) => gate === "workload").lost).toHaveLength(4);
  }));

test.for([
  ["harmed meanwhile", "rolled-back"],
  ["ailing before", "promoted"],
])("a driver that takes over after the bake has the first one's before: pods %s", ([when, ending]) =>
  withPods({ size: 4 }, async (world) => {
    await world.start({ stages: [25], bake: "2m" });
    const [canary] = (await engine.plan(world.target, 100)).changing;
    // Timestamps cannot tell these apart: the first are by a slow clock, and the second are after the start.
    await world.sleep(MINUTE);
    if (when === "ailing before") world.change(canary, UNREADY);
    const stop = new AbortController();
    const first = world.run({ signal: stop.signal });
    await world.sleep(MINUTE);
    stop.abort();
    await first;
    if (when === "harmed meanwhile") world.change(canary, { ...UNREADY, sinceMs: 0 });
    await world.sleep(5 * MINUTE);
    expect((await world.run()).ending).toBe(ending);
    expect(world.reached()).toBe(ending === "promoted" ? 4 : 1);
  }),
);

test("harm after a plain advance, which stores no baseline, is found by the next driver", () =>
  withPods({ harm: UNREADY }, async (world) => {
    await world.start({ bake: "0" });
    await engine.advance(world.target, { to: "1node" });
    await world.sleep(5 * MINUTE);
    expect([(await world.run()).ending, world.reached()]).toEqual(["rolled-back", 1]);
  }));

test("advance --wait is judged too", () =>
  withPods({ harm: { ...REJECTED, sinceMs: 0 } }, async (world) => {
    await world.start();
    await expect(engine.advance(world.target, { to: "2nodes", wait: true })).rejects.toThrow(/failed as OutOfpods/);
    expect((await world.status()).percent).toBe(0);
  }));

test.for([
  ["before the first slice", 0],
  ["in a bake", 1],
])("pods that cannot be listed %s pass nothing", ([, reached]) =>
  withPods({ size: 4 }, async (world) => {
    await world.start({ stages: [25] });
    const breakLists = () => (world.faults.list = unavailable("unreachable", "The server answered 504."));
    if (reached === 0) breakLists();
    const running = world.run();
    if (reached > 0) await world.sleep(MINUTE).then(breakLists);
    const { ending, status } = await running;
    expect([ending, world.reached()]).toEqual(["paused", reached]);
    expect(status.reason.message).toMatch(/Gate workload: The server answered 504/);
  }),
);

test.for([
  [["workload"], [], "paused"],
  [["smoke"], [], "paused"],
  [["smoke", "reports"], ["smoke"], "promoted"],
])("a driver with no pods, told to require %j and given %j: %s", ([require, names, ending]) =>
  inWorld({ size: 3 }, async (world) => {
    const gates = names.map((name) => ({ name, judge: () => ({ outcome: "pass", reason: "" }) }));
    await world.start({ require, bake: "1m" });
    expect([(await world.run({ gates })).ending, world.reached()]).toEqual([ending, ending === "paused" ? 0 : 3]);
  }),
);

test("a strategy cannot both require the gate and turn it off", () =>
  inWorld({ size: 1 }, async (world) => {
    await expect(world.start({ require: ["workload"], workload: false })).rejects.toThrow(/turns it off/);
  }));

test.for([
  ["advance", 5, (target, force) => engine.advance(target, { to: 100, force })],
  ["promote", 100, (target, force) => engine.promote(target, { force })],
])("a person's %s refuses where a driver would, and says what force overrode", ([, percent, step]) =>
  withPods({ harm: REJECTED }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: percent });
    await world.sleep(MINUTE);
    await expect(step(world.target)).rejects.toThrow(/OutOfpods/);
    await step(world.target, true);
    expect((await world.status()).lastEvent).toMatchObject({ forced: true, overrode: ["workload"] });
  }),
);

test("promote refuses when every node has failed and was skipped", () =>
  inWorld({ size: 3, onNew: () => "fail" }, async (world) => {
    await world.start();
    await engine.advance(world.target, { to: 100 });
    await world.sleep(MINUTE);
    await engine.skip(world.target, [...world.nodes.keys()]);
    await expect(engine.promote(world.target)).rejects.toThrow(/No node runs the candidate/);
  }));

test("pods that went while the rollout was frozen pause it, and its bake begins again", () =>
  withPods({ size: 4 }, async (world) => {
    await world.start({ stages: [50, 100], bake: "5m" });
    const running = world.run();
    await world.untilBaking(50);
    await engine.freeze(world.target);
    await running;
    const canaries = world.onSide("new").map(({ name }) => name);
    for (const { id, node } of world.all()) if (canaries.includes(node)) world.pods.remove(id);
    await world.sleep(10 * MINUTE);
    await engine.unfreeze(world.target);
    const { ending, status } = await world.run();
    expect([ending, world.reached()]).toEqual(["paused", 2]);
    expect(status.reason.message).toMatch(/While no driver was watching, 8 of 8 pods left/);

    await engine.resume(world.target);
    const resumedMs = world.store.now();
    expect((await world.run()).ending).toBe("promoted");
    expect(world.store.now() - resumedMs).toBeGreaterThan(10 * MINUTE);
  }));

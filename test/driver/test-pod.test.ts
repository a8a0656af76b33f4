// The test pod in the driver's loop, on virtual time. test/install/test-pod.test.ts has it on a real API server.
import { expect, test } from "vitest";
import { refused, unavailable } from "../../engine/base/errors.js";
import * as engine from "../../engine/index.js";
import { filesOf } from "../support/rollout.js";
import { inWorld, MINUTE } from "./world.js";

const PASSES = { starting: "", "cluster DNS": "" };
const NO_DNS = { ...PASSES, "cluster DNS": "ENOTFOUND" };
const NO_SANDBOX = { starting: "FailedCreatePodSandBox" };
const FULL = "full";

/** A quiet cluster whose agents have the kubelet preset. `fate(node)` is how a test pod does there now. */
function withTestPods({ size = 20, preset = "kubelet", fate = () => PASSES, labels = undefined }, story) {
  return inWorld({ size, labels }, async (world) => {
    const { store } = world;
    const [pods, tested, everCordoned] = [new Map(), [], new Set()];
    const putReport = store.putReport.bind(store);
    store.putReport = (ref, report) =>
      putReport(ref, { ...report, host: { cpus: 2, memoryMi: 4096, roots: [], preset } });
    store.pods = { listOn: async () => [], watchFailed: async (sink) => sink.replace([]) };
    store.drains = {
      async mark({ name }, drain) {
        const node = store.nodeObjects.items.get(name);
        if (!node) throw unavailable("not-found", "gone");
        if (drain?.cordoned) everCordoned.add(name);
        store.nodeObjects.put(name, { ...node, drain, cordoned: drain?.cordoned });
      },
    };
    store.testPods = {
      imagesOn: async () => ({ agent: "hashroll:1", held: [] }),
      async start(_, { name, node }) {
        const { side } = world.nodes.get(node);
        tested.push({ node, side, cordoned: store.nodeObjects.items.get(node).cordoned === true });
        pods.set(name, fate(world.nodes.get(node)));
      },
      async look({ name }) {
        await world.sleep(3000);
        if (!pods.has(name)) return undefined;
        if (pods.get(name) === FULL) return { noRoom: "it has no room" };
        return {
          sightings: Object.entries(pods.get(name)).map(([check, problem]) => ({
            check,
            problem,
            stands: "if-it-lasts",
          })),
        };
      },
      remove: async (_, name) => void (name ? pods.delete(name) : pods.clear()),
    };
    await world.sleep(MINUTE);
    const marked = () =>
      [...store.nodeObjects.items.values()].flatMap(({ name, drain }) => (drain ? `${name} ${drain.step}` : []));
    const verdict = async () => (await world.status()).gates.find(({ gate }) => gate === "test-pod")?.reason;
    await story({ ...world, tested, everCordoned, marked, verdict });
    expect([marked(), [...pods.keys()]], "what is left behind").toEqual([[], []]);
  });
}

const onNew =
  (result, otherwise = PASSES) =>
  ({ side }) =>
    side === "new" ? result : otherwise;

test.for([NO_DNS, NO_SANDBOX])(
  "%j stops a stage of 100% at its first node, which was cordoned until it was back",
  (result) =>
    withTestPods({ size: 100, fate: onNew(result) }, async (world) => {
      await world.start({ stages: [100] });
      const beganMs = world.store.now();
      const { ending, status } = await world.run();
      expect([ending, world.reached(), world.onSide("new")]).toEqual(["rolled-back", 1, []]);
      expect(status.reason.message).toMatch(
        /^Gate test-pod: node-\d+: a test pod passed before the change, and now fails at /,
      );
      expect(world.tested.at(-1)).toMatchObject({ side: "new", cordoned: true });
      expect(world.store.now() - beganMs).toBeLessThan(2 * MINUTE);
    }),
);

test("a canary whose tests took most of the deadline is still cordoned on its way back", () =>
  withTestPods({ fate: onNew(NO_DNS) }, async (world) => {
    const { look } = world.store.testPods;
    world.store.testPods.look = (pod) => world.sleep(3 * MINUTE).then(() => look(pod));
    await world.start();
    const running = world.run();
    while ((await world.status()).phase !== "rolled-back") await world.sleep(500);
    await world.sleep(2000);
    expect(world.marked()).toEqual([expect.stringMatching(/testing$/)]);
    await running;
  }));

test("a harmless candidate is promoted, with one cordon and three tests for each stage", () =>
  withTestPods({ size: 200 }, async (world) => {
    await world.start({ stages: ["1node", 50, 100], bake: "1m" });
    expect((await world.run()).ending).toBe("promoted");
    expect([world.everCordoned.size, world.tested.length]).toEqual([1, 2 * (1 + 3 + 3)]);
  }));

test.for([
  [
    "no DNS",
    NO_DNS,
    /passed on node-\d+: starting\. Not checked on node-\d+, since it failed before the change too: cluster DNS/,
  ],
  ["no sandbox", NO_SANDBOX, /No test pod has run on the candidate\. Not checked on/],
  ["full nodes", FULL, /Not checked on node-\d+: it has no room\./],
])("a cluster with %s is not blamed on the candidate, and the verdict says so", ([, result, words]) =>
  withTestPods({ size: 6, fate: () => result }, async (world) => {
    await world.start({ stages: ["1node", 100], bake: "5m" });
    const running = world.run();
    await world.sleep(3 * MINUTE);
    expect(await world.verdict()).toMatch(words);
    expect((await running).ending).toBe("promoted");
  }),
);

test("if the first node is full, the second goes alone too", () => {
  let first;
  const fate = (node) => ((first ??= node.name) === node.name ? FULL : onNew(NO_SANDBOX)(node));
  return withTestPods({ size: 100, fate }, async (world) => {
    await world.start({ stages: [100] });
    expect([(await world.run()).ending, world.reached()]).toEqual(["rolled-back", 2]);
  });
});

test("each kind of node has a canary of its own", () => {
  const isGpu = (name) => name.endsWith("7");
  const options = { size: 40, labels: (index) => (isGpu(`${index}`) ? { gpu: "yes" } : {}) };
  return withTestPods(
    { ...options, fate: (node) => (isGpu(node.name) ? onNew(NO_DNS)(node) : PASSES) },
    async (world) => {
      const files = filesOf({ a: "new", gpu: "x", "hashroll.layout.yaml": "files: [{match: gpu, when: gpu=yes}]" });
      await engine.start(world.target, files, { strategy: { stages: [100] } });
      expect([(await world.run()).ending, world.reached(), world.everCordoned.size]).toEqual(["rolled-back", 2, 2]);
    },
  );
});

test.for([
  ["an agent with no preset", { preset: "" }, {}],
  ["workload: false", {}, { workload: false }],
])("with %s there is no test pod", ([, options, strategy]) =>
  withTestPods({ size: 3, fate: onNew(NO_SANDBOX), ...options }, async (world) => {
    await world.start({ bake: "1m", ...strategy });
    expect([(await world.run()).ending, world.tested, world.everCordoned.size]).toEqual(["promoted", [], 0]);
  }),
);

test("a cluster of one node is tested, and never cordoned", () =>
  withTestPods({ size: 1, fate: onNew(NO_DNS) }, async (world) => {
    await world.start();
    expect([(await world.run()).ending, world.everCordoned.size]).toEqual(["rolled-back", 0]);
  }));

test.for([{ wait: true }, {}])("advance with %j and a driver runs the test", (options) =>
  withTestPods({ fate: onNew(NO_DNS) }, async (world) => {
    await world.start(options.wait ? {} : { maxInFlight: 10 });
    await expect(engine.advance(world.target, { to: 50, ...options })).rejects.toThrow(/fails at cluster DNS/);
    expect(world.reached()).toBe(1);
  }),
);

test("after a plain advance there is no before, so a failure pauses until a person decides", () =>
  withTestPods({ size: 4, fate: () => NO_DNS }, async (world) => {
    await world.start({ bake: "1m" });
    await engine.advance(world.target, { to: "1node" });
    const { ending, status } = await world.run();
    expect([ending, status.reason.message]).toEqual(["paused", expect.stringContaining("None ran there before")]);
    await engine.resume(world.target);
    expect((await world.run()).ending).toBe("promoted");
  }));

test("a driver that cannot start the pod pauses at 0%, with the fix", () =>
  withTestPods({}, async (world) => {
    world.store.testPods.start = () => Promise.reject(refused("no-test-pod", "It is forbidden.", { next: "Install" }));
    await world.start();
    const { ending, status } = await world.run();
    expect([ending, world.reached()]).toEqual(["paused", 0]);
    expect(status.reason.message).toMatch(/It is forbidden\. Install\. .*workload: false/);
  }));

/** Runs a driver that dies, with no clean-up, once the canary has the candidate. */
async function killInMidTest(world) {
  const stop = new AbortController();
  const running = world.run({ signal: stop.signal });
  while (world.reached() === 0) await world.sleep(1000);
  const { mark } = world.store.drains;
  world.store.drains.mark = async () => undefined;
  stop.abort();
  await running;
  world.store.drains.mark = mark;
  expect(world.marked()).toEqual([expect.stringMatching(/testing$/)]);
}

test("the next driver has the dead one's before", () =>
  withTestPods({ fate: onNew(NO_DNS) }, async (world) => {
    await world.start();
    await killInMidTest(world);
    expect((await world.status()).cordoned).toHaveLength(1);
    expect([(await world.run()).ending, world.reached()]).toEqual(["rolled-back", 1]);
  }));

test("rollback lifts the cordon that a dead driver left", () =>
  withTestPods({}, async (world) => {
    await world.start();
    await killInMidTest(world);
    await engine.rollback(world.target);
    expect(world.marked()).toEqual([]);
  }));

test.for(["freeze", "pause", "Ctrl-C"])("%s in mid-test leaves no mark", (what) =>
  withTestPods({}, async (world) => {
    await world.start();
    const stop = new AbortController();
    const running = world.run({ signal: stop.signal });
    while (world.reached() === 0) await world.sleep(1000);
    expect(world.marked()).toHaveLength(1);
    await (what === "Ctrl-C" ? stop.abort() : engine[what](world.target));
    await running;
  }),
);

test("a canary that is removed in mid-test gives way to another, which is kept from autoscalers until its bake ends", () =>
  withTestPods({}, async (world) => {
    await world.start({ stages: ["1node", 100], bake: "10m" });
    const running = world.run();
    while (world.reached() === 0) await world.sleep(1000);
    world.onSide("new")[0].vanish();
    await world.sleep(5 * MINUTE);
    expect([world.everCordoned.size, world.marked()]).toEqual([2, [expect.stringMatching(/kept$/)]]);
    await world.untilBaking(100);
    expect(world.marked()).toEqual([]);
    expect((await running).ending).toBe("promoted");
  }));

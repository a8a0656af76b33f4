// Fifty clusters on virtual time. Commands are killed, typed twice at once and cut off from clusters, by seed.
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { parseWaves } from "../../engine/waves/contexts.js";
import { build, MINUTE } from "../driver/world.js";
import { filesOf } from "../support/rollout.js";
import { Random } from "./random.js";
import { VirtualTime } from "./virtual-time.js";

const strategy = { stages: [50, 100], bake: "20s" };
const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
const FIFTY = ["staging", ...numbered("eu", 4), ...numbered("prod", 45)];
const THREE = ["staging", "eu-0", "eu-1", "prod-0"];

/** The store as one command sees it. Once that is killed, none of its requests is sent or answered. */
function through(store, command, isDown) {
  const guard =
    (method) =>
    async (...args) => {
      if (command.killed) return new Promise(() => {});
      if (isDown()) throw engine.unavailable("unreachable", "The network is down.");
      return store[method](...args);
    };
  return Object.assign(Object.create(store), { get: guard("get"), create: guard("create"), update: guard("update") });
}

function inClusters({ contexts = THREE, failsIn = undefined }, story) {
  const time = new VirtualTime();
  const down = new Set();
  const sawNew = new Set();
  const waves = parseWaves("staging,eu-*,prod-*", contexts);
  const worlds = new Map();
  const stable = async (context) => String((await worlds.get(context).store.get(engine.DEFAULT_RECORD)).data["old.a"]);
  const outOfTurn = [];
  for (const [index, wave] of waves.entries()) {
    for (const context of wave) {
      const onNew = (_, text) => {
        sawNew.add(`${context} ${text}`);
        for (const earlier of waves.slice(0, index).flat())
          void stable(earlier).then(
            (has) => text === "old" || has === text || outOfTurn.push(`${context} before ${earlier}`),
          );
        return text === "bad" && context === failsIn ? "fail" : undefined;
      };
      worlds.set(context, build({ time, onNew }));
    }
  }
  const clustersFor = (command = { killed: false }) =>
    waves.flatMap((wave, index) =>
      wave.map((context) => {
        const { target } = worlds.get(context);
        const store = through(target.store, command, () => down.has(context));
        return { context, wave: index + 1, target: { ...target, store } };
      }),
    );
  const running = (context) => [...new Set([...worlds.get(context).nodes.values()].map((node) => node.runs))].join();
  const apply = (text, more = {}, command?) =>
    engine.applyWaves(clustersFor(command), filesOf({ a: text }), { strategy, ...more });

  async function told() {
    await engine.initClusters(clustersFor(), filesOf({ a: "old" }));
    for (const world of worlds.values()) for (const name of ["a", "b"]) world.join(name);
    await time.sleep(MINUTE);
    await story({ time, down, sawNew, worlds, clusters: clustersFor(), running, apply });
    expect(outOfTurn).toEqual([]);
  }
  const endAll = () => worlds.forEach((world) => world.nodes.forEach((node) => node.die()));
  return time.run(told().finally(endAll));
}

/** Types `apply` again and again, at times twice at once. Each is killed soon, while clusters come and go. */
async function applyAmidFaults({ time, down, apply }, text, random) {
  for (let round = 0; round < 6; round++) {
    const command = { killed: false };
    const stop = new AbortController();
    for (let twin = random.chance(0.5) ? 2 : 1; twin > 0; twin--)
      apply(text, { signal: stop.signal }, command).catch(() => {});
    await time.sleep(random.between(0, 20_000));
    down.add(random.pick(FIFTY));
    await time.sleep(random.between(0, 90_000));
    command.killed = true;
    stop.abort();
    down.clear();
  }
  return apply(text);
}

test.for([1, 2])("seed %i: a good config reaches all 50 clusters, each wave after the one before", (seed) =>
  inClusters({ contexts: FIFTY }, async (world) => {
    expect(await applyAmidFaults(world, "new", new Random(seed))).toMatchObject({
      ending: "promoted",
      shortfall: null,
    });
    expect(FIFTY.filter((context) => world.running(context) !== "new")).toEqual([]);
  }),
);

test.for([3, 4])("seed %i: a config that fails in the second wave reaches no node of the third", (seed) =>
  inClusters({ contexts: FIFTY, failsIn: "eu-2" }, async (world) => {
    const { ending, promoted, revision, clusters } = await applyAmidFaults(world, "bad", new Random(seed));
    expect([ending, promoted[0]]).toEqual(["rolled-back", "staging"]);
    expect([...world.sawNew].filter((seen) => seen.startsWith("prod"))).toEqual([]);
    const open = clusters.filter(
      ({ context, result }) => !promoted.includes(context) && result.phase !== "rolled-back",
    );
    expect(open).toEqual([]);
    await engine.revertClusters(world.clusters, { expect: revision });
    await world.time.sleep(MINUTE);
    expect(FIFTY.filter((context) => world.running(context) !== "old")).toEqual([]);
  }),
);

test("revert leaves alone the clusters that never had the bad config, also when typed twice", () =>
  inClusters({ failsIn: "eu-0" }, async ({ apply, clusters, running, time, down }) => {
    await apply("good");
    expect(await apply("bad")).toMatchObject({ ending: "rolled-back", promoted: ["staging"] });
    down.add("staging");
    await expect(engine.revertClusters(clusters)).rejects.toMatchObject({ code: "clusters-differ" });
    down.clear();
    const changed = async () => (await engine.revertClusters(clusters)).map(({ result }) => result.changed);
    expect(await changed()).toEqual([true, false, false, false]);
    expect(await changed()).toEqual([false, false, false, false]);
    await time.sleep(MINUTE);
    expect(THREE.map(running)).toEqual(Array(4).fill("good"));
  }));

test("a cluster that is down holds the next wave until the deadline, and not the rest of its own", () =>
  inClusters({}, async ({ clusters, running, down }) => {
    await engine.startWaves(clusters, filesOf({ a: "new" }), { strategy });
    down.add("eu-0");
    const { ending, shortfall } = await engine.runWaves(clusters);
    expect([ending, shortfall.message]).toEqual(["stopped", "eu-0: The network is down."]);
    expect(THREE.map(running)).toEqual(["new", "old", "new", "old"]);
  }));

test("a start that one cluster refuses is written in none", () =>
  inClusters({}, async ({ clusters, worlds }) => {
    await engine.freeze(worlds.get("eu-1").target);
    await expect(engine.startWaves(clusters, filesOf({ a: "new" }))).rejects.toThrow(/^eu-1: .*Nothing was written/);
    expect((await engine.statusOfClusters(clusters)).filter(({ result }) => result.new)).toEqual([]);
    await engine.start(worlds.get("staging").target, filesOf({ a: "new" }));
    await expect(engine.runWaves(clusters)).rejects.toMatchObject({ code: "not-started" });
  }));

test("a person's pause of a waiting cluster outlasts the waves, and wait writes nothing", () =>
  inClusters({}, async ({ clusters, worlds, running }) => {
    await engine.startWaves(clusters, filesOf({ a: "new" }), { strategy });
    await engine.pause(worlds.get("prod-0").target);
    const endings = await Promise.all([engine.waitForWaves(clusters), engine.runWaves(clusters)]);
    expect(endings.map(({ ending }) => ending)).toEqual(["paused", "paused"]);
    expect(THREE.map(running)).toEqual(["new", "new", "new", "old"]);
  }));

test("a revert that one cluster refuses is written in none", () =>
  inClusters({}, async ({ apply, clusters, worlds, running, time }) => {
    await apply("good");
    await engine.startWaves(clusters, filesOf({ a: "bad" }), { strategy });
    await engine.advance(worlds.get("staging").target, { to: 100, wait: true });
    const stored = () => THREE.map((context) => [...worlds.get(context).store.configMaps.items.values()]);
    const before = stored();
    await expect(engine.revertClusters(clusters)).rejects.toThrow(/^staging: .*Nothing was written/);
    expect(stored()).toEqual(before);
    await time.sleep(MINUTE);
    expect(THREE.map(running)).toEqual(["bad", "good", "good", "good"]);
  }));

test("a revert of a cluster that has promoted closes the waves after it", () =>
  inClusters({}, async ({ apply, worlds, running, time, sawNew }) => {
    const applying = apply("bad");
    while (!sawNew.has("eu-0 bad")) await time.sleep(1000);
    await engine.revert(worlds.get("staging").target, { now: true });
    const { ending, shortfall } = await applying;
    expect([ending, shortfall.kind]).toEqual(["rolled-back", "failed"]);
    expect((await worlds.get("prod-0").status()).phase).toBe("rolled-back");
    await time.sleep(MINUTE);
    expect(THREE.map(running)).toEqual(Array(4).fill("old"));
  }));

test("a later wave still waits after a pause and a resume, or a freeze and its end", () =>
  inClusters({}, async ({ clusters, worlds }) => {
    await engine.startWaves(clusters, filesOf({ a: "new" }), { strategy });
    const { target, run } = worlds.get("prod-0");
    for (const verb of ["pause", "freeze", "unfreeze", "resume"]) await engine[verb](target);
    expect(await run()).toMatchObject({ ending: "paused", status: { percent: 0, reason: { code: "wave" } } });
    await expect(engine.resume(target)).rejects.toMatchObject({ code: "paused" });
    expect((await engine.runWaves(clusters)).ending).toBe("promoted");
  }));

const KNOWN = ["staging", "a+b", "prod-us", "prod-eu", "arn:aws:eks:eu-1:1:cluster/web"];

test.for([
  [" staging , prod-* ", [["staging"], ["prod-eu", "prod-us"]]],
  ["prod-*,prod-eu", [["prod-us"], ["prod-eu"]]],
  ["a+b,staging+arn:*web", [["a+b"], ["staging", KNOWN[4]]]],
] as const)("--contexts %j", ([text, waves]) => expect(parseWaves(text, KNOWN)).toEqual(waves));

test.for([
  ["", /empty name/],
  ["staging,,prod-us", /empty name/],
  ["stagin", /no context "stagin"/],
  ["staging,staging", /twice/],
  ["dev-*", /matches no context/],
  ["prod-*,prod-e?", /in a wave already/],
] as const)("--contexts %j is refused", ([text, why]) => expect(() => parseWaves(text, KNOWN)).toThrow(why));

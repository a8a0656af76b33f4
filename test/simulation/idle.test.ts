// Promise 3, for agents that report every 10 minutes while idle, on a server that sends no bookmarks. Each story is told
// in several seeded worlds, where every write is also judged by checks.ts.
import { expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { revisionOf } from "../../engine/record/files.js";
import { newConfig } from "./configs.js";
import { newLine } from "./link.js";
import { Process } from "./process.js";
import { LONG_EVERY } from "./shape.js";
import { FULL } from "./stored.js";
import { World } from "./world.js";

const MINUTE = 60_000;
const SEEDS = [0, 1, 2].map((index) => index * 3 * LONG_EVERY);
/** A simulated clock may run 5% slow, and draining and reloading take up to 8 s. */
const statedMs = (ms: number) => ms / 0.95 + 10_000;

/** Four nodes and a driver, after half an hour with no candidate. */
function inIdleWorld(seed: number, story) {
  const world = new World(seed);
  const { time, random, shape } = world;
  const cluster = world.addCluster();
  const [record] = cluster.records;
  Object.assign(shape.strategy, { stages: [50], maxMissing: 0, maxFailures: 0, pacedRollback: false });
  const target = cluster.targetFor(new Process(time, random), newLine("person"));
  const allRun = (files) => cluster.services.every(({ provenance }) => provenance.isOn(revisionOf(files)));
  async function timeUntil(holds) {
    const beganMs = time.nowMs;
    while (!(await holds()) && time.nowMs - beganMs < 60 * MINUTE) await time.sleep(1000);
    return time.nowMs - beganMs;
  }
  async function start(auto = true) {
    const files = newConfig(world, "good");
    await engine.start(target, files, { strategy: shape.strategy, auto, salt: seed });
    return files;
  }
  const stall = () => cluster.services.forEach(({ line }) => (line.stalledAtMs = time.nowMs));
  const hasEnded = () => record.current.phase !== "progressing";
  async function told() {
    await engine.init(target, newConfig(world, "good"));
    for (let count = 0; count < 4; count++) cluster.addMachine();
    cluster.startController();
    await time.sleep(20_000);
    const old = await start();
    await timeUntil(hasEnded);
    await time.sleep(30 * MINUTE + random.between(0, 10 * MINUTE));
    expect(allRun(old)).toBe(true);
    await story({ world, record, target, old, start, stall, allRun, timeUntil, hasEnded });
  }
  return world.tell(told());
}

test.for(SEEDS)("an agent that died while idle is found before a stage passes on it (seed %i)", (seed) =>
  inIdleWorld(seed, async ({ world, record, target, start, timeUntil, hasEnded }) => {
    const counts = async () => (await engine.status(target)).actual;
    const dead = world.random.pick(record.services);
    dead.loseAgent();
    await world.time.sleep(5 * MINUTE);
    expect(await counts()).toMatchObject({ silent: 0, updated: 4 });

    await start();
    expect(await timeUntil(async () => (await counts()).silent > 0)).toBeLessThan(
      3 * world.shape.size.reportEveryMs + 5000,
    );
    expect((await counts()).silent).toBe(1);
    await timeUntil(hasEnded);
    // The candidate did not kill it, so that is a pause and no rollback.
    expect(record.current.phase).toBe("paused");
    expect(record.current.meta.reason.message).toContain(`1 node missing: ${dead.name} (last reported`);
  }),
);

test.for(SEEDS)("an agent that dies during a bake is found before its stage passes (seed %i)", (seed) =>
  inIdleWorld(seed, async ({ world, record, target, start, timeUntil, hasEnded }) => {
    world.shape.strategy.bake = "120000ms";
    await start();
    // The last stage, whose nodes include those that have passed a bake already.
    await timeUntil(() => record.current.cutoff === FULL && record.current.meta.progress?.baking);
    await world.time.sleep(world.random.between(0, 110_000));
    const dead = world.random.pick(record.services);
    dead.loseAgent();
    await timeUntil(hasEnded);
    expect(record.current.phase).toBe("paused");
    expect((await engine.status(target)).problems).toMatchObject([{ node: dead.name, state: "silent" }]);
  }),
);

test.for(SEEDS)("a rollback reaches a node whose watch went silent within 150 s (seed %i)", (seed) =>
  inIdleWorld(seed, async ({ world, target, old, start, stall, allRun, timeUntil }) => {
    const candidate = await start(false);
    await engine.advance(target, { to: "100", now: true, force: true });
    await timeUntil(() => allRun(candidate));
    await world.time.sleep(world.random.between(0, 10 * MINUTE));
    stall();
    await engine.rollback(target);
    const tookMs = await timeUntil(() => allRun(old));
    expect(tookMs).toBeGreaterThan(20_000);
    expect(tookMs).toBeLessThan(statedMs(150_000));
  }),
);

test.for(SEEDS)("a candidate reaches an idle node whose watch went silent within 17 minutes (seed %i)", (seed) =>
  inIdleWorld(seed, async ({ world, target, start, stall, allRun, timeUntil }) => {
    stall();
    const candidate = await start(false);
    await engine.advance(target, { to: "100", now: true, force: true });
    expect(await timeUntil(() => allRun(candidate))).toBeLessThan(statedMs(16.25 * MINUTE));
    expect(world.fleet).toHaveLength(4);
  }),
);

// One seed: the real agents, drivers and verbs under faults, and then a calm in which they must converge.
import { requireGoodConfigGetsThrough, requireRest, requireUninstalls, tidyUp } from "./calm.js";
import * as commands from "./commands.js";
import { newConfig } from "./configs.js";
import { syncFromGit } from "./edits.js";
import { faultsOf } from "./faults.js";
import { initOptions, Operator } from "./operator.js";
import { type } from "./terminal.js";
import { WavesOperator } from "./waves.js";
import { World } from "./world.js";

const LIMIT_MS = 3_600_000;

/** Makes the clusters, their records and their machines, and returns a person for each record. */
async function setUp(world: World): Promise<Operator[]> {
  const { random, shape } = world;
  const isWaves = shape.story === "waves";
  const operators = [];
  const everywhere = newConfig(world, "good");
  for (const name of isWaves ? ["staging", "eu", "us"].slice(0, random.pick([2, 2, 3])) : [""]) {
    const cluster = world.addCluster(name);
    for (const [index, record] of cluster.records.entries()) {
      const files = index === 0 ? everywhere : newConfig(world, "good");
      await type([record], commands.init(files, initOptions(record)));
      if (shape.story === "git" && random.chance(0.5)) syncFromGit(record, files);
      operators.push(new Operator(record, files));
    }
    // A record's times are off by up to a second, and an agent takes a file that is older than its record for the node's own.
    await world.time.sleep(1000);
    const controlPlane = random.pick([0, 3]);
    const [least, most] = isWaves ? [1, 1] : shape.story === "two records" ? [2, 2] : shape.size.nodes;
    for (let count = random.between(least, most); count > 0; count--) cluster.addMachine(count <= controlPlane);
  }
  await world.time.sleep(20_000 * shape.size.pace);
  for (const cluster of world.clusters) cluster.startController();
  if (!isWaves && random.chance(0.3)) world.clusters[0].startController();
  return operators;
}

/** Faults strike, and `act` is called now and then, until the storm is over. `last` is the person's last act in it. */
async function storm(world: World, act: () => Promise<unknown>, last?: () => Promise<unknown>): Promise<void> {
  const { random, time, shape } = world;
  const endMs = time.nowMs + shape.size.stormMs * (shape.story === "waves" ? 2 : 1);
  const faultEveryMs = random.pick([5000, 20_000, 60_000]) * world.clusters.length;
  const faults = new Map(world.clusters.map((cluster) => [cluster, Object.entries(faultsOf(cluster))]));
  const strike = () => {
    if (time.nowMs > endMs) return;
    const cluster = random.pick(world.clusters);
    if (cluster.fleet.length === 0) cluster.addMachine();
    const [name, fault] = random.pick(faults.get(cluster));
    world.log(() => `Fault: ${name}`);
    world.count("faults");
    fault();
    time.after(world.someMs(0, 2 * faultEveryMs), strike);
  };
  world.faulty = true;
  strike();

  for (; time.nowMs < endMs; await time.sleep(world.someMs(100, 15_000))) await act();
  await last?.();
  world.faulty = false;
  world.log(() => "The faults stop.");
  for (const machine of world.fleet) {
    machine.disk.full = machine.losesPower = false;
    for (const { process } of machine.services) process.fuse = Infinity;
  }
}

async function storyOfWaves(world: World): Promise<void> {
  const { random, clusters } = world;
  const operator = new WavesOperator(world);
  const meddling = random.pick([0.1, 0.3]);
  await storm(world, async () => random.chance(operator.isIdle ? 0.6 : meddling) && operator.act());
  await operator.finish();
  for (const { records } of clusters) await tidyUp(records[0]);
  for (const cluster of clusters) await requireRest(cluster);
  if (!random.chance(world.shape.size.lastRollout)) return;
  for (const cluster of clusters) if (cluster.fleet.length === 0) cluster.addMachine();
  await operator.applyInCalm(newConfig(world, "good"));
}

async function storyOfOneCluster(world: World, operators: Operator[]): Promise<void> {
  const { random, shape } = world;
  const [cluster] = world.clusters;
  const [meddling, rashness] = [random.pick([0, 0.2, 0.6]), random.pick([0, 0.1, 0.3])];
  // Each record has a person of its own.
  const act = () =>
    Promise.all(
      cluster.records.map(({ current }, index) => {
        const isIdle = current?.phase !== "progressing";
        return random.chance(isIdle ? 0.6 : meddling) && operators[index].act(rashness);
      }),
    );
  if (shape.story === "uninstall") {
    await storm(world, act, () => operators[0].leave());
    return requireUninstalls(cluster.records[0]);
  }

  await storm(world, act);
  for (const record of cluster.records) await tidyUp(record);
  await requireRest(cluster);
  if (!random.chance(shape.hasDrains || shape.hasTemplates ? 0.4 : shape.size.lastRollout)) return;
  if (cluster.fleet.length === 0) cluster.addMachine();
  await requireGoodConfigGetsThrough(random.pick(cluster.services).record);
}

/** Resolves with counts of what happened, or rejects with the promise that was broken. */
export async function simulate(seed: number, trace?: (line: string) => void) {
  const world = new World(seed, trace);
  async function story() {
    const operators = await setUp(world);
    await (world.shape.story === "waves" ? storyOfWaves(world) : storyOfOneCluster(world, operators));
  }
  world.time.after(LIMIT_MS, () => world.fail(new Error("convergence: it never ended")));
  await world.tell(story());
  return { steps: world.time.steps, ...world.counts };
}

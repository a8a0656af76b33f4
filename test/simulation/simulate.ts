// One seed: the real agents, drivers and codec under faults, and then a calm in which they must converge.
import { control } from "../../engine/controller/controller.js";
import { decodeRecord } from "../../engine/record/codec.js";
import * as engine from "../../engine/index.js";
import { phaseOf } from "../../engine/record/record.js";
import { describeConfig, newConfig } from "./configs.js";
import { machineFaults, personActs } from "./faults.js";
import { World } from "./world.js";

const [STORM_MS, CALM_MS, LIMIT_MS] = [240_000, 90_000, 3_600_000];

/** A controller that is started again whenever it is killed. With no election, two of them are two drivers. */
function startDriver(world: World) {
  const driver = { line: { who: "driver" as const, cutUntilMs: 0 }, process: undefined };
  const start = () => {
    const { process, target } = world.connect(driver.line, () =>
      world.time.after(world.random.between(1000, 20_000), start),
    );
    driver.process = process;
    const notify = ({ message }) => world.log(() => `A driver says: ${message}`);
    control({ ...target, namespaces: [undefined], notify, signal: new AbortController().signal }).catch(world.fail);
  };
  start();
  return driver;
}

async function storm(world: World, target): Promise<void> {
  const { random, time } = world;
  const drivers = Array.from({ length: random.between(1, 2) }, () => startDriver(world));
  const faults = Object.entries({
    ...machineFaults(world),
    killDriver: () => random.pick(drivers).process.kill(),
    cutDriver: () => (random.pick(drivers).line.cutUntilMs = time.nowMs + random.between(2000, 70_000)),
  });
  const endMs = time.nowMs + STORM_MS;
  const [faultEveryMs, meddling, rashness] = [
    random.pick([5000, 20_000, 60_000]),
    random.pick([0, 0.1, 0.3]),
    random.pick([0, 0, 0.5]),
  ];
  const strike = () => {
    if (time.nowMs > endMs) return;
    const [name, fault] = random.pick(faults);
    world.log(() => `Fault: ${name}`);
    fault();
    time.after(random.between(0, 2 * faultEveryMs), strike);
  };
  world.faulty = true;
  strike();

  const { start, usual, rash } = personActs(world, target);
  for (; time.nowMs < endMs; await time.sleep(random.between(100, 15_000))) {
    const { record } = decodeRecord(world.versions.at(-1));
    const idle = !record || phaseOf(record) !== "progressing";
    if (!random.chance(idle ? 0.6 : meddling)) continue;
    const [name, act] =
      idle && random.chance(0.6)
        ? ["start", start]
        : random.pick(Object.entries(random.chance(rashness) ? rash : usual));
    world.log(() => `The person: ${name}`);
    await act().catch((error) => {
      if (!(error instanceof engine.HashrollError)) throw error;
      world.log(() => `The person is told: ${error.message}`);
    });
  }
  world.faulty = false;
  for (const machine of world.fleet) {
    machine.disk.full = machine.losesPower = false;
    machine.process.fuse = Infinity;
  }
}

async function converge(world: World, target): Promise<void> {
  const { time, random, strategy } = world;
  const require = (holds, detail) => holds || world.fail(new Error(`convergence: ${detail}`));
  world.log(() => "The faults stop.");
  await engine.rollback(target, { paced: false }).catch(() => undefined);
  await time.sleep(CALM_MS);
  for (const { name, files, loaded } of world.fleet)
    require(describeConfig(files) === describeConfig(loaded), `${name} has not loaded the files that it has`);

  const files = newConfig(random, "good");
  await engine.start(target, files, { strategy, auto: true, replace: true, salt: 1, byReference: false });
  const phase = () => phaseOf(decodeRecord(world.versions.at(-1)).record);
  while (phase() === "progressing") await time.sleep(5000);
  await time.sleep(30_000);
  const { reason, actual } = await engine.status(target);
  require(phase() === "stable", `a good config was not promoted: ${reason?.message}`);
  require(actual.updated === world.fleet.length, `the fleet reports ${JSON.stringify(actual)}`);
  for (const { name, loaded } of world.fleet)
    require(describeConfig(loaded) === describeConfig(files), `${name} runs ${describeConfig(loaded)}`);
}

/** Resolves with what happened, or rejects with the promise that was broken. */
export async function simulate(seed: number, trace?: (line: string) => void) {
  const world = new World(seed, trace);
  const { random, time } = world;
  async function story() {
    const { target } = world.connect({ who: "person", cutUntilMs: 0 });
    await engine.init(target, newConfig(random, "good"));
    const controlPlane = random.pick([0, 3]);
    for (let count = random.between(3, 9); count > 0; count--) world.addMachine(count <= controlPlane);
    await time.sleep(20_000);
    await storm(world, target);
    await converge(world, target);
  }
  time.after(LIMIT_MS, () => world.fail(new Error("convergence: it never ended")));
  await time.run(Promise.race([world.failure, story()]));
  const events = new Set(
    world.versions.flatMap(
      (each) => decodeRecord(each).record?.meta.events.map(({ at, by, action }) => `${by} ${action} ${at}`) ?? [],
    ),
  );
  const count = (action: string) => [...events].filter((event) => event.startsWith(`driver ${action} `)).length;
  return {
    steps: time.steps,
    stages: count("advance"),
    promotions: count("promote"),
    rollbacks: count("rollback"),
    pauses: count("pause"),
  };
}

// What befalls a world, and what its one person does to it.
import * as engine from "../../engine/index.js";
import { NATURES, newConfig } from "./configs.js";
import type { World } from "./world.js";

export function machineFaults(world: World) {
  const { random, time } = world;
  const any = () => random.pick(world.fleet);
  // A step is any use of the disk or the service, and an apply has about thirty.
  const crash = (losesPower: boolean) => () => {
    const machine = any();
    machine.losesPower = losesPower;
    if (random.chance(0.2)) machine.process.kill();
    else machine.process.fuse = random.between(1, 50);
  };
  const cut = (machines) => {
    const untilMs = time.nowMs + random.between(2000, 70_000);
    for (const { line } of machines) line.cutUntilMs = untilMs;
  };
  return {
    crash: crash(false),
    crashAgain: crash(false),
    powerLoss: crash(true),
    powerLossAgain: crash(true),
    fullDisk() {
      const { disk } = any();
      disk.full = true;
      time.after(random.between(2000, 60_000), () => (disk.full = false));
    },
    partition: () => cut(random.chance(0.2) ? world.fleet : [any()]),
    join: () => world.addMachine(),
    leave: () => world.fleet.length > 2 && any().leave(),
  };
}

export function personActs(world: World, target) {
  const { random, store, ref, strategy } = world;
  const overwrite = (configMap) => {
    world.writer = "person";
    store.overwrite(configMap);
  };
  const edit = (changes) => async () => {
    const configMap = await store.get(ref);
    if (configMap) overwrite({ ...configMap, data: { ...configMap.data, ...changes() } });
  };
  const start = () => {
    const options = { strategy, auto: true, replace: true, now: random.chance(0.5), byReference: random.chance(0.2) };
    // The search for a salt is left out: it would take most of the time.
    return engine.start(target, newConfig(random, random.pick(NATURES)), { ...options, salt: random.between(0, 1e9) });
  };
  return {
    start,
    usual: {
      pause: () => engine.pause(target),
      resume: () => engine.resume(target),
      retry: () => engine.retry(target),
      rollback: () => engine.rollback(target, { to: random.pick([0, 0, 20]) }),
      replace: start,
    },
    rash: {
      patchPercent: edit(() => ({ percent: random.pick(["0", "30", "100", "lots"]) })),
      editOld: edit(() => ({ "old.b": `edited ${random.next()}` })),
      editNew: edit(() => ({ "new.b": `edited ${random.next()}` })),
      breakMeta: edit(() => ({ "rollout.json": "{" })),
      restore: async () => overwrite(random.pick(world.versions)),
      async recreate() {
        store.configMaps.remove(`${ref.namespace}/${ref.name}`);
        await engine.init(target, newConfig(random, "good"), { force: true });
      },
    },
  };
}

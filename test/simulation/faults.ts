// What befalls the machines and the controllers of a cluster.
import type { Cluster } from "./cluster.js";

export function faultsOf(cluster: Cluster) {
  const { world, drains } = cluster;
  const { random, time } = world;
  const anyMachine = () => random.pick(cluster.fleet);
  const anyService = () => random.pick(anyMachine().services);
  const fillDisk = ({ disk }) => {
    disk.full = true;
    time.after(world.someMs(2000, 90_000), () => (disk.full = false));
  };
  // A step is any use of the disk or the service, and an apply has about forty.
  const crash =
    (losesPower: boolean, fillsDisk = false) =>
    () => {
      const { machine, process } = anyService();
      machine.losesPower = losesPower;
      if (fillsDisk) process.signal.addEventListener("abort", () => world.faulty && fillDisk(machine));
      if (random.chance(0.2)) process.kill();
      else process.fuse = random.between(1, 60);
    };
  const cut = (machines) => {
    const untilMs = time.nowMs + world.someMs(2000, 70_000);
    for (const machine of machines) machine.cutOff(untilMs);
  };
  const cutDriver = () => {
    const forMs = world.someMs(2000, 70_000);
    random.pick(cluster.controllers).line.cutUntilMs = time.nowMs + forMs;
    cluster.leaveUnattended(forMs);
  };
  const relabel = () => anyMachine().relabel();
  return {
    crash: crash(false),
    crashAgain: crash(false),
    powerLoss: crash(true),
    powerLossOnFullDisk: crash(true, true),
    fullDisk: () => fillDisk(anyMachine()),
    stuckService: () => (anyService().stuckUntilMs = time.nowMs + world.someMs(2000, 70_000)),
    lostState: () => anyService().loseState(),
    otherSettings: () => anyService().changeSettings(),
    otherTarget: () => anyService().changeTarget(),
    partition: () => cut(random.chance(0.2) ? cluster.fleet : [anyMachine()]),
    joinOrLeave: () => (cluster.fleet.length > 1 && random.chance(0.5) ? anyMachine().leave() : cluster.addMachine()),
    killDriver: () => random.pick(cluster.controllers).process.kill(),
    cutDriver,
    ...(drains && {
      tightBudget: () => (drains.blockedUntilMs = time.nowMs + random.between(2000, 200_000)),
      cordon: () => drains.cordonByHand(anyMachine()),
    }),
    ...(world.shape.hasTemplates && { relabel, relabelAgain: relabel, relabelOnceMore: relabel }),
  };
}

// Configs that lint lets through, and that would harm a node's pods. A node has 1 CPU, about 2 GiB of memory and 4 GiB of disk.
import type { Machine } from "./machine.js";
import type { View } from "./observer.js";
import { webPods, type AgentKind, type Rig } from "./rig.js";
import { unmet, type Scenario } from "./scenario.js";
import { runTrial, verdictOf, type Trial, type TrialOptions } from "./trial.js";

interface Harm extends Pick<TrialOptions, "settings" | "flags" | "forced"> {
  readonly name: string;
  /** What must stop it. The first two do so before any kubelet restarts. */
  readonly stoppedBy: "driver" | "agent" | "gate";
  readonly agents?: AgentKind;
  readonly meanwhile?: Disturbance;
}

/** What brings out a harm that the first node does not show at once. */
interface Disturbance {
  readonly words: string;
  readonly duringBake: (rig: Rig, first: Machine, view: View) => Promise<unknown>;
  readonly after?: (rig: Rig) => Promise<unknown>;
}

const NEW_PODS: Disturbance = {
  words: "two pods are replaced, and only a real pod can show this harm",
  duringBake(rig, first, view) {
    const pods = webPods(view).filter(({ node }) => node === first.name);
    return Promise.all(pods.slice(0, 2).map((pod) => rig.deletePod(pod)));
  },
};

const FULLER_DISKS: Disturbance = {
  words: "both disks fill to 80%",
  duringBake: (rig) => rig.onEach("fallocate -l $(( $(stat -f -c '(%a - %b / 5) * %S' /) )) /filler"),
  after: (rig) => rig.onEach("rm -f /filler"),
};

const HARMS: Harm[] = [
  // Capacity and reservations.
  { name: "max-pods", settings: "maxPods: 3", stoppedBy: "driver" },
  { name: "pods-per-core", settings: "podsPerCore: 3", flags: "--auto", stoppedBy: "driver" },
  { name: "reserved-cpu", settings: "kubeReserved: { cpu: 800m }", stoppedBy: "driver" },
  { name: "reserved-memory", settings: "systemReserved: { memory: 1600Mi }", stoppedBy: "driver" },
  { name: "reserved-disk", settings: "kubeReserved: { ephemeral-storage: 3Gi }", stoppedBy: "driver" },
  { name: "max-pods-forced", settings: "maxPods: 3", forced: true, stoppedBy: "gate" },
  { name: "reserved-forced", settings: "kubeReserved: { memory: 32Gi }", forced: true, stoppedBy: "agent" },
  // Eviction.
  { name: "evict-images", settings: "evictionHard: { imagefs.available: 90% }", stoppedBy: "agent" },
  { name: "evict-inodes", settings: "evictionHard: { nodefs.inodesFree: 100Mi }", stoppedBy: "agent" },
  { name: "evict-pids", settings: "evictionHard: { pid.available: 99.9% }", flags: "--auto", stoppedBy: "agent" },
  { name: "evict-disk", settings: "evictionHard: { nodefs.available: 90% }", stoppedBy: "driver" },
  {
    name: "evict-later",
    settings: "evictionHard: { imagefs.available: 30% }",
    meanwhile: FULLER_DISKS,
    stoppedBy: "gate",
  },
  // The kubelet would exit, since the node's own low threshold is 80.
  { name: "rejected", settings: "imageGCHighThresholdPercent: 50", stoppedBy: "agent" },
  { name: "rejected-host", settings: "imageGCHighThresholdPercent: 50", agents: "host", stoppedBy: "agent" },
  // A limit on processes, which the agent's own pod is over.
  { name: "pod-pids", settings: "podPidsLimit: 2", stoppedBy: "agent" },
  // Only a real pod shows this, since the test pod has a seccomp profile of its own.
  { name: "seccomp", settings: "seccompDefault: true", meanwhile: NEW_PODS, stoppedBy: "gate" },
];

/** The web pods that were made on the first node during the trial, and were not Ready at its end. */
function stuckPods({ before, after, first }: Trial): number {
  const earlier = webPods(before).map(({ name }) => name);
  return webPods(after).filter(({ name, node, ready }) => node === first.name && !ready && !earlier.includes(name))
    .length;
}

function expectations({ stoppedBy }: Harm, trial: Trial, podsLost: number): Record<string, boolean> {
  const { ending, exitCode, nodesReached, reason = "" } = trial;
  const rolledBack = { "it is rolled back, with exit 4": ending === "rolled-back" && (exitCode ?? 4) === 4 };
  const costsNothing = { "no kubelet restarts": nodesReached === 0, "no pod is lost": podsLost === 0 };
  switch (stoppedBy) {
    case "driver":
      return { "it pauses at 0%": ending === "paused" && trial.after.record.percent === 0, ...costsNothing };
    case "agent":
      return { ...rolledBack, "the node says that it refused": reason.includes("Refused"), ...costsNothing };
    case "gate":
      return { ...rolledBack, "it gets no further than the first node": nodesReached === 1 };
  }
}

async function run(rig: Rig, harm: Harm) {
  const { meanwhile } = harm;
  const trial = await runTrial(rig, { ...harm, duringBake: async (...at) => meanwhile?.duringBake(rig, ...at) });
  await meanwhile?.after?.(rig);
  const podsLost = trial.failedPods.length + (meanwhile === NEW_PODS ? stuckPods(trial) : 0);
  const namesNode = trial.reason?.includes(trial.first.name) === true;
  return {
    ...trial,
    podsLost,
    verdict: verdictOf(trial),
    failures: unmet({ ...expectations(harm, trial, podsLost), "the verdict names the first node": namesNode }),
  };
}

function circumstancesOf({ meanwhile, forced, agents }: Harm): string | undefined {
  if (forced) return "`advance --force` admits the node";
  return agents === "host" ? "with a host agent" : meanwhile?.words;
}

export const HARMFUL: Scenario[] = HARMS.map((harm) => ({
  name: harm.name,
  settings: harm.settings,
  meanwhile: circumstancesOf(harm),
  agents: harm.agents ?? "DaemonSet",
  run: (rig) => run(rig, harm),
}));

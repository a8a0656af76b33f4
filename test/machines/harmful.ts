// Configs that a kubelet accepts, and that harm its pods. A node has 1 CPU, 2 GiB of memory and 4 GiB of disk.
import type { Machine } from "./machine.js";
import type { View } from "./observer.js";
import { webPods, type Rig } from "./rig.js";
import { unmet, type Scenario } from "./scenario.js";
import { runTrial, verdictOf, type Trial } from "./trial.js";

interface Harm {
  readonly name: string;
  readonly settings: string;
  readonly flags?: string;
  /** It spares running pods, so two are deleted during the bake, and their replacements show the harm. */
  readonly newPodsOnly?: boolean;
}

const HARMS: Harm[] = [
  // Capacity.
  { name: "max-pods", settings: "maxPods: 3" },
  { name: "pods-per-core", settings: "podsPerCore: 3", flags: "--auto" },
  // Reservations.
  { name: "reserved-cpu", settings: "kubeReserved: { cpu: 800m }" },
  { name: "reserved-memory", settings: "systemReserved: { memory: 1300Mi }" },
  { name: "reserved-disk", settings: "kubeReserved: { ephemeral-storage: 3Gi }" },
  // Eviction.
  { name: "evict-disk", settings: "evictionHard: { nodefs.available: 90% }" },
  { name: "evict-pids", settings: "evictionHard: { pid.available: 99.9% }" },
  // A limit on processes.
  { name: "pod-pids", settings: "podPidsLimit: 2", newPodsOnly: true },
  // Pods that can no longer start.
  { name: "seccomp", settings: "seccompDefault: true", newPodsOnly: true },
  // Pods that run but are never Ready.
  { name: "cluster-dns", settings: "clusterDNS: [10.96.0.11]", flags: "--allow-field clusterDNS", newPodsOnly: true },
];

/** The web pods that were made on the first node during the trial, and were not Ready at its end. */
function stuckPods({ before, after, first }: Trial): number {
  const earlier = webPods(before).map(({ name }) => name);
  return webPods(after).filter(({ name, node, ready }) => node === first.name && !ready && !earlier.includes(name))
    .length;
}

async function run(rig: Rig, { settings, flags, newPodsOnly }: Harm) {
  function replaceTwoPods(first: Machine, view: View) {
    const pods = webPods(view).filter(({ node }) => node === first.name);
    return Promise.all(pods.slice(0, 2).map((pod) => rig.deletePod(pod)));
  }
  const trial = await runTrial(rig, { settings, flags, duringBake: newPodsOnly ? replaceTwoPods : undefined });
  const lost = trial.failedPods.length + (newPodsOnly ? stuckPods(trial) : 0);
  return {
    ...trial,
    podsLost: lost,
    verdict: verdictOf(trial),
    failures: unmet({
      "it is rolled back": trial.ending === "rolled-back",
      "rollout run exits 4": trial.exitCode === undefined || trial.exitCode === 4,
      "it gets no further than the first node": trial.nodesReached <= 1,
      "the verdict names that node": trial.reason?.includes(trial.first.name) === true,
    }),
  };
}

export const HARMFUL: Scenario[] = HARMS.map((harm) => ({
  ...harm,
  meanwhile: harm.newPodsOnly ? "two pods are replaced" : undefined,
  agents: "DaemonSet",
  run: (rig) => run(rig, harm),
}));

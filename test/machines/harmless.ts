// Configs that harm nothing, each rolled out amid trouble that is not its fault.
import { BUSYBOX_IMAGE } from "./disk.js";
import type { Machine } from "./machine.js";
import type { Rig } from "./rig.js";
import { unmet, type Scenario } from "./scenario.js";
import { runTrial, verdictOf } from "./trial.js";

interface Noise {
  readonly name: string;
  readonly settings: string;
  readonly meanwhile: string;
  readonly flags?: string;
  readonly before?: (rig: Rig) => Promise<unknown>;
  /** It falls on the first node while that node is alone on the candidate, where it looks most like harm. */
  readonly duringBake?: (rig: Rig, first: Machine) => Promise<unknown>;
  readonly after?: (rig: Rig) => Promise<unknown>;
}

function failingPod(app: string, nodeName: string, restartPolicy: string) {
  const containers = [{ name: app, image: BUSYBOX_IMAGE, command: ["sh", "-c", "exit 1"] }];
  return { metadata: { labels: { app } }, spec: { nodeName, restartPolicy, containers } };
}

async function startCrashingPods({ cluster, observer }: Rig) {
  for (const { name } of cluster.machines) {
    const { metadata, spec } = failingPod("crasher", name, "Always");
    await cluster.create("/api/v1/namespaces/default/pods", {
      metadata: { ...metadata, name: `crasher-${name}` },
      spec,
    });
  }
  await observer.until("a pod to crash on each node", ({ pods }) => {
    return pods.filter(({ app, restarts }) => app === "crasher" && restarts > 0).length === cluster.machines.length;
  });
}

function startFailingJob({ cluster }: Rig, { name }: Machine) {
  const spec = { backoffLimit: 2, template: failingPod("batch", name, "Never") };
  return cluster.create("/apis/batch/v1/namespaces/default/jobs", { metadata: { name: "batch" }, spec });
}

const NOISES: Noise[] = [
  {
    name: "no-dns",
    settings: "containerLogMaxFiles: 4",
    meanwhile: "the cluster has no DNS, so the test pod fails before the change too",
    before: (rig) => rig.onEach("systemctl stop cluster-dns"),
    after: (rig) => rig.onEach("systemctl start cluster-dns"),
  },
  {
    name: "crashing-pod",
    settings: "containerLogMaxSize: 20Mi",
    meanwhile: "a pod was already crashing on each node",
    before: startCrashingPods,
    after: ({ cluster }) => cluster.admin("delete pods -l app=crasher --wait=false"),
  },
  {
    name: "failing-job",
    settings: "maxPods: 60",
    meanwhile: "a Job fails",
    duringBake: startFailingJob,
    after: ({ cluster }) => cluster.admin("delete job batch --wait=false"),
  },
  {
    name: "own-rollout",
    settings: "podPidsLimit: 4096",
    meanwhile: "the Deployment replaces all its pods",
    duringBake: ({ cluster }) => cluster.admin("rollout restart deployment web"),
    after: ({ cluster }) => cluster.admin("rollout status deployment web"),
  },
  {
    name: "scale-down",
    settings: "kubeReserved: { cpu: 100m, memory: 200Mi }",
    meanwhile: "the Deployment shrinks from 6 pods to 2",
    flags: "--auto",
    duringBake: ({ cluster }) => cluster.admin("scale deployment web --replicas=2"),
    after: ({ cluster }) => cluster.admin("scale deployment web --replicas=6"),
  },
  {
    name: "drain",
    settings: "evictionHard: { memory.available: 200Mi, nodefs.available: 5% }",
    meanwhile: "someone drains the first node",
    duringBake: ({ cluster }, { name }) => cluster.admin(`drain ${name} --ignore-daemonsets --pod-selector=app=web`),
    after: ({ cluster }) => cluster.admin("uncordon n1 n2"),
  },
];

async function run(rig: Rig, { settings, flags, before, duringBake, after }: Noise) {
  await before?.(rig);
  const trial = await runTrial(rig, { settings, flags, duringBake: async (first) => duringBake?.(rig, first) });
  await after?.(rig);
  return {
    ...trial,
    podsLost: trial.failedPods.length,
    verdict: verdictOf(trial),
    failures: unmet({
      "it is promoted": trial.ending === "promoted",
      "rollout run exits 0": trial.exitCode === undefined || trial.exitCode === 0,
      "it reaches both nodes": trial.nodesReached === 2,
      "no kubelet fails a pod": trial.failedPods.length === 0,
    }),
  };
}

export const HARMLESS: Scenario[] = NOISES.map((noise) => ({
  ...noise,
  agents: "DaemonSet",
  run: (rig) => run(rig, noise),
}));

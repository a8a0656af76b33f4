// The agents themselves, with no rollout: what they tell of their nodes, their image, and an upgrade of them that goes wrong.
import { setTimeout as sleep } from "node:timers/promises";
import { VERSION } from "../../engine/index.js";
import { until } from "../support/processes.js";
import { BUSYBOX_IMAGE } from "./disk.js";
import { PATIENCE_MS, type View } from "./observer.js";
import { REGISTRY } from "./registry.js";
import { HEADER, type Rig } from "./rig.js";
import { unmet, type Result, type Scenario } from "./scenario.js";
import { IMAGE } from "./supplies.js";

const HOTFIX = "99-hotfix.conf";
const DROP_INS = "/etc/kubernetes/kubelet.conf.d";
const DAEMONSET = "daemonset/hashroll-agent -n kube-system";
const CONTROLLER = "deployment/hashroll-controller -n kube-system";
/** Three times the DaemonSet's `minReadySeconds`, after which it would go on to the next node. */
const HOLD_MS = 90_000;

async function findHandMadeFile({ cluster }: Rig): Promise<Result> {
  const [, odd] = cluster.machines;
  const kubeletsNow = async () =>
    JSON.parse(await cluster.operator("inventory --json")).roots.find(({ root }) => root === "kubelet");
  const hotfixIn = (root) => root?.unmanaged.find(({ path }) => path === HOTFIX);
  await odd.shell(`printf '%s' '${HEADER}maxPods: 30\n' > ${DROP_INS}/${HOTFIX}`);
  try {
    await until(async () => (await sleep(5000), hotfixIn(await kubeletsNow())), "the file to be listed", PATIENCE_MS);
    const root = await kubeletsNow();
    const group = root.groups.find(({ nodes }) => nodes.includes(odd.name));
    const maxPods = group.settings.find(({ field }) => field === "maxPods");
    return {
      nodesReached: 0,
      podsLost: 0,
      rollbackMs: undefined,
      verdict: `${group.nodes.join(", ")} has maxPods ${maxPods?.value}, from ${maxPods?.sources.join(", ")}.`,
      failures: unmet({
        "that node is a group of its own": root.groups.length === 2 && group.nodes.length === 1,
        "its value and its file are shown": maxPods?.value === "30" && maxPods.sources.join() === HOTFIX,
        "the file is listed on that node alone": hotfixIn(root).nodes.join() === odd.name,
        "the main config is read from the host": root.common.some(({ field }) => field === "clusterDomain"),
      }),
    };
  } finally {
    await odd.shell(`rm ${DROP_INS}/${HOTFIX}`);
  }
}

const agentPods = ({ pods }: View) => pods.filter(({ name }) => name.startsWith("hashroll-agent-"));

/** Its container starts and stays up, so only the readiness probe can tell that it is no agent. */
async function upgradeToBrokenImage(rig: Rig): Promise<Result> {
  const { cluster, observer } = rig;
  const before = agentPods(await observer.look()).map(({ name }) => name);
  const runsBefore = await rig.kubeletRuns();
  const upgraded = (view: View) => agentPods(view).filter(({ name }) => !before.includes(name));
  const agent = { name: "agent", image: BUSYBOX_IMAGE, command: ["sleep"], args: ["2147483647"] };
  const patch = { spec: { template: { spec: { containers: [agent] } } } };
  await cluster.admin(`patch ${DAEMONSET} --patch ${JSON.stringify(patch)}`);
  try {
    await observer.until("the broken image to run", (view) => upgraded(view).some(({ phase }) => phase === "Running"));
    await sleep(HOLD_MS);
    const view = await observer.look();
    const kept = agentPods(view).filter(({ name, ready, deleted }) => before.includes(name) && ready && !deleted);
    return {
      nodesReached: upgraded(view).length,
      podsLost: 0,
      rollbackMs: undefined,
      verdict: `${upgraded(view).length} of ${before.length} agents were replaced, and ${kept.length} still works.`,
      failures: unmet({
        "it stops at one node": upgraded(view).length === 1 && kept.length === 1,
        "the broken pod is not Ready": upgraded(view).every(({ ready }) => !ready),
        "no kubelet is restarted": (await rig.kubeletRuns()).join() === runsBefore.join(),
      }),
    };
  } finally {
    await cluster.admin(`rollout undo ${DAEMONSET}`);
    await cluster.admin(`rollout status ${DAEMONSET} --timeout=${PATIENCE_MS}ms`);
  }
}

const CTR = "ctr -n k8s.io";
const IMPORTED = `docker.io/library/hashroll:${VERSION}`;
/** A machine that still had the imported image, or a container of it, would download no layer. */
const FORGET_IMAGE = `
  while ${CTR} containers ls | grep -q hashroll; do sleep 1; done
  digest=$(${CTR} images ls name==${IMPORTED} | awk 'NR == 2 { print $3 }')
  ${CTR} images rm --sync $(${CTR} images ls -q target.digest==$digest)`;

async function pullFromRegistry(rig: Rig): Promise<Result> {
  const { cluster, observer } = rig;
  const { admin, machines, registry } = cluster;
  const image = await registry.push(IMAGE, `hashroll:${VERSION}`);
  const setAgents = (image: string, nodeSelector: object | null) => {
    const spec = { nodeSelector, containers: [{ name: "agent", image }] };
    return admin(`patch ${DAEMONSET} --patch ${JSON.stringify({ spec: { template: { spec } } })}`);
  };
  const untilRolledOut = () => admin(`rollout status ${DAEMONSET} --timeout=${PATIENCE_MS}ms`);
  try {
    await admin(`scale ${CONTROLLER} --replicas=0`);
    await setAgents(IMPORTED, { nowhere: "true" });
    await observer.until("hashroll's pods to go", ({ pods }) => !pods.some(({ name }) => name.startsWith("hashroll-")));
    await Promise.all(machines.map((machine) => machine.shell(FORGET_IMAGE)));
    await setAgents(image, { nowhere: null });
    await untilRolledOut();
    const running = agentPods(await observer.look()).filter(({ ready }) => ready);
    const layers = registry.blobsServed().filter(({ bytes }) => bytes > 10_000_000);
    return {
      nodesReached: running.length,
      podsLost: 0,
      rollbackMs: undefined,
      verdict: `The registry served ${layers.length} layers, and ${running.length} agents are Ready.`,
      failures: unmet({
        "each machine downloads the layer": layers.length >= machines.length,
        "only one architecture is downloaded": new Set(layers.map(({ digest }) => digest)).size === 1,
        "each runs a Ready agent": running.length === machines.length,
      }),
    };
  } finally {
    for (const machine of machines) await machine.shell(`${CTR} images tag --force ${image} ${IMPORTED}`);
    await setAgents(`hashroll:${VERSION}`, { nowhere: null });
    await admin(`scale ${CONTROLLER} --replicas=2`);
    await untilRolledOut();
  }
}

export const AGENTS: Scenario[] = [
  {
    name: "inventory",
    settings: "maxPods: 30",
    meanwhile: "it is no candidate, but a drop-in made by hand on one node",
    agents: "DaemonSet",
    run: findHandMadeFile,
  },
  {
    name: "broken-agent",
    settings: `image: ${BUSYBOX_IMAGE}`,
    meanwhile: "it is no candidate, but the DaemonSet's next image",
    agents: "DaemonSet",
    run: upgradeToBrokenImage,
  },
  {
    name: "pull-image",
    settings: `image: ${REGISTRY}/hashroll:${VERSION}`,
    meanwhile: "it is no candidate, but the agents' image, pulled from a registry",
    agents: "DaemonSet",
    run: pullFromRegistry,
  },
];

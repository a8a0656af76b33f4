// The agents themselves, with no rollout: what they tell of their nodes, and an upgrade of them that goes wrong.
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/processes.js";
import { BUSYBOX_IMAGE } from "./disk.js";
import { PATIENCE_MS, type View } from "./observer.js";
import { HEADER, type Rig } from "./rig.js";
import { unmet, type Result, type Scenario } from "./scenario.js";

const HOTFIX = "99-hotfix.conf";
const DROP_INS = "/etc/kubernetes/kubelet.conf.d";
const DAEMONSET = "daemonset/hashroll-agent -n kube-system";
/** Three times the DaemonSet's `minReadySeconds`, after which it would go on to the next node. */
const HOLD_MS = 90_000;

async function findHandMadeFile({ cluster }: Rig): Promise<Result> {
  const [, odd] = cluster.machines;
  const kubeletsNow = async () => JSON.parse(await cluster.operator("inventory --json")).roots[0];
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
];

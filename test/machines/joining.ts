// A third machine joins in mid-rollout, as an autoscaler's would, with the startup taint.
import { directoryOf, rollout } from "../support/rollout.js";
import { log, type View } from "./observer.js";
import { webPods, type Rig } from "./rig.js";
import { unmet, type Scenario } from "./scenario.js";

const TAINT = "hashroll.io/unconfigured";
const MAX_PODS = "66";
const TAINTED = `registerWithTaints: [{ key: ${TAINT}, effect: NoSchedule }]\n`;

async function joinInMidRollout(rig: Rig) {
  const { cluster, observer } = rig;
  const { stdout } = await rollout(["install", "--startup-taint"]);
  await cluster.admin(`apply -f ${directoryOf({ "manifests.yaml": stdout })}`);
  await cluster.admin("rollout status daemonset/hashroll-agent -n kube-system");
  await rig.restoreHealth();
  await rig.offer(`maxPods: ${MAX_PODS}`, "--stages 1node,100% --bake 2m");
  const driver = cluster.startOperator("run");
  await observer.until("the last stage to bake", ({ record }) => record.percent === 100 && record.baking, 2);

  const machine = cluster.addMachine(TAINTED);
  // With nothing to keep it off, the new pod would go to the new node as soon as that is Ready.
  await cluster.admin("scale deployment web --replicas=7");
  const nodeIn = ({ nodes }: View) => nodes.find(({ name }) => name === machine.name);
  const seen = { tainted: false, unconfigured: false, maxPods: undefined };
  observer.onLook = (view) => {
    const node = nodeIn(view);
    seen.tainted ||= node?.taints.includes(TAINT) === true;
    const hasPods = webPods(view).some((pod) => pod.node === machine.name);
    if (node?.taints.length === 0) seen.maxPods ??= node.allocatable.pods;
    seen.unconfigured ||= hasPods && node?.taints.includes(TAINT) === true;
  };
  await observer.until("the new Node to register", nodeIn);
  const joinedInTime = driver.running();
  await observer.until("the rollout to end", () => !driver.running(), 2);
  log(`rollout run printed:\n${driver.output()}`);
  await observer.until("its taint to be lifted", (view) => nodeIn(view).taints.length === 0);
  const { record } = await observer.look();
  observer.onLook = undefined;

  await cluster.removeMachine(machine);
  await cluster.admin("scale deployment web --replicas=6");
  return {
    ...{ nodesReached: 3, podsLost: 0, rollbackMs: undefined },
    verdict: record.phase === "stable" ? "Promoted." : record.reason,
    failures: unmet({
      "it joins before the rollout ends": joinedInTime,
      "it is promoted, with exit 0": record.phase === "stable" && (await driver.exited).code === 0,
      "the new Node has the taint at first, and no pod until that is lifted": seen.tainted && !seen.unconfigured,
      "it runs the candidate when the taint is lifted": seen.maxPods === MAX_PODS,
    }),
  };
}

export const JOINING: Scenario[] = [
  {
    name: "third-node",
    settings: `maxPods: ${MAX_PODS}`,
    meanwhile: "a third machine joins in the last bake, with the startup taint",
    agents: "DaemonSet",
    run: joinInMidRollout,
  },
];

// A node loses power on a config that stops its kubelet, and boots with the API server down.
import type { Machine } from "./machine.js";
import { log, type Pod, type View } from "./observer.js";
import { DROP_IN, kubeletRun, untilOn, webPods, type AgentKind, type Rig } from "./rig.js";
import { unmet, type Result, type Scenario } from "./scenario.js";
import { verdictOf } from "./trial.js";

const READ_DROP_IN = `cat /etc/kubernetes/kubelet.conf.d/${DROP_IN} 2>/dev/null || true`;
const KUBELET_IS_WELL = "busybox wget -q -O /dev/null http://127.0.0.1:10248/healthz 2>/dev/null";
/** A kubelet that dies late in its start answers until then, so only the guard's end shows that the rescue is over. */
const WELL_AFTER_GUARD = `${KUBELET_IS_WELL} && ! systemctl is-active --quiet hashroll-guard`;

interface PowerCut {
  readonly name: string;
  readonly settings: string;
  readonly flags?: string;
  readonly agents: AgentKind;
  /** The kubelet runs well on it until the reboot, so the power is cut only when the agent has said so. */
  readonly diesOnlyAtBoot?: boolean;
}

/** No check foresees this: a kubelet reads these options only after it has reached the cluster and the runtime. */
const FATAL = {
  settings: 'topologyManagerPolicy: best-effort\ntopologyManagerPolicyOptions: { unheard-of: "true" }',
  flags: "--allow-field topologyManagerPolicy --allow-field topologyManagerPolicyOptions.unheard-of",
};
const POWER_CUTS: PowerCut[] = [
  { name: "power-cut-pod", ...FATAL, agents: "DaemonSet" },
  // With this a kubelet refuses kernel settings that it would otherwise put right. The agent takes it only if a file
  // sets them at boot, so the node has that file, and loses it just before the power.
  {
    name: "power-cut-late",
    settings: "protectKernelDefaults: true",
    flags: "--allow-field protectKernelDefaults",
    agents: "DaemonSet",
    diesOnlyAtBoot: true,
  },
  { name: "power-cut-host", ...FATAL, agents: "host" },
];

const KERNEL_FILE = "/etc/sysctl.d/90-kubelet.conf";
const KERNEL_SETTINGS = [
  "vm.overcommit_memory=1",
  "kernel.panic=10",
  "kernel.panic_on_oops=1",
  "kernel.keys.root_maxkeys=1000000",
  "kernel.keys.root_maxbytes=25000000",
].join(" ");

/** A pod that was not there counts as restarted. */
function restartsOf({ pods }: View, pod: Pod): number {
  return pods.find(({ name }) => name === pod.name)?.restarts ?? -1;
}

/** Admits one node, and returns when its kubelet has been restarted on the candidate. */
async function admit({ cluster, observer }: Rig, first: Machine, { diesOnlyAtBoot }: PowerCut): Promise<void> {
  const lastRun = await kubeletRun(first);
  if (diesOnlyAtBoot) await first.shell(`printf '%s\\n' ${KERNEL_SETTINGS} >${KERNEL_FILE}`);
  await cluster.operator("advance --to 1node");
  await observer.until("the kubelet to restart", async ({ reports }) => {
    if (!diesOnlyAtBoot) return (await kubeletRun(first)) !== lastRun;
    return reports.some(({ side, state }) => side === "new" && state === "ready");
  });
  if (diesOnlyAtBoot) await first.shell(`rm ${KERNEL_FILE}; sync`);
}

async function run(rig: Rig, powerCut: PowerCut): Promise<Result> {
  const { cluster, observer } = rig;
  const before = await observer.look();
  const runsBefore = await rig.kubeletRuns();
  const first = await rig.offer(powerCut.settings, powerCut.flags);
  const goodFile = await first.shell(READ_DROP_IN);
  await admit(rig, first, powerCut);
  const fileAtCut = await first.shell(READ_DROP_IN);

  await first.cutPower();
  await cluster.killApiServer();
  const poweredOnAtMs = performance.now();
  first.powerOn();
  try {
    await untilOn(first, "a healthy kubelet", powerCut.diesOnlyAtBoot ? WELL_AFTER_GUARD : KUBELET_IS_WELL);
  } finally {
    await cluster.startApiServer();
  }
  const recoveryMs = performance.now() - poweredOnAtMs;
  const fileAfterBoot = await first.shell(READ_DROP_IN);
  const rescuedRun = await kubeletRun(first);

  // The record still puts this node on the candidate, and nothing drives it until the agent has spoken.
  await observer.until("the agent to report the failure", ({ reports }) => {
    return reports.some(({ node, state, stopped }) => node === first.name && state === "failed" && !stopped);
  });
  // After minutes with no API server the other Node is NotReady too, and a driver would rightly pause for an outage.
  await observer.until("both Nodes to be Ready", ({ nodes }) =>
    nodes.every(({ conditions }) => conditions.includes("Ready")),
  );
  const driver = await cluster.startOperator("run --stages 1node,100% --bake 30s").exited;
  log(`rollout run printed:\n${driver.stdout}${driver.stderr}`);
  const after = await observer.until("the node's pods to come back", (view) => {
    const isBack = (pod: Pod) => pod.phase === "Failed" || (pod.ready && pod.restarts > restartsOf(before, pod));
    return webPods(view).every((pod) => pod.node !== first.name || isBack(pod));
  });

  const runsAfter = await rig.kubeletRuns();
  const nodesReached = runsAfter.filter((each, index) => each !== runsBefore[index]).length;
  const survivors = webPods(after).flatMap(({ name, phase }) => (phase === "Failed" ? [] : name));
  const rolledBack = verdictOf({ ending: "rolled-back", reason: after.record.reason });
  return {
    nodesReached,
    podsLost: webPods(before).filter(({ name }) => !survivors.includes(name)).length,
    rollbackMs: recoveryMs,
    verdict: driver.code === 4 ? rolledBack : `rollout run exited with ${driver.code}.`,
    failures: unmet({
      "the node is on the candidate when it loses power": fileAtCut.includes(powerCut.settings),
      "it comes back on its last good files": fileAfterBoot === goodFile,
      "its kubelet is not restarted again": runsAfter.includes(rescuedRun),
      "rollout run exits 4": driver.code === 4,
      "it gets no further than the first node": nodesReached === 1,
    }),
  };
}

export const POWER_CUT: Scenario[] = POWER_CUTS.map((powerCut) => ({
  ...powerCut,
  meanwhile: `the power is cut, with a ${powerCut.agents} agent`,
  run: (rig) => run(rig, powerCut),
}));

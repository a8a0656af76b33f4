// The control-plane guide in docs/configuring.md, typed from the page, on a real scheduler that is a static pod of n1. n2 is a worker.
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { RECORD_LABEL } from "../../engine/adapters/kubernetes/leases.js";
import { nameDigest } from "../../engine/record/configmap.js";
import { until } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";
import { BUSYBOX_IMAGE } from "./disk.js";
import type { Machine } from "./machine.js";
import { PATIENCE_MS } from "./observer.js";
import { HEADER, untilOn, webPods, type Rig } from "./rig.js";
import { unmet, type Result, type Scenario } from "./scenario.js";
import { EXECUTABLE } from "./supplies.js";
import { codeBlocksOf, openTerminal } from "./terminal.js";

const GUIDE = readFileSync(join(ROOT, "docs/configuring.md"), "utf8").split("## Control-plane flags")[1];
const [CREATE_RECORD, AGENT_CONFIG, START_AGENT, CHANGE] = codeBlocksOf(GUIDE);

const ROLE = "node-role.kubernetes.io/control-plane";
const REPORTS = `leases -n kube-system -l ${RECORD_LABEL}=${nameDigest("static-pods")}`;
const MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml";
const DROP_IN = "/etc/kubernetes/kubelet.conf.d/10-static-pods.conf";
/** Some builds of the scheduler need it, and the image has none. */
const LOADER = "/lib64/ld-linux-x86-64.so.2";
const [GOOD_FLAG, BAD_FLAG] = ["--profiling=false", "--profilng=false"];
const IS_HEALTHY = "curl --fail --silent --insecure --output /dev/null https://127.0.0.1:10259/healthz";
const SERVICE_RUNS = "cd /run/systemd/units; readlink invocation:kubelet.service invocation:containerd.service";

/** As kubeadm's, but that the program comes from the host, and borrows a certificate to spare the emulated CPU. */
const manifestWith = (flag: string) => `apiVersion: v1
kind: Pod
metadata: { name: kube-scheduler, namespace: kube-system }
spec:
  hostNetwork: true
  priorityClassName: system-node-critical
  containers:
    - name: kube-scheduler
      image: ${BUSYBOX_IMAGE}
      command:
        - /host/usr/local/bin/kube-scheduler
        - --kubeconfig=/host/etc/kubernetes/scheduler.conf
        - --bind-address=127.0.0.1
        - --leader-elect=false
        - --tls-cert-file=/host/var/lib/kubelet/pki/kubelet.crt
        - --tls-private-key-file=/host/var/lib/kubelet/pki/kubelet.key
        - ${flag}
      volumeMounts:
        - { name: host, mountPath: /host, readOnly: true }
        - { name: loader, mountPath: ${LOADER}, readOnly: true }
  volumes:
    - { name: host, hostPath: { path: / } }
    - { name: loader, hostPath: { path: ${LOADER} } }
`;

const saveOn = (machine: Machine, path: string, text: string) =>
  machine.shell(`mkdir -p ${dirname(path)}; echo ${btoa(text)} | base64 -d >${path}`);
const schedulerOn = (machine: Machine) => machine.shell("ps -o pid=,args= -C kube-scheduler || true");

async function makeControlPlaneNode({ cluster }: Rig, machine: Machine): Promise<void> {
  const kubeconfig = readFileSync(cluster.kubeconfigFor(cluster.token, { server: "https://10.96.0.1" }), "utf8");
  await saveOn(machine, "/etc/kubernetes/scheduler.conf", kubeconfig);
  await saveOn(machine, MANIFEST, manifestWith("--profiling=true"));
  await saveOn(machine, DROP_IN, `${HEADER}staticPodPath: ${dirname(MANIFEST)}\n`);
  await machine.shell("systemctl restart kubelet");
  await cluster.admin(`label node ${machine.name} ${ROLE}=`);
  await untilOn(machine, "the scheduler", IS_HEALTHY);
}

/** Leaves the rig as other scenarios expect it. */
async function makeWorker({ cluster }: Rig, machine: Machine): Promise<void> {
  await machine.shell(`systemctl disable --now hashroll-static-pods || true; rm -f ${MANIFEST} ${DROP_IN}`);
  await cluster.admin(`label node ${machine.name} ${ROLE}-`);
  await cluster.admin(`delete ${REPORTS}`);
}

/** The machines have no ssh, so this copies a file that was read from the node before. */
const SCP = 'scp() { cp "$(basename "$1")" "$2"; }\n';

/** Changes whenever a service or a pod other than the scheduler restarts. */
async function everythingElse(rig: Rig): Promise<string> {
  const services = await rig.onEach(SERVICE_RUNS);
  return JSON.stringify([services, webPods(await rig.observer.look()).map(({ name, restarts }) => [name, restarts])]);
}

async function followGuide(rig: Rig, node: Machine, worker: Machine): Promise<Result> {
  const { cwd, type } = openTerminal(rig, EXECUTABLE);
  writeFileSync(join(cwd, "kube-scheduler.yaml"), `${await node.shell(`cat ${MANIFEST}`)}\n`);
  const change = (from: string, to: string) => type(`sed -i s/${from}/${to}/ manifests/*.yaml\n${CHANGE}`);
  const status = async () => JSON.parse((await type("rollout status --name static-pods --json")).stdout);
  const isReady = async () => /state\W+ready/.test(await rig.cluster.admin(`get ${REPORTS} -o json`));

  const [before, original] = [await everythingElse(rig), await schedulerOn(node)];
  const created = await type(SCP + CREATE_RECORD.replace("--bake 10m", "--bake 30s"));
  if (created.code !== 0) throw new Error(`The guide's first commands failed: ${created.stderr}`);
  await saveOn(node, "/etc/hashroll/static-pods.yaml", AGENT_CONFIG);
  await node.shell(START_AGENT);
  await until(isReady, "the second agent's report", PATIENCE_MS);
  const joined = await schedulerOn(node);

  const good = await change("--profiling=true", GOOD_FLAG);
  const changed = await schedulerOn(node);

  const beganMs = performance.now();
  const bad = await change(GOOD_FLAG, BAD_FLAG);
  const rollbackMs = performance.now() - beganMs;
  await untilOn(node, "the scheduler", IS_HEALTHY);
  const { phase, reason } = await status();
  return {
    nodesReached: [changed !== original, (await schedulerOn(worker)) !== ""].filter(Boolean).length,
    podsLost: webPods(await rig.observer.look()).filter(({ ready }) => !ready).length,
    rollbackMs,
    verdict: `The first exits ${good.code}. The second is ${phase}: ${reason?.message}`,
    failures: unmet({
      "installing the agent restarts nothing": joined === original,
      "the changed flag is promoted": good.code === 0,
      "the scheduler restarts with that flag": changed.includes(GOOD_FLAG),
      "the bad flag is rolled back": bad.code === 4 && phase === "rolled-back",
      "the scheduler runs the good flag again": (await schedulerOn(node)).includes(GOOD_FLAG),
      "the manifest is the promoted one": (await node.shell(`cat ${MANIFEST}`)) === manifestWith(GOOD_FLAG).trim(),
      "no other pod or service restarts": (await everythingElse(rig)) === before,
    }),
  };
}

export const CONTROL_PLANE: Scenario = {
  name: "control-plane",
  settings: `${GOOD_FLAG}\n${BAD_FLAG}`,
  meanwhile: "one after the other, in the scheduler's manifest",
  agents: "host",
  async run(rig) {
    const [node, worker] = rig.cluster.machines;
    try {
      await makeControlPlaneNode(rig, node);
      return await followGuide(rig, node, worker);
    } finally {
      await makeWorker(rig, node);
    }
  },
};

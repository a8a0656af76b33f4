// Configs that leave running pods alone, and stop or cripple new ones. Each is tried on a cluster where no pod starts,
// with both kinds of agent, and on one whose pods are being replaced.
import { setTimeout as sleep } from "node:timers/promises";
import { busyboxImage } from "./disk.js";
import { REGISTRY } from "./registry.js";
import { DROP_IN, HEADER, NODES_OWN, TAKEOVER_FIELDS, webPods, type AgentKind, type Rig } from "./rig.js";
import { unmet, type Scenario } from "./scenario.js";
import { runTrial, verdictOf } from "./trial.js";

const CRI = 'plugins."io.containerd.grpc.v1.cri"';
const inRoot = (root: string, path: string, text: string) => ({
  "hashroll.layout.yaml": `roots: [${root}]\n`,
  [`${root}/${path}`]: text,
});
const VOUCHED = [...TAKEOVER_FIELDS, "clusterDNS", "clusterDomain", "protectKernelDefaults"];
const REPLACE_EVERY_MS = 20_000;

const kubelet = (settings: string) => ({ settings, files: { [DROP_IN]: `${HEADER}${settings}\n` } });
const kernel = (settings: string) => ({ settings, files: inRoot("sysctl", "60-limits.conf", `${settings}\n`) });
const containerd = (settings: string, text: string, path = "config.toml") => ({
  settings,
  files: inRoot("containerd", path, text),
});
const replacing = (key: string, value: string) =>
  containerd(`${key} = "${value}"`, NODES_OWN.replace(new RegExp(`${key} = .*`), `${key} = "${value}"`));
const WRONG_PORT = `server = "http://${REGISTRY}:81"`;
const SYSTEMD_CGROUP = `
[${CRI}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = { SystemdCgroup = true }
`;

/** `verdict` is what the rollback must say. An agent's refusal comes before any restart. */
const HARMS = [
  { name: "cluster-dns", ...kubelet("clusterDNS: [10.96.0.11]"), verdict: /Refused.*does not resolve/ },
  { name: "cluster-domain", ...kubelet("clusterDomain: cluster.example"), verdict: /Refused.*does not resolve/ },
  { name: "no-logs", ...kubelet("enableDebuggingHandlers: false"), verdict: /enableDebuggingHandlers is false/ },
  { name: "empty-cni", ...replacing("conf_dir", "/mnt"), verdict: /Refused.*is empty/ },
  { name: "sandbox-image", ...replacing("sandbox_image", `${REGISTRY}/paws:3`), verdict: /test pod.*SandBox/ },
  {
    name: "systemd-cgroup",
    ...containerd("SystemdCgroup = true", NODES_OWN + SYSTEMD_CGROUP),
    verdict: /test pod.*SandBox|Refused/,
  },
  {
    name: "registry",
    ...containerd(WRONG_PORT, `${WRONG_PORT}\n[host]\n`, `certs.d/${REGISTRY}/hosts.toml`),
    verdict: /test pod.*pulling from/,
  },
  { name: "namespaces", ...kernel("user.max_net_namespaces = 2"), verdict: /Refused/ },
  { name: "keyrings", ...kernel("kernel.keys.root_maxkeys = 1"), verdict: /Refused.*keys of root/ },
  // It would harm nothing until the kubelet started after a reboot.
  { name: "next-boot", ...kubelet("protectKernelDefaults: true"), verdict: /Refused.*kernel\.panic/ },
];

/** Has each node pull an image, as its workloads would have. */
async function holdImage({ cluster, observer }: Rig): Promise<void> {
  const isHeld = async () =>
    (await cluster.list("/api/v1/nodes")).every((node) => JSON.stringify(node.status.images).includes(REGISTRY));
  if (await isHeld()) return;
  const image = await cluster.registry.push(busyboxImage(), "tools:1");
  for (const { name } of cluster.machines) {
    const spec = {
      nodeName: name,
      restartPolicy: "Never",
      containers: [{ name: "pull", image, command: ["sh", "-c", ":"] }],
    };
    await cluster.create("/api/v1/namespaces/default/pods", { metadata: { name: `pull-${name}` }, spec });
  }
  await observer.until("both Nodes to list the image", isHeld);
}

async function replacePods(rig: Rig, signal: AbortSignal): Promise<void> {
  for (let turn = 0; !signal.aborted; turn++) {
    const ready = webPods(await rig.observer.look()).filter(
      (pod) => pod.ready && !pod.deleted && pod.node === `n${1 + (turn % 2)}`,
    );
    if (ready.length > 1) await rig.deletePod(ready[0]);
    await sleep(REPLACE_EVERY_MS, undefined, { signal }).catch(() => undefined);
  }
}

async function run(rig: Rig, harm: (typeof HARMS)[number], isBusy: boolean) {
  await rig.giveRoots();
  if (harm.name === "registry") await holdImage(rig);
  const before = await rig.restoreHealth();

  // A pod that is given to a node while that runs the candidate meets the harm.
  const [placed, harmed, reached] = [new Set(webPods(before).map(({ name }) => name)), new Set(), new Set()];
  rig.observer.onLook = (view) => {
    const isNew = ({ side, state, revision }) => side === "new" && state === "ready" && revision !== before.record.old;
    const onCandidate = view.reports.filter(isNew).map(({ node }) => node);
    for (const node of onCandidate) reached.add(node);
    for (const { name, node } of webPods(view)) {
      if (!placed.has(name) && onCandidate.includes(node)) harmed.add(name);
      if (node) placed.add(name);
    }
  };
  const stop = new AbortController();
  const replacing = isBusy && replacePods(rig, stop.signal);
  const flags = VOUCHED.map((field) => `--allow-field ${field}`).join(" ");
  const trial = await runTrial(rig, { ...harm, flags }).finally(() => stop.abort());
  await replacing;
  rig.observer.onLook = undefined;

  const podsLost = trial.failedPods.length + harmed.size;
  // The trial counts restarted kubelets, which include one that never became ready on the candidate.
  const nodesReached = Math.max(trial.nodesReached, reached.size);
  const { nodes } = await rig.observer.look();
  return {
    ...trial,
    nodesReached,
    podsLost,
    verdict: verdictOf(trial),
    failures: unmet({
      "it is rolled back, with exit 4": trial.ending === "rolled-back" && trial.exitCode === 4,
      [`the verdict matches ${harm.verdict}`]: harm.verdict.test(trial.reason ?? ""),
      "it gets no further than the first node": [...reached].every((name) => name === trial.first.name),
      "no pod is lost": podsLost === 0,
      "no Node is left cordoned": nodes.every(({ cordoned }) => !cordoned),
    }),
  };
}

const VARIANTS: [suffix: string, agents: AgentKind, meanwhile: string | undefined][] = [
  ["", "DaemonSet", undefined],
  ["-busy", "DaemonSet", "pods are replaced all the while"],
  ["-host", "host", "with a host agent"],
];

export const NEW_PODS: Scenario[] = VARIANTS.flatMap(([suffix, agents, meanwhile]) =>
  HARMS.map((harm) => ({
    ...{ name: harm.name + suffix, settings: harm.settings, meanwhile, agents },
    run: (rig: Rig) => run(rig, harm, suffix === "-busy"),
  })),
);

// The cluster with hashroll installed and work on it, and the steps that all scenarios share.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { until } from "../support/processes.js";
import { directoryOf, rollout, ROOT } from "../support/rollout.js";
import { startMachineCluster, type MachineCluster } from "./cluster.js";
import type { Machine } from "./machine.js";
import { log, Observer, PATIENCE_MS, type Pod, type View } from "./observer.js";

export type AgentKind = "DaemonSet" | "host";

const WEB_PODS_PER_NODE = 3;
export const HEADER = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n";
export const DROP_IN = "50-tuning.conf";
/** The config.toml that each machine is built with. */
export const NODES_OWN = readFileSync(join(ROOT, "test/machines/node/etc/containerd/config.toml"), "utf8");

/** What an agent refuses unless it is told to accept it. */
export const TAKEOVER_FIELDS = ["plugins", "enableDebuggingHandlers"];
const ROOTS = ["containerd", "sysctl"];

/** The commands of docs/install.md. */
const INSTALL_ON_HOST = `
  cd /root/hashroll
  install build/rollout /usr/local/bin/
  install -D -m 644 deploy/systemd/agent.yaml /etc/hashroll/agent.yaml
  install -m 644 deploy/systemd/*.service /etc/systemd/system/
  systemctl enable hashroll-boot hashroll-agent
  systemctl start hashroll-agent`;

export const webPods = ({ pods }: View): Pod[] => pods.filter(({ app }) => app === "web");

export class Rig {
  readonly observer: Observer;
  private agents: AgentKind | undefined;

  constructor(readonly cluster: MachineCluster) {
    this.observer = new Observer(cluster);
  }

  static async start(): Promise<Rig> {
    const rig = new Rig(await startMachineCluster());
    await rig.observer.until("both Nodes to register", ({ nodes }) => nodes.length === 2);
    await rig.cluster.admin(`apply -f ${join(ROOT, "test/machines/web.yaml")}`);
    return rig;
  }

  /** Installs agents of this kind, unless they are installed. It can go from a DaemonSet to hosts, but not back. */
  async useAgents(kind: AgentKind): Promise<void> {
    if (this.agents === kind) return;
    const { admin, operator } = this.cluster;
    await admin(`apply -k ${join(ROOT, "deploy", kind === "host" ? "host" : "api")}`);
    if (this.agents === undefined) await until(() => operator("init"), "the operators' role to take effect");
    if (kind === "host") {
      await admin("delete daemonset hashroll-agent -n kube-system --ignore-not-found --cascade=foreground");
      await this.onEach(INSTALL_ON_HOST);
    }
    this.agents = kind;
  }

  /** Has the agents manage containerd and the kernel too, unless they do. */
  async giveRoots(): Promise<void> {
    const { cluster, observer } = this;
    const haveRoots = ({ reports }: View) =>
      reports.every(({ host, state, stopped }) => host?.roots.length === ROOTS.length && state === "ready" && !stopped);
    if (haveRoots(await observer.look())) return;
    if (this.agents === "host") {
      const settings = `root: [${ROOTS}]\nallowFields: [${TAKEOVER_FIELDS}]`;
      const script = `echo '${settings}' >>/etc/hashroll/agent.yaml; systemctl restart hashroll-agent`;
      await this.onEach(script);
    } else {
      const flags = [
        ...ROOTS.map((root) => `--root=${root}`),
        ...TAKEOVER_FIELDS.map((field) => `--allow-field=${field}`),
      ];
      const { stdout } = await rollout(["install", ...flags]);
      await cluster.admin(`apply -f ${directoryOf({ "manifests.yaml": stdout })}`);
      // Both at once, which is quicker than the DaemonSet's own way.
      await cluster.admin("delete pods -n kube-system -l app.kubernetes.io/component=hashroll-agent --wait=false");
    }
    await observer.until("both agents to be well with their roots", haveRoots);
  }

  /** Starts a candidate, of these files or of one drop-in with these settings, and returns the machine that it will reach first. */
  async offer(side: string | Record<string, string>, flags = ""): Promise<Machine> {
    const { operator, machines } = this.cluster;
    const directory = directoryOf(typeof side === "string" ? { [DROP_IN]: `${HEADER}${side}\n` } : side);
    await operator(`start ${directory} --preset kubelet --replace ${flags}`.trim());
    const sides = await Promise.all(machines.map(({ name }) => operator(`which ${name} --json`)));
    const [first, second] = sides.map((json) => JSON.parse(json).bucket);
    return machines[first < second ? 0 : 1];
  }

  /** What a script prints on each machine. */
  onEach(script: string): Promise<string[]> {
    return Promise.all(this.cluster.machines.map((machine) => machine.shell(script)));
  }

  /** For each machine, a value that changes whenever its kubelet starts. */
  kubeletRuns(): Promise<string[]> {
    return Promise.all(this.cluster.machines.map(kubeletRun));
  }

  async deletePod({ namespace, name }: Pod): Promise<void> {
    await this.cluster.request("DELETE", `/api/v1/namespaces/${namespace}/pods/${name}`);
  }

  /** Waits until every node is well on the old side and runs its share of the work, and returns that view. */
  async restoreHealth(): Promise<View> {
    const { observer, cluster } = this;
    const { record } = await observer.look();
    if (record && record.percent > 0) await cluster.operator("rollback");
    const back = await observer.until("both nodes to be well on the old side", isOnOldSide);
    // A pod that was made under a harmful config keeps the harm.
    for (const pod of back.pods) if (!pod.ready && pod.app === "web" && pod.node) await this.deletePod(pod);
    const healthy = await observer.until("every pod to be Ready", async (view) => {
      for (const pod of view.pods) if (pod.phase === "Failed" || pod.phase === "Succeeded") await this.deletePod(pod);
      return isOnOldSide(view) && runsAllPods(view);
    });
    log("healthy");
    return healthy;
  }
}

export function kubeletRun(machine: Machine): Promise<string> {
  return machine.shell("readlink /run/systemd/units/invocation:kubelet.service || true");
}

export function untilOn(machine: Machine, what: string, script: string): Promise<unknown> {
  const waiting = `until ${script}; do sleep 1; done; echo yes`;
  return until(() => machine.shell(waiting), `${what} on ${machine.name}`, PATIENCE_MS);
}

function isOnOldSide({ nodes, reports, record }: View): boolean {
  return nodes.every(({ name, conditions, taints }) => {
    const report = reports.find(({ node }) => node === name);
    // A node whose candidate has been promoted goes on calling it new until its next report.
    const isReady =
      report?.state === "ready" && (report.side === "old" || record?.phase === "stable") && !report.stopped;
    return isReady && report.revision === record?.old && conditions.join() === "Ready" && taints.length === 0;
  });
}

export function runsAllPods(view: View): boolean {
  const hasItsShare = ({ name }) => webPods(view).filter(({ node }) => node === name).length === WEB_PODS_PER_NODE;
  return view.nodes.every(hasItsShare) && view.pods.every(({ ready, deleted }) => ready && !deleted);
}

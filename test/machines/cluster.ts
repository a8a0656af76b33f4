// Two machines and a whole control plane.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startCluster } from "../support/cluster.js";
import { startProcess } from "../support/processes.js";
import { startRollout } from "../support/rollout.js";
import { tool } from "../support/tools.js";
import { buildNodeTree } from "./disk.js";
import { createNetwork, Machine } from "./machine.js";
import { startRegistry } from "./registry.js";

/** The last is for a machine that joins later. */
const NUMBERS = [1, 2, 3];
const KUBELET_CONFIG = "/etc/kubernetes/kubelet.yaml";
const USERS = [
  { name: "operator", groups: ["hashroll:operators"] },
  ...NUMBERS.map((number) => ({ name: `system:node:n${number}`, groups: ["system:nodes"] })),
  ...NUMBERS.map((number) => ({ name: `hashroll:agent:n${number}`, groups: ["hashroll:agents"] })),
];

export type MachineCluster = Awaited<ReturnType<typeof startMachineCluster>>;

/** The machines are booting when it returns. Everything that it starts ends with the run's process namespace. */
export async function startMachineCluster() {
  createNetwork();
  const flags = ["--bind-address=0.0.0.0", "--kubelet-preferred-address-types=InternalIP"];
  const [plane, tree, registry] = await Promise.all([
    startCluster({ users: USERS, flags }),
    buildNodeTree(),
    startRegistry(),
  ]);
  const common = [`--kubeconfig=${plane.kubeconfig}`, "--leader-elect=false", "--secure-port=0"];
  startProcess(tool("kube-controller-manager"), [...common, `--root-ca-file=${plane.caFile}`]);
  startProcess(tool("kube-scheduler"), common);

  const apiPort = new URL(plane.url).port;
  // The address of the `kubernetes` Service, which each node forwards to the API server.
  const server = "https://10.96.0.1";
  const kubeconfigOf = (user: string) => readFileSync(plane.kubeconfigFor(plane.tokens[user], { server }), "utf8");
  const kubeletConfig = readFileSync(join(tree, KUBELET_CONFIG), "utf8");
  function boot(number: number, moreSettings = ""): Machine {
    const files = {
      "/etc/kubernetes/kubelet.conf": kubeconfigOf(`system:node:n${number}`),
      "/etc/hashroll/kubeconfig": kubeconfigOf(`hashroll:agent:n${number}`),
      [KUBELET_CONFIG]: kubeletConfig + moreSettings,
    };
    const machine = new Machine({ number, tree, apiPort, files });
    machine.powerOn();
    return machine;
  }
  const machines = NUMBERS.slice(0, -1).map((number) => boot(number));

  const asOperator = { env: { KUBECONFIG: plane.kubeconfigFor(plane.tokens.operator) } };
  return {
    ...plane,
    machines,
    registry,

    /** Boots the third machine, with these lines added to its kubelet's config. It is not among `machines`. */
    addMachine: (settings: string) => boot(NUMBERS.at(-1), settings),

    async removeMachine(machine: Machine): Promise<void> {
      await machine.cutPower();
      await plane.request("DELETE", `/api/v1/nodes/${machine.name}`);
    },

    /** The items of a list, as the admin sees them. */
    async list(path: string) {
      const { status, body } = await plane.request("GET", path);
      if (status !== 200) throw new Error(`GET ${path}: ${status} ${body.message}`);
      return body.items;
    },

    /** Runs kubectl as the admin, and throws if it fails. */
    async admin(line: string, input?: string): Promise<string> {
      const { code, stdout, stderr } = await plane.kubectl(line.split(" "), { input });
      if (code !== 0) throw new Error(`kubectl ${line}: ${stderr}`);
      return stdout;
    },

    /** Starts the command with no more rights than the shipped role gives an operator. */
    startOperator: (line: string) => startRollout(line.split(" "), asOperator),

    /** Runs it to its end, throws if it fails, and returns what it printed. */
    async operator(line: string): Promise<string> {
      const { code, stdout, stderr } = await startRollout(line.split(" "), asOperator).exited;
      if (code !== 0) throw new Error(`rollout ${line} exited with ${code}: ${stdout}${stderr}`);
      return stdout;
    },
  };
}

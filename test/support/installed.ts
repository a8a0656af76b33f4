import { startCluster } from "./cluster.js";
import { until } from "./processes.js";
import { ROLLOUT, rollout } from "./rollout.js";

const TEST_NAMESPACE = "/api/v1/namespaces/hashroll-test";
const USERS = [
  { name: "operator", groups: ["hashroll:operators"] },
  { name: "viewer", groups: ["hashroll:viewers"] },
  { name: "hashroll:agent:host-1", groups: ["hashroll:agents"] },
];

/** A cluster to which `rollout install` with these flags has been applied, and its policies are in force. */
export const startInstalled = (...flags: string[]) => startInstalledBy(ROLLOUT, flags);

/** As `startInstalled`, with the manifests that another build of the command prints. */
export async function startInstalledBy(script: string, flags: string[]) {
  const cluster = await startCluster({ users: USERS });
  const { stdout: input } = await rollout(["install", "--image", "hashroll:test", ...flags], { script });
  const applied = await cluster.kubectl(["apply", "-f", "-"], { input });
  if (applied.code !== 0) throw new Error(applied.stderr);
  const stray = { metadata: { name: "stray" } };
  const path = "/api/v1/namespaces/kube-system/configmaps?dryRun=All";
  const refusal = () => cluster.request("POST", path, stray, { token: cluster.tokens.operator });
  await until(async () => /hashroll-records/.test((await refusal()).body.message), "the policies to take effect");
  const operator = cluster.kubeconfigFor(cluster.tokens.operator);
  return {
    ...cluster,
    /** The path of an operator's kubeconfig. */
    operator,
    /** Runs a command as an operator, or as whoever the kubeconfig says. */
    run: (line: string, kubeconfig = operator) => rollout(line.split(" "), { env: { KUBECONFIG: kubeconfig } }),
    /** What a DaemonSet's pod on that Node has. */
    agentOn: (node: string | undefined, account = "hashroll-agent") =>
      cluster.serviceAccount("kube-system", account, { node }),
    /** Waits for the test pods' namespace to be deleted. It stays until `finish` does the controller manager's part. */
    async untilNamespaceDeleted() {
      const read = async () => (await cluster.request("GET", TEST_NAMESPACE)).body;
      await until(async () => (await read()).metadata.deletionTimestamp, "the namespace to be deleted", 90_000);
      return {
        finish: async () => cluster.request("PUT", `${TEST_NAMESPACE}/finalize`, { ...(await read()), spec: {} }),
      };
    },
  };
}

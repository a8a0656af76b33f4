import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import { get } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Cluster } from "./cluster.js";
import { startContainerd } from "./containerd.js";
import { insideNamespaces, NODE_IP } from "./namespaces.js";
import { freePort, startProcess, tempDir, until, type Child } from "./processes.js";
import { tool } from "./tools.js";

const START_TIMEOUT_MS = 60_000;

export interface KubeletOptions {
  name: string;
  /** Whether it gets `--config-dir`. True unless told. */
  configDir?: boolean;
  flags?: readonly string[];
  /** Fields for its main config file, over ours. */
  config?: object;
}

export type Kubelet = Awaited<ReturnType<typeof startKubelet>>;

/** A real kubelet, Ready in the cluster. One that exits stays down until it is restarted. See `describeWithKubelet`. */
export async function startKubelet(cluster: Cluster, { name, configDir = true, flags = [], config }: KubeletOptions) {
  if (!insideNamespaces()) throw new Error("A kubelet changes kernel settings: start it under describeWithKubelet.");
  const dir = tempDir("kubelet");
  const [rootDir, dropInDir, certDir] = [join(dir, "root"), join(dir, "kubelet.conf.d"), join(dir, "pki")];
  const [port, healthzPort, controlPort] = await Promise.all([freePort(), freePort(), freePort()]);
  const healthzUrl = `http://127.0.0.1:${healthzPort}/healthz`;
  const configzUrl = `https://127.0.0.1:${port}/configz`;
  const certFile = join(certDir, "kubelet.crt");
  const containerd = await startContainerd();

  mkdirSync(dropInDir);
  const mainConfig = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    port,
    healthzPort,
    authentication: { anonymous: { enabled: false }, webhook: { enabled: true } },
    authorization: { mode: "Webhook" },
    containerRuntimeEndpoint: containerd.endpoint,
    volumePluginDir: join(dir, "volume-plugins"),
    podLogsDir: join(dir, "pod-logs"),
    resolvConf: "",
    syncFrequency: "1s",
    cgroupsPerQOS: false,
    // An empty list would be lost in the merge with drop-ins.
    enforceNodeAllocatable: ["none"],
    makeIPTablesUtilChains: false,
    failSwapOn: false,
    localStorageCapacityIsolation: false,
    featureGates: { KubeletInUserNamespace: true },
    ...config,
  };
  writeFileSync(join(dir, "config.json"), JSON.stringify(mainConfig));
  // Static tokens are fixed when the server starts. An impersonated node meets the same authorizer and admission.
  const user = { as: `system:node:${name}`, "as-groups": ["system:nodes"] };
  const kubeconfig = cluster.kubeconfigFor(cluster.token, { user });
  const args = [
    `--config=${join(dir, "config.json")}`,
    ...(configDir ? [`--config-dir=${dropInDir}`] : []),
    `--kubeconfig=${kubeconfig}`,
    `--root-dir=${rootDir}`,
    `--cert-dir=${certDir}`,
    `--hostname-override=${name}`,
    `--node-ip=${NODE_IP}`,
    ...flags,
  ];

  let child: Child = startProcess(tool("kubelet"), args);
  let starts = 1;
  let restarting = Promise.resolve();
  /** As `systemctl restart`: resolves once the new process exists, whether or not it will live. */
  const restart = () =>
    (restarting = restarting.then(async () => {
      await child.stop();
      child = startProcess(tool("kubelet"), args);
      starts++;
    }));
  // This process plays systemd, so a kubelet belongs to it and not to the command that asked for a restart.
  const control = createServer((_, response) => void restart().then(() => response.end()));
  await once(control.listen(controlPort, "127.0.0.1"), "listening");

  async function stop() {
    control.close();
    await restarting;
    await child.stop("SIGKILL");
    await containerd.stop();
  }

  /** Rejects, with the kubelet's last words, as soon as it exits. */
  async function untilHealthy() {
    await child.until(async () => (await fetch(healthzUrl)).ok, `kubelet ${name} to be healthy`, START_TIMEOUT_MS);
  }

  try {
    await untilHealthy();
    const isReady = async () => {
      const { body } = await cluster.request("GET", `/api/v1/nodes/${name}`);
      const conditions: { type: string; status: string }[] = body.status.conditions;
      return conditions.some(({ type, status }) => type === "Ready" && status === "True");
    };
    await child.until(isReady, `Node ${name} to be Ready`, START_TIMEOUT_MS);
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    dropInDir,
    rootDir,
    healthzUrl,
    configzUrl,
    /** Its self-signed serving certificate, which names the node and no address. */
    certFile,
    /** The node's own identity. */
    kubeconfig,
    restartCommand: `'${process.execPath}' -e 'fetch("http://127.0.0.1:${controlPort}")'`,
    restart,
    untilHealthy,
    stop,
    starts: () => starts,
    running: () => child.running(),
    /** Since its last start. */
    log: () => child.output(),

    /** GETs /configz, as the admin unless given a token. The body is parsed if the status is 200. */
    async configz(token = cluster.token) {
      const options = { ca: readFileSync(certFile), servername: name, headers: { authorization: `Bearer ${token}` } };
      const response = await child.until(
        async () => (await once(get(configzUrl, options), "response"))[0] as IncomingMessage,
        configzUrl,
      );
      const body = await text(response);
      return { status: response.statusCode, body: response.statusCode === 200 ? JSON.parse(body) : body };
    },

    /**
     * Puts a pod on this node and returns its volume of that ConfigMap, which need not exist yet. No container runs.
     * A change to the ConfigMap takes up to about 15 s to show.
     */
    async mountConfigMap(namespace: string, configMap: string): Promise<string> {
      await cluster.serviceAccount(namespace, "default");
      const pod = await cluster.create(`/api/v1/namespaces/${namespace}/pods`, {
        metadata: { generateName: "mount-" },
        spec: {
          nodeName: name,
          hostNetwork: true,
          automountServiceAccountToken: false,
          tolerations: [{ operator: "Exists" }],
          containers: [{ name: "idle", image: "127.0.0.1:1/none", volumeMounts: [{ name: "map", mountPath: "/map" }] }],
          volumes: [{ name: "map", configMap: { name: configMap, optional: true } }],
        },
      });
      const volume = join(rootDir, "pods", pod.metadata.uid, "volumes", "kubernetes.io~configmap", "map");
      await until(() => existsSync(join(volume, "..data")), `the volume of ${namespace}/${configMap}`);
      return volume;
    },
  };
}

// The pods: an agent DaemonSet for each pool, and the controller.
import { DISTRIBUTIONS } from "../presets/kubelet/distributions.js";
import { kubelet } from "../presets/kubelet/index.js";
import { PRESETS } from "../presets/registry.js";
import { namespacesOf, type Layout, type NodeLabel, type Pool } from "./layout.js";
import { APP_LABEL, metadataOf, type KubeObject } from "./object.js";
import { CONTROLLER_NAME } from "./rbac.js";
import type { SecretKey } from "./secrets.js";

const MOUNT = "/record";
const METRICS_PORT = 9464;
/** Agents are on the host's network, where 9464 is often OpenTelemetry's. */
const AGENT_ADDRESS = { host: "127.0.0.1", port: 19_464 };
const TOKEN_DIR = "/prometheus";
const UNIT_DIR = "/etc/systemd/system";

/** A pod's shell would run all but the first command of a script inside the pod. */
const onHost = (script: string) =>
  `nsenter --target 1 --mount -- ${script.includes(";") ? `sh -c '${script}'` : script}`;

function workload(kind: string, name: string, { namespace }: Layout, spec: object, pod: object): KubeObject {
  const labels = { ...APP_LABEL, "app.kubernetes.io/component": name };
  const template = { metadata: { labels }, spec: { serviceAccountName: name, ...pod } };
  const metadata = metadataOf(name, namespace);
  return { apiVersion: "apps/v1", kind, metadata, spec: { ...spec, selector: { matchLabels: labels }, template } };
}

function requirement({ key, value }: NodeLabel, wanted: boolean): object {
  if (value === undefined) return { key, operator: wanted ? "Exists" : "DoesNotExist" };
  return { key, operator: wanted ? "In" : "NotIn", values: [value] };
}

/** A Node with the labels of two private pools belongs to the first, so that no Node runs two agents. */
function affinityOf({ pools }: Layout, pool: Pool): object {
  const excluded = pool.label ? pools.slice(0, pools.indexOf(pool)) : pools;
  const matchExpressions = [
    requirement({ key: "kubernetes.io/os", value: "linux" }, true),
    ...(pool.label ? [requirement(pool.label, true)] : []),
    ...excluded.flatMap(({ label }) => (label ? requirement(label, false) : [])),
  ];
  return {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } },
  };
}

export function agentDaemonSet(layout: Layout, pool: Pool): KubeObject {
  const mounted = layout.agents === "mount";
  const { target, reload } = DISTRIBUTIONS[layout.distribution];
  const hostPaths = [
    ...Object.entries({ "drop-ins": target, state: kubelet.agentDefaults.state, units: UNIT_DIR }),
    ...layout.roots.map((root) => [root, PRESETS[root].agentDefaults.target] as const),
  ];
  const agent = {
    name: "agent",
    image: layout.image,
    args: [
      ...["agent", "--preset=kubelet", "--node=$(NODE_NAME)", "--json"],
      ...(layout.distribution === "kubeadm" ? [] : [`--distribution=${layout.distribution}`]),
      `--reload=${onHost(reload)}`,
      "--idle-report-every=10m",
      `--reboot=${onHost("systemctl reboot")}`,
      `--reboot-guard=${UNIT_DIR}`,
      `--listen=${AGENT_ADDRESS.host}:${AGENT_ADDRESS.port}`,
      ...(mounted ? [`--mount=${MOUNT}`, `--namespace=${pool.record.namespace}`, `--name=${pool.record.name}`] : []),
      ...layout.roots.map((root) => `--root=${root}`),
      ...(layout.startupTaint ? ["--lift-taint"] : []),
      ...(layout.allowFields ?? []).map((field) => `--allow-field=${field}`),
    ],
    env: [{ name: "NODE_NAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } }],
    // No liveness probe: a slow agent may be rescuing its node, and must not be killed.
    readinessProbe: { httpGet: { ...AGENT_ADDRESS, path: "/readyz" }, timeoutSeconds: 10, failureThreshold: 6 },
    // Restarting the host's kubelet, and finding it in /proc, take root on the host.
    securityContext: { privileged: true, runAsUser: 0 },
    resources: { requests: { cpu: "10m", memory: "80Mi" } },
    volumeMounts: [
      ...hostPaths.map(([name, mountPath]) => ({ name, mountPath })),
      ...(mounted ? [{ name: "record", mountPath: MOUNT, readOnly: true }] : []),
    ],
  };
  const pod = {
    hostNetwork: true,
    hostPID: true,
    priorityClassName: "system-node-critical",
    // An agent that is stopped lets a reload finish.
    terminationGracePeriodSeconds: 90,
    tolerations: [{ operator: "Exists" }],
    affinity: affinityOf(layout, pool),
    containers: [agent],
    volumes: [
      ...hostPaths.map(([name, path]) => ({ name, hostPath: { path, type: "DirectoryOrCreate" } })),
      ...(mounted ? [{ name: "record", configMap: { name: pool.record.name, optional: true } }] : []),
    ],
  };
  // The share is rounded up, so a broken image stops at one node in a hundred, also if it crashes soon after it starts.
  const updates = { minReadySeconds: 30, updateStrategy: { rollingUpdate: { maxUnavailable: "1%" } } };
  return workload("DaemonSet", pool.name, layout, updates, pod);
}

/** Kubernetes reads `$(NAME)` in an argument as a variable, and the controller has one that holds a secret. */
function optionalFlag(name: string, value: string | undefined): string[] {
  return value === undefined ? [] : [`--${name}=${value.replaceAll("$", () => "$$")}`];
}

/** A volume and not a variable, so that a token which is rotated needs no restart. */
function tokenVolume({ name, key }: SecretKey): object {
  return { name: "prometheus-token", secret: { secretName: name, items: [{ key, path: "token" }] } };
}

export function controllerDeployment(layout: Layout): KubeObject {
  const { webhook, prometheusToken } = layout.secrets;
  const probe = { httpGet: { path: "/healthz", port: "metrics" }, timeoutSeconds: 5 };
  const controller = {
    name: "controller",
    image: layout.image,
    args: [
      ...["controller", `--namespace=${layout.namespace}`, `--listen=:${METRICS_PORT}`],
      ...namespacesOf(layout.records).map((namespace) => `--watch-namespace=${namespace}`),
      "--require=workload",
      ...optionalFlag("test-image", layout.testImage),
      ...optionalFlag("prometheus", layout.prometheus),
      ...optionalFlag("prometheus-token-file", prometheusToken ? `${TOKEN_DIR}/token` : layout.prometheusTokenFile),
      ...optionalFlag("cluster-name", layout.clusterName),
    ],
    env: webhook && [{ name: "ROLLOUT_NOTIFY_WEBHOOK", valueFrom: { secretKeyRef: webhook } }],
    volumeMounts: prometheusToken && [{ name: "prometheus-token", mountPath: TOKEN_DIR, readOnly: true }],
    ports: [{ name: "metrics", containerPort: METRICS_PORT }],
    // On a starved node it can take minutes to start, and a restart would only begin that again.
    startupProbe: { ...probe, failureThreshold: 30 },
    livenessProbe: probe,
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 65_532,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ["ALL"] },
      seccompProfile: { type: "RuntimeDefault" },
    },
    resources: { requests: { cpu: "50m", memory: "256Mi" } },
  };
  // On two nodes, so that one bad canary cannot take away the driver that would roll it back.
  const labelSelector = { matchLabels: { "app.kubernetes.io/component": CONTROLLER_NAME } };
  const spread = {
    maxSkew: 1,
    topologyKey: "kubernetes.io/hostname",
    whenUnsatisfiable: "ScheduleAnyway",
    labelSelector,
  };
  const pod = {
    priorityClassName: "system-cluster-critical",
    nodeSelector: { "kubernetes.io/os": "linux" },
    topologySpreadConstraints: [spread],
    containers: [controller],
    volumes: prometheusToken && [tokenVolume(prometheusToken)],
  };
  return workload("Deployment", CONTROLLER_NAME, layout, { replicas: 2 }, pod);
}

import { DEFAULT_RECORD } from "../fleet/group.js";
import { TEST_NAMESPACE } from "../store/store.js";
import { layoutOf, namespacesOf, type InstallOptions, type Layout } from "./layout.js";
import { APP_LABEL, metadataOf, type KubeObject } from "./object.js";
import { policies } from "./policies.js";
import { agentRoles, CONTROLLER_NAME, controllerRoles, peopleRoles } from "./rbac.js";
import { agentDaemonSet, controllerDeployment } from "./workloads.js";

/** Pod Security keeps the right to create pods here from being a way onto a node. */
function testNamespace(): KubeObject {
  const labels = { ...APP_LABEL, "pod-security.kubernetes.io/enforce": "restricted" };
  return { apiVersion: "v1", kind: "Namespace", metadata: { name: TEST_NAMESPACE, labels } };
}

/** The agents' pods are privileged, which Pod Security refuses wherever a stricter level is the default. */
function namespaceOf(name: string, layout: Layout): KubeObject {
  const hasAgentPods = name === layout.namespace && layout.agents !== "host";
  const levels = ["enforce", "audit", "warn"].map(
    (mode) => [`pod-security.kubernetes.io/${mode}`, "privileged"] as const,
  );
  const labels = { ...APP_LABEL, ...(hasAgentPods && Object.fromEntries(levels)) };
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
}

/** Outside kube-system, GKE admits a pod of a system priority class only where a quota covers that class. */
function criticalPodsQuota(namespace: string): KubeObject {
  const values = ["system-node-critical", "system-cluster-critical"];
  const scopeSelector = { matchExpressions: [{ scopeName: "PriorityClass", operator: "In", values }] };
  const metadata = metadataOf("hashroll-critical-pods", namespace);
  return { apiVersion: "v1", kind: "ResourceQuota", metadata, spec: { hard: { pods: "1M" }, scopeSelector } };
}

/** An installation in two parts: what every one has, and what depends on how its agents run. */
export function installParts(options: InstallOptions): { base: KubeObject[]; agents: KubeObject[] } {
  const layout = layoutOf(options);
  const account = (name: string) => ({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: metadataOf(name, layout.namespace),
  });
  const namespaces = namespacesOf([{ namespace: layout.namespace, name: "" }, ...layout.records]).filter(
    (name) => name !== DEFAULT_RECORD.namespace && name !== "default",
  );
  const controller = [account(CONTROLLER_NAME), ...controllerRoles(layout), controllerDeployment(layout)];
  return {
    // The policies come before the roles that they narrow.
    base: [
      ...namespaces.map((name) => namespaceOf(name, layout)),
      ...(layout.namespace === DEFAULT_RECORD.namespace ? [] : [criticalPodsQuota(layout.namespace)]),
      testNamespace(),
      ...policies(layout),
      ...peopleRoles(layout),
      ...((options.controller ?? true) ? controller : []),
    ],
    agents: [
      ...layout.pools.map(({ name }) => account(name)),
      ...agentRoles(layout),
      ...(layout.agents === "host" ? [] : layout.pools.map((pool) => agentDaemonSet(layout, pool))),
    ],
  };
}

/** The objects to apply, in order. It touches no cluster. */
export function install(options: InstallOptions = {}): KubeObject[] {
  const { base, agents } = installParts(options);
  return [...base, ...agents];
}

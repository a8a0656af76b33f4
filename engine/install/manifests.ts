import { DEFAULT_RECORD } from "../fleet/group.js";
import { TEST_NAMESPACE } from "../store/store.js";
import { layoutOf, namespacesOf, type InstallOptions } from "./layout.js";
import { APP_LABEL, metadataOf, type KubeObject } from "./object.js";
import { policies } from "./policies.js";
import { agentRoles, CONTROLLER_NAME, controllerRoles, peopleRoles } from "./rbac.js";
import { agentDaemonSet, controllerDeployment } from "./workloads.js";

/** Pod Security keeps the right to create pods here from being a way onto a node. */
function testNamespace(): KubeObject {
  const labels = { ...APP_LABEL, "pod-security.kubernetes.io/enforce": "restricted" };
  return { apiVersion: "v1", kind: "Namespace", metadata: { name: TEST_NAMESPACE, labels } };
}

/** An installation in two parts: what every one has, and what depends on how its agents run. */
export function installParts(options: InstallOptions): { base: KubeObject[]; agents: KubeObject[] } {
  const layout = layoutOf(options);
  const core = (kind: string, name: string, namespace?: string) => ({
    apiVersion: "v1",
    kind,
    metadata: metadataOf(name, namespace),
  });
  const account = (name: string) => core("ServiceAccount", name, layout.namespace);
  const namespaces = namespacesOf([{ namespace: layout.namespace, name: "" }, ...layout.records]).filter(
    (name) => name !== DEFAULT_RECORD.namespace && name !== "default",
  );
  const controller = [account(CONTROLLER_NAME), ...controllerRoles(layout), controllerDeployment(layout)];
  return {
    // The policies come before the roles that they narrow.
    base: [
      ...namespaces.map((name) => core("Namespace", name)),
      ...(layout.testImage === undefined ? [] : [testNamespace()]),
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

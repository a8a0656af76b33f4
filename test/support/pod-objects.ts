// Pods on a control plane that has no kubelet, so their status is written here.
import type { Cluster } from "./cluster.js";

const PODS = "/api/v1/namespaces/default/pods";
const condition = (type: string, status: string) => ({ type, status });

export const POD_STATUS = {
  ready: { phase: "Running", conditions: [condition("Ready", "True"), condition("ContainersReady", "True")] },
  unready: { phase: "Running", conditions: [condition("Ready", "False"), condition("ContainersReady", "False")] },
  rejected: { phase: "Failed", reason: "OutOfpods", message: "Pod was rejected: Node didn't have enough resource" },
};

export interface PodSpec {
  name: string;
  node: string;
  /** Its controller's kind and name, as in "ReplicaSet/web". */
  owner?: string;
  /** Each adds about 100 bytes. */
  variables?: number;
}

export async function setPodStatus(cluster: Cluster, name: string, status: object, pods = PODS): Promise<void> {
  const answer = await cluster.request("PATCH", `${pods}/${name}/status`, { status });
  if (answer.status !== 200) throw new Error(`The status of ${name}: ${answer.body.message}`);
}

export function podObject({ name, node, owner, variables = 0 }: PodSpec) {
  const [kind, ownerName] = owner?.split("/") ?? [];
  const env = Array.from({ length: variables }, (_, index) => ({ name: `SETTING_${index}`, value: name.repeat(3) }));
  return {
    metadata: {
      name,
      ownerReferences: owner && [{ apiVersion: "apps/v1", kind, name: ownerName, uid: ownerName, controller: true }],
    },
    spec: { nodeName: node, automountServiceAccountToken: false, containers: [{ name: "app", image: "app:1", env }] },
  };
}

/** The namespace needs its `default` service account, which only a controller manager would make. */
export async function createPod(cluster: Cluster, spec: PodSpec, status: object | null = POD_STATUS.ready) {
  await cluster.create(PODS, podObject(spec));
  if (status) await setPodStatus(cluster, spec.name, status);
}

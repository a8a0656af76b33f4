import { connect, init, start } from "../../engine/index.js";
import { startCluster } from "../../test/support/cluster.js";
import { filesOf } from "../../test/support/rollout.js";
import { forEachLimited } from "../../engine/base/parallel.js";

export const NODES = Number(process.env.NODES ?? 5000);
export const RECORD_PATH = "/api/v1/namespaces/kube-system/configmaps/kubelet-default";
/** Reading extra certificates would add the same time to Node.js with and without our code. */
export const ENV = { NODE_EXTRA_CA_CERTS: undefined };

export const dropIn = (maxPods: number) =>
  `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: ${maxPods}\n`;
/** A change of this touches no node's capacity. */
export const withLogLimit = (dropInText: string) => `${dropInText}containerLogMaxFiles: 7\n`;
export const median = (values: readonly number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;

export async function timed(work: () => unknown): Promise<number> {
  const beganMs = performance.now();
  await work();
  return performance.now() - beganMs;
}

/** Does `work` for each item, sixteen at a time. */
export const inParallel = <T>(items: readonly T[], work: (item: T) => Promise<unknown>) =>
  forEachLimited(items, 16, work);

export type Stage = Awaited<ReturnType<typeof setStage>>;

/** A real API server with Nodes of a realistic size, and a record with a candidate at 0%. */
export async function setStage() {
  const cluster = await startCluster({ memoryLimit: "6GiB" });
  const nodes = Array.from({ length: NODES }, (_, index) => ({
    name: `node-${index}`,
    labels: { "topology.kubernetes.io/zone": `zone-${index % 3}`, "kubernetes.io/hostname": `node-${index}` },
  }));
  await cluster.createNodes(nodes, { images: 30 });
  const target = await connect({ kubeconfig: cluster.kubeconfig });
  await init(target, filesOf({ "50-tuning.conf": dropIn(110) }));
  await start(target, filesOf({ "50-tuning.conf": dropIn(150) }));
  const setPercent = (percent: string) => cluster.request("PATCH", RECORD_PATH, { data: { percent } });
  return { cluster, target, nodes, setPercent };
}

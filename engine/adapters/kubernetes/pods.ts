import type { PodSource } from "../../store/store.js";
import type { KubeClient } from "./client.js";
import { fieldIs } from "./nodes.js";
import { podFromObject as map, type PodObject } from "./pod-object.js";
import { watchList } from "./watch.js";

const PODS = "/api/v1/pods";
const TIMEOUT_MS = 15_000;
/** The server has no index by phase, so it reads every pod to answer a list of the failed ones. */
const RELIST_FAILED_MS = 3_600_000;

export async function livePodsOn<T>(
  client: KubeClient,
  node: string,
  trim: (object: PodObject) => T,
  signal?: AbortSignal,
): Promise<T[]> {
  // As a kubelet asks: from the server's cache, which has an index by node. With a limit, or with no version,
  // servers before 1.31 would read every pod from etcd.
  const fieldSelector = `${fieldIs("spec.nodeName", node)},status.phase!=Succeeded,status.phase!=Failed`;
  const query = { fieldSelector, resourceVersion: 0, limit: undefined };
  return (await client.list({ path: PODS, query, map: trim, signal, timeoutMs: TIMEOUT_MS })).items;
}

export function podSource(client: KubeClient): PodSource {
  return {
    listOn: (node, signal) => livePodsOn(client, node, map, signal),
    watchFailed(sink, signal) {
      const query = { fieldSelector: "status.phase=Failed" };
      return watchList(client, { path: PODS, query, map, signal, relistMs: RELIST_FAILED_MS }, sink);
    },
  };
}

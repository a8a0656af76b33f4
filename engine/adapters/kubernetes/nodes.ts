import type { V1Node } from "@kubernetes/client-node";
import { KEEP_KEYS } from "../../fleet/drain-mark.js";
import { nodeFromObject } from "../../fleet/node-object.js";
import { GROUP_KEY, type FleetNode } from "../../fleet/node.js";
import type { NodeSource, NodeSystem } from "../../store/store.js";
import { hasCode } from "../../base/errors.js";
import type { KubeClient } from "./client.js";
import { heartbeatOf, leasesPath } from "./leases.js";
import { statusFromNode } from "./pod-object.js";
import { watchList } from "./watch.js";

const NODES = "/api/v1/nodes";
/** Names and labels are a thirteenth of whole Nodes. */
const metadataOnly = (kind: string) => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;
export const ONE_METADATA = metadataOnly("PartialObjectMetadata");
const MANY = metadataOnly("PartialObjectMetadataList");
const map = (object: unknown) => nodeFromObject(object);
const withStatus = (object: V1Node): FleetNode =>
  Object.assign(map(object), {
    status: statusFromNode(object),
    cordoned: object.spec?.unschedulable,
    keepKeys: KEEP_KEYS.filter((key) => object.metadata?.annotations?.[key] !== undefined),
    version: object.metadata?.resourceVersion,
  });

export const nodePath = (name: string) => `${NODES}/${encodeURIComponent(name)}`;

/** For `.catch`: an object that is not there is a result. */
export function ifNotFound(error: unknown): undefined {
  if (hasCode(error, "not-found")) return undefined;
  throw error;
}

/** For `.catch` on admission policies, whose API a cluster before 1.30 does not have. */
export function ifNoPolicy(error: unknown): undefined {
  if (hasCode(error, "not-found", "not-served")) return undefined;
  throw error;
}

/** One term of a field selector. */
export function fieldIs(field: string, value: string): string {
  return `${field}=${value.replace(/[\\,=]/g, "\\$&")}`;
}

export function named(name: string): { fieldSelector: string } {
  return { fieldSelector: fieldIs("metadata.name", name) };
}

interface Table {
  readonly columnDefinitions?: readonly { readonly name: string }[];
  readonly rows?: readonly { readonly cells: readonly unknown[] }[] | null;
}

/** From the table that `kubectl get nodes -o wide` prints, which is a tenth of whole Nodes. */
async function systemsOf(client: KubeClient): Promise<Map<string, NodeSystem>> {
  const systems = new Map<string, NodeSystem>();
  const request = { path: NODES, query: { limit: 2500, includeObject: "None" }, accept: metadataOnly("Table") };
  for await (const { columnDefinitions = [], rows } of client.pages<Table>(request)) {
    for (const { cells } of rows ?? []) {
      const cell = (column: string) => String(cells[columnDefinitions.findIndex(({ name }) => name === column)]);
      systems.set(cell("Name"), { kubeletVersion: cell("Version"), osImage: cell("OS-Image") });
    }
  }
  return systems;
}

export function nodeSource(client: KubeClient): NodeSource {
  return {
    list: async (signal) =>
      (await client.list({ path: NODES, query: { limit: 2500 }, accept: MANY, map, signal })).items,
    systems: () => systemsOf(client),
    get: (name) => client.request<V1Node>({ method: "GET", path: nodePath(name) }).then(withStatus, ifNotFound),
    watch(sink, signal, name, idle) {
      const scope = name === undefined ? { map: withStatus } : { map, query: named(name), accept: MANY };
      return watchList(client, { path: NODES, signal, idle, ...scope }, sink);
    },
    watchHeartbeats: (sink, signal) =>
      watchList(client, { path: leasesPath("kube-node-lease"), map: heartbeatOf, signal }, sink),
    async assign(name, follows) {
      const body = { metadata: { annotations: { [GROUP_KEY]: follows ?? null } } };
      await client.request({ method: "PATCH", path: nodePath(name), body, accept: ONE_METADATA });
    },
  };
}

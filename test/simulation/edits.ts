// What a person does to a record with kubectl, and what Git syncs beside it.
import { FEEDS_LABEL } from "../../engine/record/desired.js";
import type { Files } from "../../engine/record/files.js";
import type { TrackedRecord } from "./tracked-record.js";

export function overwrite({ cluster }: TrackedRecord, configMap): void {
  cluster.edit(() => cluster.store.overwrite(configMap));
}

export function patch(record: TrackedRecord, changes: Record<string, string>): void {
  const configMap = record.cluster.store.configMaps.items.get(record.key);
  if (configMap) overwrite(record, { ...configMap, data: { ...configMap.data, ...changes } });
}

export function remove({ cluster, key }: TrackedRecord): void {
  cluster.edit(() => cluster.store.configMaps.remove(key));
}

/** Writes the desired ConfigMap, as Flux or Argo CD would. A key cannot hold a folder, so paths are listed in one. */
export function syncFromGit({ cluster, ref }: TrackedRecord, files: Files): void {
  const { store, world } = cluster;
  const keyOf = (path: string) => path.replace("/", "_");
  const data = Object.fromEntries([...files].map(([path, bytes]) => [keyOf(path), String(bytes)]));
  const nested = [...files.keys()].filter((path) => path.includes("/"));
  if (nested.length > 0) data["hashroll.paths.yaml"] = nested.map((path) => `${keyOf(path)}: ${path}`).join("\n");
  const metadata = { namespace: ref.namespace, name: "desired", labels: { [FEEDS_LABEL]: ref.name } };
  const annotations = store.configMaps.items.get(`${ref.namespace}/desired`)?.metadata.annotations;
  world.log(() => `Git syncs ${files.get("a")}`);
  world.count("syncs");
  store.overwrite({ apiVersion: "v1", kind: "ConfigMap", metadata: { ...metadata, annotations }, data });
}

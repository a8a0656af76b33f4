import type { ConfigMap } from "../../engine/record/configmap.js";
import { decodeReport, type HeardReport, type Report } from "../../engine/record/report.js";
import { unavailable } from "../../engine/base/errors.js";
import type { FleetNode, Heartbeat } from "../../engine/fleet/node.js";
import { parseSelector } from "../../engine/fleet/selector.js";
import { formatRef, type Ref } from "../../engine/record/record.js";
import type { DrainSource, NodeSource, Sink, Store, TestPodSource } from "../../engine/store/store.js";

/** Items by key, and whoever is watching them. */
export class Collection<T> {
  readonly items = new Map<string, T>();
  private readonly watchers = new Set<{ sink: Sink<T>; matches: (item: T, key: string) => boolean }>();

  put(key: string, item: T): void {
    this.items.set(key, item);
    for (const { sink, matches } of this.watchers) if (matches(item, key)) sink.put(item);
  }

  remove(key: string): void {
    const item = this.items.get(key);
    if (item === undefined) return;
    this.items.delete(key);
    for (const { sink, matches } of this.watchers) if (matches(item, key)) sink.remove(item);
  }

  async watch(
    sink: Sink<T>,
    signal: AbortSignal,
    matches: (item: T, key: string) => boolean = () => true,
  ): Promise<void> {
    if (signal.aborted) return;
    const watcher = { sink, matches };
    this.watchers.add(watcher);
    const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
    sink.replace([...this.items].filter(([key, item]) => matches(item, key)).map(([, item]) => item));
    await stopped;
    this.watchers.delete(watcher);
  }
}

function matcher(namespace: string | undefined, label: string | undefined) {
  const matches = label === undefined ? () => true : parseSelector(label);
  return ({ metadata }: ConfigMap) =>
    metadata.namespace === (namespace ?? metadata.namespace) && matches(metadata.labels ?? {});
}

/** A store that answers at once and never fails. Without `withNodes` it has none, like a directory. */
export class MemoryStore implements Store {
  readonly location = "memory";
  readonly nodes: NodeSource | undefined;
  drains: DrainSource | undefined;
  testPods: TestPodSource | undefined;
  /** By namespace/name. */
  readonly configMaps = new Collection<ConfigMap>();
  /** Both by the node's name. */
  readonly nodeObjects = new Collection<FleetNode>();
  readonly heartbeats = new Collection<Heartbeat>();
  private readonly reportSets = new Map<string, Collection<HeardReport>>();
  private version = 0;

  constructor(
    readonly now: () => number,
    { withNodes = false } = {},
  ) {
    const { nodeObjects, heartbeats } = this;
    const nodes: NodeSource = {
      list: async () => [...nodeObjects.items.values()],
      get: async (name) => nodeObjects.items.get(name),
      watch: (sink, signal, name) => nodeObjects.watch(sink, signal, (_, key) => key === (name ?? key)),
      watchHeartbeats: (sink, signal) => heartbeats.watch(sink, signal),
      assign: async (name, follows) => {
        const node = nodeObjects.items.get(name);
        if (!node) throw unavailable("not-found", `There is no Node ${name}.`);
        nodeObjects.put(name, { ...node, follows });
      },
    };
    this.nodes = withNodes ? nodes : undefined;
  }

  /** Writes whatever the version, as `kubectl apply` does. What is stored has been through JSON. */
  overwrite(configMap: ConfigMap): ConfigMap {
    const metadata = { ...configMap.metadata, resourceVersion: String(++this.version) };
    const stored = JSON.parse(JSON.stringify({ ...configMap, metadata })) as ConfigMap;
    this.configMaps.put(formatRef(metadata), stored);
    return stored;
  }

  reportsOf(ref: Ref): Collection<HeardReport> {
    const key = formatRef(ref);
    if (!this.reportSets.has(key)) this.reportSets.set(key, new Collection());
    return this.reportSets.get(key)!;
  }

  async get(ref: Ref) {
    return this.configMaps.items.get(formatRef(ref));
  }

  async list(namespace: string | undefined, label?: string) {
    return [...this.configMaps.items.values()].filter(matcher(namespace, label));
  }

  async create(configMap: ConfigMap) {
    const key = formatRef(configMap.metadata);
    if (this.configMaps.items.has(key)) throw unavailable("already-exists", `${key} already exists.`);
    return this.overwrite(configMap);
  }

  async update(configMap: ConfigMap) {
    this.requireUnchanged(configMap);
    return this.overwrite(configMap);
  }

  async remove(configMap: ConfigMap) {
    this.requireUnchanged(configMap);
    this.configMaps.remove(formatRef(configMap.metadata));
  }

  watch(ref: Ref, sink: Sink<ConfigMap>, signal: AbortSignal) {
    const wanted = formatRef(ref);
    return this.configMaps.watch(sink, signal, (_, key) => key === wanted);
  }

  watchAll(namespace: string | undefined, label: string, sink: Sink<ConfigMap>, signal: AbortSignal) {
    return this.configMaps.watch(sink, signal, matcher(namespace, label));
  }

  async report(ref: Ref, node: string) {
    return this.reportsOf(ref).items.get(node);
  }

  async reports(ref: Ref) {
    return [...this.reportsOf(ref).items.values()];
  }

  watchReports(ref: Ref, sink: Sink<HeardReport>, signal: AbortSignal) {
    return this.reportsOf(ref).watch(sink, signal);
  }

  async putReport(ref: Ref, report: Report) {
    const decoded = decodeReport(JSON.stringify(report));
    if (!decoded) throw new Error(`No store could read this report back: ${JSON.stringify(report)}`);
    const owned = this.nodeObjects.items.has(report.node);
    this.reportsOf(ref).put(report.node, Object.assign(decoded, { heardMs: this.now(), owned }));
  }

  close(): void {}

  private requireUnchanged({ metadata }: ConfigMap): void {
    const key = formatRef(metadata);
    const stored = this.configMaps.items.get(key);
    if (!stored) throw unavailable("not-found", `${key} does not exist.`);
    if (stored.metadata.resourceVersion !== metadata.resourceVersion)
      throw unavailable("conflict", `${key} has changed since it was read.`);
  }
}

import type { ConfigMap } from "../record/configmap.js";
import type { HeardReport, Report } from "../record/report.js";
import type { DrainMark } from "../fleet/drain-mark.js";
import type { FleetNode, Heartbeat } from "../fleet/node.js";
import type { Ref } from "../record/record.js";
import type { Pod } from "../fleet/pod.js";
import type { TestPod, TestPodView } from "../fleet/test-pod.js";
import type { IdlePace } from "./renewal.js";

/** Receives a watched collection: `replace` with all of it, at first and after any gap, then each change. */
export interface Sink<T> {
  replace(items: T[]): void;
  put(item: T): void;
  remove(item: T): void;
  /** The watch is failing and will try again. What it last gave may be out of date until the next `replace`. */
  trouble(error: unknown): void;
}

export interface NodeSystem {
  readonly kubeletVersion: string;
  readonly osImage: string;
}

/** The Node objects of a cluster. Every watch resolves only when its signal aborts. */
export interface NodeSource {
  /** Names and labels, which is all that counting needs. */
  list(signal?: AbortSignal): Promise<FleetNode[]>;
  /** What each Node says that it runs, by name. */
  systems?(): Promise<Map<string, NodeSystem>>;
  get(name: string): Promise<FleetNode | undefined>;
  /** With health. Given a name, that Node alone. */
  watch(sink: Sink<FleetNode>, signal: AbortSignal, name?: string, idle?: IdlePace): Promise<void>;
  watchHeartbeats(sink: Sink<Heartbeat>, signal: AbortSignal): Promise<void>;
  /** Points a Node at a record, or with undefined takes the annotation away. */
  assign(name: string, follows: string | undefined): Promise<void>;
}

/** Test pods have a namespace of their own, so that the right to create them is no way into any other. */
export const TEST_NAMESPACE = "hashroll-test";

/** The pods of a cluster. No call returns them all. */
export interface PodSource {
  /** Those on one node that have not ended. */
  listOn(node: string, signal?: AbortSignal): Promise<Pod[]>;
  /** Those that have failed, on any node. It resolves only when its signal aborts. */
  watchFailed(sink: Sink<Pod>, signal: AbortSignal): Promise<void>;
}

/** How a driver starts a pod on a node, to see whether it can. Each call throws "no-test-pod" if a right is missing. */
export interface TestPodSource {
  /** The image of hashroll's agent if that is a pod on this node, and those that its Node lists. */
  imagesOn(
    node: string,
    signal: AbortSignal,
  ): Promise<{ readonly agent?: string | undefined; readonly held: readonly string[] }>;
  /** Resolves with why the cluster does not admit the pod, if it does not. */
  start(record: Ref, pod: TestPod, signal: AbortSignal): Promise<string | undefined>;
  /** Undefined if the pod is gone. */
  look(pod: TestPod, signal: AbortSignal): Promise<TestPodView | undefined>;
  /** The test pod of this name. With no name, all that drivers of this record have made. */
  remove(record: Ref, name?: string): Promise<void>;
}

export interface PodToEvict extends Pod {
  readonly uid: string;
  /** Why its owner would not want it evicted, as words to follow its name. */
  readonly protection?: string | undefined;
}

/** How a driver empties a Node. No agent has the right to any of this. */
export interface DrainSource {
  /**
   * Sets or removes a Node's mark, and with it sets or lifts the cordon if the mark owns that. It fails with
   * "conflict" unless the Node is still at the version that was watched.
   */
  mark(node: FleetNode, mark: DrainMark | undefined, signal: AbortSignal): Promise<void>;
  /** Those that have not ended. */
  podsOn(node: string, signal: AbortSignal): Promise<PodToEvict[]>;
  /** Resolves with why the pod may not go now, as when a PodDisruptionBudget forbids it. */
  evict(pod: PodToEvict, signal: AbortSignal): Promise<string | undefined>;
  /** As `evict`, but the pod stays. Undefined for a store that cannot tell without evicting. */
  tryEvict?(pod: PodToEvict, signal: AbortSignal): Promise<string | undefined>;
}

/**
 * Where records and reports live. Writes throw a HashrollError with the code "already-exists", "conflict" or
 * "not-found" when their condition fails, and "unknown-outcome" when they may or may not have happened.
 */
export interface Store {
  /** For people: "context prod" or "directory ./fleet". */
  readonly location: string;
  /** Undefined for a store with no Nodes, where the fleet is whoever has reported. */
  readonly nodes: NodeSource | undefined;
  /** Undefined for a store with no pods, which has no workload gate. */
  readonly pods?: PodSource | undefined;
  readonly testPods?: TestPodSource | undefined;
  /** Undefined for a store that cannot drain a node. */
  readonly drains?: DrainSource | undefined;
  /** The store's own time, against which reports age and stages bake. */
  now(): number;

  get(ref: Ref): Promise<ConfigMap | undefined>;
  /**
   * In one namespace or all; with `label` ("key" or "key=value"), only those that have it.
   * `onBroken` hears of each file that is meant as a record and is no ConfigMap.
   */
  list(
    namespace: string | undefined,
    label?: string,
    onBroken?: (ref: Ref, problem: string) => void,
  ): Promise<ConfigMap[]>;
  create(configMap: ConfigMap): Promise<ConfigMap>;
  /** Conditional on `metadata.resourceVersion`, as is `remove`. */
  update(configMap: ConfigMap): Promise<ConfigMap>;
  remove(configMap: ConfigMap): Promise<void>;
  watch(ref: Ref, sink: Sink<ConfigMap>, signal: AbortSignal, idle?: IdlePace): Promise<void>;
  watchAll(namespace: string | undefined, label: string, sink: Sink<ConfigMap>, signal: AbortSignal): Promise<void>;

  report(ref: Ref, node: string): Promise<HeardReport | undefined>;
  reports(ref: Ref, signal?: AbortSignal): Promise<HeardReport[]>;
  watchReports(ref: Ref, sink: Sink<HeardReport>, signal: AbortSignal): Promise<void>;
  putReport(ref: Ref, report: Report, signal?: AbortSignal): Promise<void>;

  /** Releases connections. */
  close(): void;
}

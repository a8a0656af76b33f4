import type { Pod } from "../fleet/pod.js";
import type { Ref } from "../record/record.js";
import type { Sink } from "./store.js";

/** Test pods have a namespace of their own, so that the right to create them is no way into any other. */
export const TEST_NAMESPACE = "hashroll-test";

/** The pods of a cluster. No call returns them all. */
export interface PodSource {
  /** Those on one node that have not ended. */
  listOn(node: string, signal?: AbortSignal): Promise<Pod[]>;
  /** Those that have failed, on any node. It resolves only when its signal aborts. */
  watchFailed(sink: Sink<Pod>, signal: AbortSignal): Promise<void>;
  /** The test pods that drivers of this record have made. */
  listTests(record: Ref, signal?: AbortSignal): Promise<Pod[]>;
  /** Does nothing if a pod of that name exists. */
  createTest(record: Ref, test: { name: string; node: string; image: string }, signal?: AbortSignal): Promise<void>;
  removeTest(name: string): Promise<void>;
}

// What a driver knows of pods: every pod that a kubelet failed, and all the pods of a few nodes.
import { hasCode } from "../../base/errors.js";
import { forEachLimited } from "../../base/parallel.js";
import { isLost, type Pod } from "../../fleet/pod.js";
import type { PodList } from "../../gates/workload/evidence.js";
import type { PodSource, Sink } from "../../store/store.js";

const PARALLEL_LISTS = 4;
/** Above the 12,500 ended pods that Kubernetes keeps by default. */
const MAX_LOST_REMEMBERED = 20_000;

/** A DaemonSet or a StatefulSet deletes its failed pods within seconds, so these are remembered once they are gone. */
export class LostPods implements Sink<Pod> {
  /** Why the watch is not current. Undefined while it is, and before its first answer. */
  error: unknown;
  synced = false;
  private readonly pods = new Map<string, Pod>();

  constructor(private readonly onChange: () => void) {}

  get all(): Pod[] {
    return [...this.pods.values()];
  }

  get isForbidden(): boolean {
    return hasCode(this.error, "forbidden");
  }

  replace(pods: Pod[]): void {
    for (const pod of pods) this.put(pod);
    [this.synced, this.error] = [true, undefined];
    this.onChange();
  }

  put(pod: Pod): void {
    if (!isLost(pod)) return;
    this.pods.set(`${pod.node} ${pod.id}`, pod);
    const [oldest = ""] = this.pods.keys();
    if (this.pods.size > MAX_LOST_REMEMBERED) this.pods.delete(oldest);
    this.onChange();
  }

  remove(pod: Pod): void {
    this.put(pod);
  }

  trouble(error: unknown): void {
    [this.synced, this.error] = [false, error];
    this.onChange();
  }
}

/** Lists the pods of each node, a few nodes at a time. It gives all or throws: half a sample would be a biased one. */
export async function listPodsOn(
  source: PodSource,
  nodes: readonly string[],
  atMs: number,
  signal: AbortSignal | undefined,
): Promise<Map<string, PodList>> {
  const lists = new Map<string, PodList>();
  await forEachLimited(nodes, PARALLEL_LISTS, async (node) => {
    lists.set(node, { atMs, pods: await source.listOn(node, signal) });
  });
  return lists;
}

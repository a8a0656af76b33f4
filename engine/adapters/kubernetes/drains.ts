import { HashrollError, hasCode } from "../../base/errors.js";
import { DRAIN_KEY, KEEP_KEYS, type DrainMark } from "../../fleet/drain-mark.js";
import type { FleetNode } from "../../fleet/node.js";
import type { DrainSource, PodToEvict } from "../../store/store.js";
import type { KubeClient } from "./client.js";
import { ONE_METADATA, nodePath } from "./nodes.js";
import { podFromObject, type PodObject } from "./pod-object.js";
import { livePodsOn } from "./pods.js";

const TIMEOUT_MS = 15_000;

const SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt";

/** What `kubectl drain`, Karpenter or cluster-autoscaler would leave the pod alone for. */
function protectionOf({ metadata, spec }: PodObject): string | undefined {
  const annotations = metadata?.annotations ?? {};
  if ((annotations[DO_NOT_DISRUPT] ?? "false") !== "false") return `has the annotation ${DO_NOT_DISRUPT}`;
  if (annotations[SAFE_TO_EVICT] === "false") return `has the annotation ${SAFE_TO_EVICT}: "false"`;
  if (annotations[SAFE_TO_EVICT] === "true") return undefined;
  const disposable = (annotations[`${SAFE_TO_EVICT}-local-volumes`] ?? "").split(",");
  const volume = spec?.volumes?.find(({ name, emptyDir }) => emptyDir && !disposable.includes(name));
  return volume && `would lose the data in its emptyDir volume ${volume.name}`;
}

function toEvict(object: PodObject): PodToEvict {
  return { ...podFromObject(object), uid: object.metadata?.uid ?? "", protection: protectionOf(object) };
}

/** The mark, and the autoscalers' annotations that come and go with it. One that someone else set is left alone. */
function annotationsFor(node: FleetNode, mark: DrainMark | undefined): Record<string, string | null> {
  const ours = KEEP_KEYS.filter((key) => node.drain?.keepKeys?.includes(key) === true || !node.keepKeys?.includes(key));
  const keeps = mark !== undefined && mark.step !== "queued";
  return {
    ...Object.fromEntries(ours.map((key) => [key, keeps ? "true" : null])),
    [DRAIN_KEY]: mark ? JSON.stringify({ ...mark, keepKeys: keeps ? ours : undefined }) : null,
  };
}

async function evict(client: KubeClient, pod: PodToEvict, signal: AbortSignal, dryRun?: "All") {
  const [namespace = "", name = ""] = pod.name.split("/");
  const path = `/api/v1/namespaces/${namespace}/pods/${name}/eviction`;
  // A StatefulSet's next pod has the same name, on another node.
  const deleteOptions = { preconditions: { uid: pod.uid }, dryRun: dryRun && [dryRun] };
  const body = { apiVersion: "policy/v1", kind: "Eviction", metadata: { namespace, name }, deleteOptions };
  try {
    await client.request({ method: "POST", path, query: { dryRun }, body, signal, timeoutMs: TIMEOUT_MS });
    return undefined;
  } catch (error) {
    if (!(error instanceof HashrollError)) throw error;
    return hasCode(error, "not-found", "conflict") ? undefined : error.message;
  }
}

export function drainSource(client: KubeClient): DrainSource {
  return {
    async mark(node, mark, signal) {
      const { name, version, drain: last } = node;
      // One write has both the mark and the cordon, so no crash leaves a cordon that nothing accounts for.
      const liftsCordon = last?.cordoned === true && !mark?.cordoned;
      const spec = mark?.cordoned || liftsCordon ? { unschedulable: !liftsCordon } : undefined;
      const annotations = annotationsFor(node, mark);
      const body = { metadata: { resourceVersion: version, annotations }, spec };
      const call = { path: nodePath(name), query: { fieldManager: "hashroll" }, accept: ONE_METADATA };
      await client.request({ method: "PATCH", ...call, body, signal, timeoutMs: TIMEOUT_MS });
    },

    podsOn: (node, signal) => livePodsOn(client, node, toEvict, signal),

    evict: (pod, signal) => evict(client, pod, signal),
    tryEvict: (pod, signal) => evict(client, pod, signal, "All"),
  };
}

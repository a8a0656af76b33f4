import * as v from "valibot";
import { quote } from "../base/text.js";
import { badInput } from "../base/errors.js";
import { decodeDrainMark, DRAIN_KEY } from "./drain-mark.js";
import { GROUP_KEY, normalizeName, type FleetNode } from "./node.js";
import { parseQuantity } from "./quantity.js";

/** Set once the removal is decided. `DeletionCandidateOfClusterAutoscaler` is only a maybe, and is not among them. */
const REMOVAL_TAINTS = new Set([
  "ToBeDeletedByClusterAutoscaler",
  "karpenter.sh/disrupted",
  "karpenter.sh/disruption",
  "aws-node-termination-handler/spot-itn",
  "aws-node-termination-handler/asg-lifecycle-termination",
  "cloud.google.com/impending-node-termination",
]);

// Not `v.record`, which copies the labels and drops any that is called "constructor".
const Labels = v.custom<Record<string, string>>(
  (labels) =>
    typeof labels === "object" &&
    !Array.isArray(labels) &&
    Object.values(labels ?? {}).every((value) => typeof value === "string"),
);

const NodeObject = v.object({
  kind: v.nullish(v.string()),
  metadata: v.object({
    name: v.string(),
    uid: v.nullish(v.string()),
    creationTimestamp: v.optional(v.unknown()),
    deletionTimestamp: v.nullish(v.string()),
    labels: v.nullish(Labels),
    annotations: v.nullish(v.object({ [GROUP_KEY]: v.optional(v.string()), [DRAIN_KEY]: v.optional(v.string()) })),
  }),
  spec: v.nullish(v.object({ taints: v.nullish(v.array(v.object({ key: v.nullish(v.string()) }))) })),
  status: v.nullish(
    v.object({
      capacity: v.nullish(v.object({ cpu: v.optional(v.unknown()), memory: v.optional(v.unknown()) })),
      conditions: v.nullish(
        v.array(v.object({ type: v.string(), status: v.unknown(), lastTransitionTime: v.optional(v.unknown()) })),
      ),
    }),
  ),
});

const msOf = (time: unknown) => (typeof time === "string" ? Date.parse(time) || undefined : undefined);

/** The little that matters of a v1 Node, or of its PartialObjectMetadata, which says nothing of Ready or of taints. */
export function nodeFromObject(object: unknown, where = "An object"): FleetNode {
  const parsed = v.safeParse(NodeObject, object, { abortEarly: true });
  if (!parsed.success) {
    const key = v.getDotPath(parsed.issues[0]) ?? "metadata";
    throw badInput("bad-fleet", `${where} is not a Node: ${key} is missing or of the wrong type.`);
  }
  const { kind, metadata, spec, status } = parsed.output;
  if (kind && kind !== "Node" && kind !== "PartialObjectMetadata") {
    throw badInput("bad-fleet", `${where} is a ${quote(kind)}, not a Node.`, { next: "Use `kubectl get nodes`." });
  }
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  const [cpus, memory] = [parseQuantity(status?.capacity?.cpu), parseQuantity(status?.capacity?.memory)];
  return {
    name: normalizeName(metadata.name),
    labels: metadata.labels ?? {},
    follows: metadata.annotations?.[GROUP_KEY],
    drain: decodeDrainMark(metadata.annotations?.[DRAIN_KEY]),
    uid: metadata.uid ?? undefined,
    createdMs: msOf(metadata.creationTimestamp),
    ready: ready && (ready.status === "True" || ready.status === true),
    readySinceMs: msOf(ready?.lastTransitionTime),
    size: cpus && memory ? { cpus: Math.ceil(cpus), memoryMi: Math.floor(memory / 2 ** 20) } : undefined,
    leaving:
      Boolean(metadata.deletionTimestamp) || (spec?.taints ?? []).some(({ key }) => REMOVAL_TAINTS.has(key ?? "")),
  };
}

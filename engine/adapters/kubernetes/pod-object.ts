// Trims the API server's Pods, and the status of its Nodes, to what the workload gate judges.
import type { V1Container, V1Node, V1ObjectMeta, V1PodSpec, V1PodStatus } from "@kubernetes/client-node";
import type { NodeStatus, Pod, PodState, Resources } from "../../fleet/pod.js";
import { parseQuantity } from "../../fleet/quantity.js";

/** The client declares classes, and these are plain JSON. */
type Plain<T> = { readonly [Key in keyof T]: T[Key] };

export interface PodObject {
  readonly metadata?: Plain<V1ObjectMeta>;
  readonly spec?: Plain<V1PodSpec>;
  readonly status?: Plain<V1PodStatus>;
}

/** Its value says which record's driver made the pod. */
export const TEST_POD_LABEL = "hashroll.io/test-pod";

/** Failures that carry a reason and are still no decision of the kubelet's about its own room. */
const OWN_FAILURES = new Set(["DeadlineExceeded", "Terminated", "Shutdown", "NodeShutdown", "NodeLost"]);
/** How a kubelet words the eviction of a pod that went over a storage limit in its own spec. */
const OVER_OWN_LIMIT = /exceeds the (total )?limit|exceeded its local ephemeral storage limit/;

/** The client's types say Date, and JSON has text. */
const timeOf = (time: Date | string | undefined) => new Date(time ?? 0).getTime() || 0;

function failureOf({ reason, message = "" }: Plain<V1PodStatus>): PodState {
  if (reason === undefined || OWN_FAILURES.has(reason) || OVER_OWN_LIMIT.test(message)) return "failed";
  return reason === "Evicted" || reason === "Preempting" ? "evicted" : "rejected";
}

function stateOf({ metadata, status = {} }: PodObject): PodState {
  if (status.phase === "Failed") return failureOf(status);
  if (status.phase === "Succeeded") return "succeeded";
  if (metadata?.deletionTimestamp) return "terminating";
  if (status.phase !== "Running") return "starting";
  // ContainersReady is the kubelet's own word. Ready also depends on load balancers and other controllers.
  const conditions = new Map(status.conditions?.map(({ type, status: value }) => [type, value]));
  return (conditions.get("ContainersReady") ?? conditions.get("Ready")) === "True" ? "ready" : "unready";
}

function ownerOf({ metadata = {} }: PodObject): Pick<Pod, "kind" | "workload"> {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const namespace = metadata.namespace ?? "";
  if (metadata.labels?.[TEST_POD_LABEL] !== undefined) return { kind: "test", workload: TEST_POD_LABEL };
  if (!owner) return { kind: "bare", workload: `${namespace}/Pod/${metadata.name ?? ""}` };
  // A CronJob's Jobs differ only in the number that ends their names.
  if (owner.kind === "Job") return { kind: "job", workload: `${namespace}/Job/${owner.name.replace(/-\d+$/, "")}` };
  // A static pod belongs to its Node, whose name ends its own.
  if (owner.kind === "Node")
    return { kind: "daemon", workload: `${namespace}/Node/${(metadata.name ?? "").slice(0, -owner.name.length)}` };
  // Like an agent, the controller stays through a drain. Evicted, it might have no node from which to uncordon this one.
  const isController = metadata.labels?.["app.kubernetes.io/component"] === "hashroll-controller";
  const template = metadata.labels?.["controller-revision-hash"] ?? "";
  return {
    kind: owner.kind === "DaemonSet" || isController ? "daemon" : "service",
    workload: `${namespace}/${owner.kind}/${owner.name}/${template}`,
  };
}

function amountsOf(quantities: Readonly<Record<string, string>> | undefined): Resources {
  const amounts = Object.entries(quantities ?? {}).map(
    ([name, quantity]) => [name, parseQuantity(quantity) ?? 0] as const,
  );
  return Object.fromEntries(amounts);
}

function combine(how: (a: number, b: number) => number, all: readonly Resources[]): Resources {
  const combined = new Map<string, number>();
  for (const [resource, amount] of all.flatMap((each) => Object.entries(each)))
    combined.set(resource, how(combined.get(resource) ?? 0, amount));
  return Object.fromEntries(combined);
}

const sumOf = (all: readonly Resources[]) => combine((a, b) => a + b, all);
const greatestOf = (all: readonly Resources[]) => combine(Math.max, all);

/**
 * The most that a pod needs at any time of its life, and its overhead. A sidecar of 1 core, then an init container of
 * 3, then a container of 2 need 1, 4 and 3 cores in turn, so the pod counts as 4.
 */
function requestsOf({ spec, status }: PodObject): Resources {
  const statuses = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  // While a resize is pending, a kubelet goes by what it has granted.
  const granted = new Map(statuses.map(({ name, allocatedResources }) => [name, allocatedResources]));
  const ofContainer = ({ name, resources }: V1Container) => amountsOf({ ...resources?.requests, ...granted.get(name) });

  const sidecars: Resources[] = [];
  const whileStarting: Resources[] = [];
  for (const container of spec?.initContainers ?? []) {
    if (container.restartPolicy === "Always") sidecars.push(ofContainer(container));
    else whileStarting.push(sumOf([...sidecars, ofContainer(container)]));
  }
  const whileRunning = sumOf([...sidecars, ...(spec?.containers ?? []).map(ofContainer)]);
  const needs = { ...greatestOf([...whileStarting, whileRunning]), ...amountsOf(spec?.resources?.requests) };
  return sumOf([needs, amountsOf(spec?.overhead), { pods: 1 }]);
}

export function podFromObject(object: PodObject): Pod {
  const { metadata = {}, status = {} } = object;
  const { kind, workload } = ownerOf(object);
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const waiting = containers.map((container) => container.state?.waiting?.reason).find(Boolean);
  const exit = containers.map((container) => container.state?.terminated).find((ended) => ended?.exitCode);
  const crashes = containers.flatMap(({ lastState }) => lastState?.terminated?.finishedAt ?? []).map(timeOf);
  const readyChangedMs = timeOf(status.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime);
  // A rejected pod may have no conditions left. Then the server's stamp on the last write stands in.
  const writtenMs = Math.max(0, ...(metadata.managedFields ?? []).map(({ time }) => timeOf(time)));
  return {
    id: (metadata.uid ?? "").slice(-8),
    name: `${metadata.namespace ?? ""}/${metadata.name ?? ""}`,
    node: object.spec?.nodeName ?? "",
    kind,
    workload,
    state: stateOf(object),
    reason: status.reason ?? waiting ?? exit?.reason,
    createdMs: timeOf(metadata.creationTimestamp),
    sinceMs: readyChangedMs || writtenMs,
    restarts: containers.reduce((sum, { restartCount }) => sum + restartCount, 0),
    crashedMs: crashes.length > 0 ? Math.max(...crashes) : undefined,
    requests: requestsOf(object),
  };
}

/** Most conditions name a problem, as DiskPressure does. Some name its absence, as KernelReady does. */
const GOOD_WHEN_TRUE = /(?<!Not)(Ready|Healthy|Available)$/;

export function statusFromNode({ status }: V1Node): NodeStatus {
  const problems = (status?.conditions ?? [])
    .filter(({ type, status: value }) => type !== "Ready" && value === (GOOD_WHEN_TRUE.test(type) ? "False" : "True"))
    .map(({ type, lastTransitionTime }) => [type, timeOf(lastTransitionTime)] as const);
  const [capacity, allocatable] = [amountsOf(status?.capacity), amountsOf(status?.allocatable)];
  return { capacity, allocatable, problems: Object.fromEntries(problems) };
}

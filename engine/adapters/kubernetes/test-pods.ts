// Test pods on a cluster: making one, and reading from its status how each check stands.
import type { CoreV1Event, V1ContainerStatus, V1Node } from "@kubernetes/client-node";
import * as v from "valibot";
import { HashrollError, hasCode, refused } from "../../base/errors.js";
import { readJson } from "../../base/json.js";
import { clip, oneLine } from "../../base/text.js";
import { registryOf, STARTING, type Sighting, type TestPod, type TestPodView } from "../../fleet/test-pod.js";
import { nameDigest } from "../../record/configmap.js";
import { formatRef, type Ref } from "../../record/record.js";
import { TEST_NAMESPACE, type TestPodSource } from "../../store/store.js";
import type { KubeClient } from "./client.js";
import { fieldIs, ifNotFound, named } from "./nodes.js";
import { TEST_POD_LABEL, type PodObject } from "./pod-object.js";
import { livePodsOn } from "./pods.js";

const NAMESPACE = `/api/v1/namespaces/${TEST_NAMESPACE}`;
const PODS = `${NAMESPACE}/pods`;
const timeoutMs = 15_000;
const MAIN = "test";
/** What `rollout self-test` leaves as its termination message. */
const SelfTestSchema = v.object({ network: v.string(), dns: v.string() });

const ownerLabel = (record: Ref) => nameDigest(formatRef(record));
const pullName = (index: number) => `pull-${index}`;
const say = (...words: (string | undefined)[]) => clip(oneLine(words.filter(Boolean).join(": ")).trim(), 400);

/** Admitted by the "restricted" Pod Security level, and by a node under any taint. */
function podObject(record: Ref, { name, node, image, program, pulls }: TestPod): object {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  const args = program === "self-test" ? ["self-test"] : undefined;
  // No such program exists, so the image is resolved and nothing in it runs.
  const resolving = { command: ["/hashroll-runs-nothing"], imagePullPolicy: "Always", securityContext };
  return {
    metadata: { name, labels: { [TEST_POD_LABEL]: ownerLabel(record) } },
    spec: {
      nodeName: node,
      restartPolicy: "Never",
      // It gives its place on the node back, even if its driver dies.
      activeDeadlineSeconds: 900,
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      tolerations: [{ operator: "Exists" }],
      securityContext: { runAsNonRoot: true, runAsUser: 65_532, seccompProfile: { type: "RuntimeDefault" } },
      containers: [
        { name: MAIN, image, args, imagePullPolicy: "IfNotPresent", securityContext },
        ...pulls.map((pull, index) => ({ name: pullName(index), image: pull, ...resolving })),
      ],
    },
  };
}

/** Whether RBAC forbade it, as opposed to a quota, a policy or a kubelet. Only then does the error name a way out. */
const lacksRight = (error: unknown) =>
  error instanceof HashrollError && error.code === "forbidden" && error.next !== undefined;

function explain(error: unknown): never {
  if (!(error instanceof HashrollError) || !(lacksRight(error) || error.code === "not-found")) throw error;
  throw refused("no-test-pod", `This driver cannot run a test pod. ${error.message.replace(/\.?$/, ".")}`, {
    next: "Have an administrator apply this release's `rollout install`, with the flags that it had before",
  });
}

/** Anyone can give a pod these labels. Only the agent's has the host's processes too. */
function agentImageOf({ metadata, spec }: PodObject): string | undefined {
  const isAgent = metadata?.labels?.["app.kubernetes.io/name"] === "hashroll" && spec?.hostPID;
  return isAgent ? spec.containers.find(({ name }) => name === "agent")?.image : undefined;
}

const isBeingMade = (status: V1ContainerStatus | undefined) =>
  !status?.state?.running &&
  !status?.state?.terminated &&
  (status?.state?.waiting?.reason ?? "ContainerCreating") === "ContainerCreating";

/** For a container that is no longer being made. */
function mainSightings({ program }: TestPod, { state }: V1ContainerStatus): Sighting[] {
  const starting = (problem: string, stands: Sighting["stands"]) => ({ check: STARTING, problem, stands });
  const [waiting, terminated] = [state?.waiting, state?.terminated];
  if (waiting) return [starting(say(waiting.reason, waiting.message), "if-it-lasts")];
  if (!terminated) {
    if (program === "self-test") return [starting("it is still running", "open")];
    // A container that is about to crash runs for a moment.
    return [starting("", program === "given" ? "if-it-lasts" : "final")];
  }
  const { exitCode, reason, message } = terminated;
  const answer = readJson(SelfTestSchema, message ?? "");
  if (program === "self-test" && answer.problem === undefined) {
    const { network, dns } = answer.value;
    const final = (check: string, problem: string) => ({ check, problem: say(problem), stands: "final" as const });
    return [starting("", "final"), final("the pod network", network), final("cluster DNS", dns)];
  }
  // An agent's image that has no self-test says so, with exit code 2. It has shown that a pod starts.
  const hasRun = exitCode === 0 || (program === "self-test" && exitCode === 2);
  return [starting(hasRun ? "" : say(`${reason ?? "Error"}, exit code ${exitCode}`, message), "final")];
}

function pullSighting(image: string, status: V1ContainerStatus | undefined): Sighting {
  const check = `pulling from ${registryOf(image)}`;
  if (isBeingMade(status)) return { check, problem: "it is still pulling", stands: "open" };
  const [reason = "", message] = [status?.state?.waiting?.reason, status?.state?.waiting?.message];
  const hasFailed = /Image|Registry|Signature/.test(reason);
  return hasFailed
    ? { check, problem: say(reason, message), stands: "if-it-lasts" }
    : { check, problem: "", stands: "final" };
}

export function testPodSource(client: KubeClient): TestPodSource {
  async function list<T>(path: string, query: Record<string, string>, signal?: AbortSignal): Promise<T[]> {
    return (await client.list<T>({ path, query, signal, timeoutMs }).catch(explain)).items;
  }

  /** A pod's status does not tell that its sandbox cannot be made. One failure may be chance, and two are not. */
  async function whyNotMade({ name }: TestPod, signal: AbortSignal): Promise<Sighting> {
    const fieldSelector = `${fieldIs("involvedObject.name", name)},type=Warning`;
    const events = await list<CoreV1Event>(`${NAMESPACE}/events`, { fieldSelector }, signal);
    const failures = events.filter(({ reason = "" }) => /^Failed(Create|Mount)|^NetworkNotReady/.test(reason));
    const count = failures.reduce((sum, event) => sum + (event.count ?? 1), 0);
    const problem = say(failures.at(-1)?.reason ?? "it has not started", failures.at(-1)?.message);
    return { check: STARTING, problem, stands: count >= 2 ? "if-it-lasts" : "open" };
  }

  /** The request goes through the kubelet, as `kubectl logs` does. */
  async function logSighting({ name }: TestPod, signal: AbortSignal): Promise<Sighting> {
    const check = "reading its log";
    try {
      await client.stream(
        { path: `${PODS}/${name}/log`, query: { container: MAIN, tailLines: 0 }, signal, timeoutMs },
        () => undefined,
      );
      return { check, problem: "", stands: "final" };
    } catch (error) {
      if (!(error instanceof HashrollError) || lacksRight(error)) explain(error);
      return { check, problem: say(error.message), stands: "if-it-lasts" };
    }
  }

  async function viewOf(pod: TestPod, { status = {} }: PodObject, signal: AbortSignal): Promise<TestPodView> {
    if (status.reason?.startsWith("OutOf")) return { noRoom: `the node has no room for a test pod (${status.reason})` };
    if (status.phase === "Failed" && status.reason)
      return { sightings: [{ check: STARTING, problem: say(status.reason, status.message), stands: "final" }] };
    const statusOf = (container: string) => status.containerStatuses?.find(({ name }) => name === container);
    const main = statusOf(MAIN);
    if (!main || isBeingMade(main)) return { sightings: [await whyNotMade(pod, signal)] };
    const sightings = mainSightings(pod, main);
    if (sightings[0]?.problem !== "") return { sightings };
    const pulls = pod.pulls.map((image, index) => pullSighting(image, statusOf(pullName(index))));
    return { sightings: [...sightings, await logSighting(pod, signal), ...pulls] };
  }

  return {
    async imagesOn(node, signal) {
      const agents = await livePodsOn(client, node, agentImageOf, signal).catch(explain);
      const [object] = await list<V1Node>("/api/v1/nodes", named(node), signal);
      return { agent: agents.find(Boolean), held: object?.status?.images?.flatMap(({ names = [] }) => names) ?? [] };
    },

    async start(record, pod, signal) {
      try {
        await client.request({ method: "POST", path: PODS, body: podObject(record, pod), signal, timeoutMs });
        return undefined;
      } catch (error) {
        const isRefusal = hasCode(error, "denied", "forbidden", "invalid") && !lacksRight(error);
        return isRefusal && error instanceof Error ? error.message : explain(error);
      }
    },

    async look(pod, signal) {
      const [object] = await list<PodObject>(PODS, named(pod.name), signal);
      return object && !object.metadata?.deletionTimestamp ? viewOf(pod, object, signal) : undefined;
    },

    async remove(record, name) {
      const labelSelector = `${TEST_POD_LABEL}=${ownerLabel(record)}`;
      const names = name
        ? [name]
        : (await list<PodObject>(PODS, { labelSelector })).map(({ metadata }) => metadata?.name ?? "");
      for (const each of names)
        await client.request({ method: "DELETE", path: `${PODS}/${each}`, timeoutMs }).catch(ifNotFound);
    },
  };
}

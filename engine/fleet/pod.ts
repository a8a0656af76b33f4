import { badInput, type ErrorDetails } from "../base/errors.js";
import { quote } from "../base/text.js";

/** Amounts by resource name, in cores, bytes or pieces. */
export type Resources = Readonly<Record<string, number>>;

/** An amount that is not known exactly. */
export interface Range {
  readonly least: number;
  readonly most: number;
}

/**
 * - `starting`: some container has never run.
 * - `rejected`, `evicted`: its kubelet failed it.
 * - `failed`: it ended badly for a reason of its own, or with its machine.
 */
export type PodState =
  "starting" | "ready" | "unready" | "terminating" | "succeeded" | "rejected" | "evicted" | "failed";

/** The little that matters of a pod. */
export interface Pod {
  /** The end of its UID: enough to tell the pods of one node apart. */
  readonly id: string;
  /** `namespace/name`. */
  readonly name: string;
  readonly node: string;
  /** A `daemon` is a DaemonSet's pod, a static pod or hashroll's controller. A `bare` pod has no controller to replace it. */
  readonly kind: "service" | "daemon" | "job" | "bare" | "test";
  /** Equal for pods that one controller made from one template. */
  readonly workload: string;
  readonly state: PodState;
  /** Kubernetes' word for the state, such as OutOfpods or CrashLoopBackOff. */
  readonly reason: string | undefined;
  readonly createdMs: number;
  /** When it entered its state, mostly by its node's clock. */
  readonly sinceMs: number;
  readonly restarts: number;
  /** When a container last ended and had to be restarted, by its node's clock. */
  readonly crashedMs: number | undefined;
  /** As a kubelet counts them when it admits the pod. */
  readonly requests: Resources;
}

/** Whether it is work that the scheduler put there, as opposed to what every node runs. */
export function isWork({ kind }: Pod): boolean {
  return kind !== "daemon" && kind !== "test";
}

/** Whether its kubelet failed it. */
export function isLost({ state, kind }: Pod): boolean {
  return (state === "rejected" || state === "evicted") && kind !== "test";
}

export function requireImage(image: string | undefined, details?: ErrorDetails): void {
  if (image === undefined || /^\w[\w.:/@[\]-]*$/.test(image)) return;
  throw badInput("bad-image", `${quote(image)} is not an image: write registry/name:tag.`, details);
}

/** What a Node's status says of its room for pods, and of its problems. */
export interface NodeStatus {
  readonly capacity?: Resources | undefined;
  readonly allocatable: Resources;
  /** The conditions other than Ready that are bad, each with the time since which, by the node's clock. */
  readonly problems: Readonly<Record<string, number>>;
}

import type { DrainMark } from "./drain-mark.js";
import type { NodeStatus } from "./pod.js";

/** A member of a fleet. A fleet file gives a name and perhaps labels; a cluster gives the rest. */
export interface FleetNode {
  /** Trimmed and lower-cased. */
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  /** The Node's `kubelet.kubernetes.io/config` annotation, as written. */
  readonly follows?: string | undefined;
  readonly uid?: string | undefined;
  readonly createdMs?: number | undefined;
  /** The Ready condition; undefined where the source does not say. */
  readonly ready?: boolean | undefined;
  /** When the Ready condition last changed. */
  readonly readySinceMs?: number | undefined;
  /** Being deleted, or marked for removal by an autoscaler. */
  readonly leaving?: boolean | undefined;
  /** From the Node's capacity, where the source has that. */
  readonly size?: { readonly cpus: number; readonly memoryMi: number } | undefined;
  /** A driver has taken it out of service for a change, or keeps it as a canary. */
  readonly drain?: DrainMark | undefined;
  /** Only a watch of the whole cluster gives these. */
  readonly status?: NodeStatus | undefined;
  readonly cordoned?: boolean | undefined;
  /** Those of the autoscalers' KEEP_KEYS that it has, whoever set them. */
  readonly keepKeys?: readonly string[] | undefined;
  readonly version?: string | undefined;
}

export { ZONE_LABEL } from "../base/labels.js";
export const GROUP_KEY = "kubelet.kubernetes.io/config";
export const CONTROL_PLANE_LABEL = "node-role.kubernetes.io/control-plane";

/** The name that is hashed: the kubelet registers a host name trimmed and in lower case. */
export function normalizeName(name: string): string {
  return name.trim().toLowerCase();
}

/** A node as a command is given it: by name, or as kubectl writes it, after `node/` or `nodes/`. */
export function nameFromArgument(text: string): string {
  return normalizeName(text).replace(/^nodes?\//, "");
}

export function isControlPlane(node: FleetNode): boolean {
  return CONTROL_PLANE_LABEL in node.labels || "node-role.kubernetes.io/master" in node.labels;
}

/** When a kubelet last renewed its own Lease, by the store's clock, and for how long that holds. */
export interface Heartbeat {
  readonly name: string;
  readonly heardMs: number;
  readonly validMs: number;
}

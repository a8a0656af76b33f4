import { GROUP_KEY, type FleetNode } from "./node.js";

/** The record that a Node follows when it names none. */
export const DEFAULT_RECORD = Object.freeze({ namespace: "kube-system", name: "kubelet-default" });

const DNS_LABEL = /^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?$/;

/** A DNS subdomain, as the API server requires of a ConfigMap's name. */
export function isRecordName(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => DNS_LABEL.test(part));
}

export function isNamespaceName(text: string): boolean {
  return text.length <= 63 && DNS_LABEL.test(text);
}

/** The record that a Node points to. A value that is no reference, even an empty one, never means the default group. */
export function groupOf(node: FleetNode): { namespace: string; name: string } | undefined {
  const reference = (node.follows ?? node.labels[GROUP_KEY])?.trim();
  if (reference === undefined) return DEFAULT_RECORD;
  const slash = reference.indexOf("/");
  const namespace = slash === -1 ? DEFAULT_RECORD.namespace : reference.slice(0, slash);
  const name = reference.slice(slash + 1);
  return isNamespaceName(namespace) && isRecordName(name) ? { namespace, name } : undefined;
}

import type { Meta, Ref } from "../record/record.js";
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

/** Reads `namespace/name`, or with a default namespace a bare name too. Undefined if the text is neither. */
export function parseRef(text: string, defaultNamespace = ""): Ref | undefined {
  const slash = text.indexOf("/");
  const namespace = slash === -1 ? defaultNamespace : text.slice(0, slash);
  const name = text.slice(slash + 1);
  return isNamespaceName(namespace) && isRecordName(name) ? { namespace, name } : undefined;
}

export function sameRef(a: Ref | undefined, b: Ref): boolean {
  return a?.namespace === b.namespace && a.name === b.name;
}

export function isGroup(ref: Ref, meta: Pick<Meta, "group">): boolean {
  return meta.group === true || sameRef(ref, DEFAULT_RECORD);
}

/** The record that a Node points to. A value that is no reference, even an empty one, never means the default group. */
export function groupOf(node: FleetNode): Ref | undefined {
  const reference = (node.follows ?? node.labels[GROUP_KEY])?.trim();
  return reference === undefined ? DEFAULT_RECORD : parseRef(reference, DEFAULT_RECORD.namespace);
}

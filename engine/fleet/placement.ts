import { Fleet } from "../bucket/index.js";
import type { Meta, Ref } from "../record/record.js";
import { DEFAULT_RECORD, groupOf } from "./group.js";
import type { FleetNode } from "./node.js";
import { parseSelector } from "./selector.js";

/** A fleet in the order that one salt admits it. */
export interface Lineup {
  readonly nodes: readonly FleetNode[];
  /** Each node's bucket, rising. */
  readonly buckets: Uint32Array;
}

export function lineupOf(nodes: readonly FleetNode[], salt: number): Lineup {
  const buckets = Fleet.from(nodes.map((node) => node.name)).buckets(salt);
  // Bucket and index share one number, so that the sort is a native numeric one.
  const keys = Float64Array.from(buckets, (bucket, index) => bucket * nodes.length + index).sort();
  return { nodes: Array.from(keys).flatMap((key) => nodes[key % nodes.length] ?? []), buckets: buckets.sort() };
}

export function sameRef(a: Ref | undefined, b: Ref): boolean {
  return a?.namespace === b.namespace && a.name === b.name;
}

export function isGroup(ref: Ref, meta: Pick<Meta, "group">): boolean {
  return meta.group === true || sameRef(ref, DEFAULT_RECORD);
}

/** The Nodes of a cluster that a record counts and waits for. */
export function membersOf(ref: Ref, meta: Pick<Meta, "group" | "selector">, nodes: readonly FleetNode[]): FleetNode[] {
  const matches = meta.selector ? parseSelector(meta.selector) : () => true;
  const group = isGroup(ref, meta);
  return nodes.filter((node) => matches(node.labels) && (!group || sameRef(groupOf(node), ref)));
}

// Who is on which side, and who comes next. Nothing outside this file gives a node its bucket or compares a bucket
// with a cutoff. The dashboard's page runs it too, so it must import nothing of Node.js.
import { bucket, Fleet } from "../bucket/index.js";
import type { Meta, RolloutRecord, SideName } from "../record/record.js";
import { FULL } from "../record/share.js";
import type { FleetNode } from "./node.js";

/** The part of a record that decides the order of its nodes. */
export type Ordering = Pick<Meta, "salt">;

export const orderingOf = ({ salt }: Ordering): Ordering => ({ salt });
export const bucketOf = (name: string, { salt }: Ordering) => bucket(name, salt);

export const selects = (cutoff: number, bucket: number) => bucket < cutoff;
/** The lowest cutoff that has this bucket on the new side. */
export const cutoffSelecting = (bucket: number) => bucket + 1;
/** The highest cutoff that has this bucket on the old side. */
export const cutoffReleasing = (bucket: number) => bucket;

/** With no candidate, every node is on the old side whatever `percent` says. */
export function sideAt(record: RolloutRecord, bucket: number): SideName {
  return record.meta.new && selects(record.cutoff, bucket) ? "new" : "old";
}

/** One node's side, for the price of one hash. */
export function sideOf(record: RolloutRecord, name: string): SideName {
  return sideAt(record, bucketOf(name, record.meta));
}

/** A fleet in the order that a candidate reaches it. */
export class Placement<Node extends { readonly name: string } = FleetNode> {
  readonly nodes: readonly Node[];
  /** Each node's bucket, rising. */
  readonly buckets: Uint32Array;

  constructor(nodes: readonly Node[], { salt }: Ordering) {
    const buckets = Fleet.from(nodes.map(({ name }) => name)).buckets(salt);
    // Bucket and index share one number, so that the sort is a native numeric one.
    const keys = Float64Array.from(buckets, (bucket, index) => bucket * nodes.length + index).sort();
    this.nodes = Array.from(keys).flatMap((key) => nodes[key % nodes.length] ?? []);
    this.buckets = buckets.sort();
  }

  /** How many nodes `cutoff` selects. They are the first so many. */
  countAt(cutoff: number): number {
    let [low, high] = [0, this.buckets.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (selects(cutoff, this.buckets[middle] ?? FULL)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** The nodes that change side between two cutoffs, in the order that they do. */
  between(from: number, to: number): Node[] {
    const nodes = this.nodes.slice(this.countAt(Math.min(from, to)), this.countAt(Math.max(from, to)));
    return to < from ? nodes.reverse() : nodes;
  }

  /** The lowest cutoff that selects at least `count` nodes; undefined if there are not so many. */
  cutoffReaching(count: number): number | undefined {
    if (count === 0) return 0;
    const last = this.buckets[count - 1];
    return last === undefined ? undefined : cutoffSelecting(last);
  }

  /** The lowest cutoff that selects a node which `cutoff` does not; undefined when none is left. */
  nextCutoff(cutoff: number): number | undefined {
    return this.cutoffReaching(this.countAt(cutoff) + 1);
  }

  /**
   * The cutoff for a stage of `count` nodes. Of buckets [7, 40, 40, 90], 1 node is 8 and 3 nodes is 41. Two nodes is
   * 40, which selects one, because nodes that share a bucket move together and a count is never exceeded.
   */
  cutoffWithin(count: number): number {
    const firstLeftOut = this.buckets[count];
    if (firstLeftOut === undefined) return count === 0 ? 0 : FULL;
    return Math.min(this.cutoffReaching(count) ?? FULL, cutoffReleasing(firstLeftOut));
  }
}

// Who is on which side, and who comes next. Nothing outside this file gives a node its bucket or compares a bucket
// with a cutoff.
import { bucket, Fleet } from "../bucket/index.js";
import type { Pins } from "../record/pins.js";
import type { RolloutRecord, SideName } from "../record/record.js";
import { FULL } from "../record/share.js";
import type { FleetNode } from "./node.js";

/** The part of a record that decides the order of its nodes. */
export interface Ordering {
  readonly salt: number;
  readonly pins?: Pins | null | undefined;
}

export const orderingOf = ({ salt, pins }: Ordering): Ordering => ({ salt, pins });

/**
 * How pins divide the buckets. Each pinned node is owed its share of the fleet, `width`, so that a percentage still
 * bounds how many nodes it selects. With 10 nodes, of which a and b go first and y and z last:
 *
 *     bucket   0   100,000   200,000 to 799,999                999,998   999,999
 *     node     a   b         the others, in their hashes' order   y         z
 */
export function bucketRanges({ first, last, fleetSize = FULL }: Pins) {
  const width = Math.ceil(FULL / Math.max(fleetSize, first.length + last.length));
  // Even where every node is pinned, one bucket is kept for nodes that join.
  const othersFrom = Math.min(first.length * width, FULL - last.length - 1);
  const othersTo = Math.max(FULL - last.length * width, othersFrom + 1);
  return { width, othersFrom, othersTo };
}

/** Gives a node's bucket under these pins, from its name and the bucket that it hashes to. */
function pinnedBuckets(pins: Pins): (name: string, hashed: number) => number {
  const { width, othersFrom, othersTo } = bucketRanges(pins);
  const pinned = new Map([
    ...pins.last.map((name, index) => [name, FULL - pins.last.length + index] as const),
    ...pins.first.map((name, index) => [name, index * width] as const),
  ]);
  return (name, hashed) => pinned.get(name) ?? othersFrom + Math.floor((hashed * (othersTo - othersFrom)) / FULL);
}

export function bucketOf(name: string, { salt, pins }: Ordering): number {
  const hashed = bucket(name, salt);
  return pins ? pinnedBuckets(pins)(name, hashed) : hashed;
}

const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/**
 * A node's place in the order, from 0 up to 1, for spreading nodes over a span of time. Those that are pinned last,
 * often the control plane, have adjacent buckets. They are put far apart instead: three get 0.62, 0.24 and 0.85.
 */
export function placeInOrder(name: string, ordering: Ordering): number {
  const index = ordering.pins?.last.indexOf(name) ?? -1;
  return index < 0 ? bucketOf(name, ordering) / FULL : ((index + 1) * GOLDEN_RATIO) % 1;
}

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
  /** The cutoff that selects every node but those which are pinned last. */
  readonly cutoffBeforeLast: number;
  /** The cutoff that selects no node but those which are pinned first. */
  private readonly cutoffAfterFirst: number;

  constructor(nodes: readonly Node[], { salt, pins }: Ordering) {
    const names = nodes.map(({ name }) => name);
    const buckets = Fleet.from(names).buckets(salt);
    if (pins) {
      const bucketFor = pinnedBuckets(pins);
      names.forEach((name, index) => (buckets[index] = bucketFor(name, buckets[index] ?? 0)));
    }
    this.cutoffBeforeLast = pins ? bucketRanges(pins).othersTo : FULL;
    this.cutoffAfterFirst = pins ? bucketRanges(pins).othersFrom : 0;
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
    const allArePinned = this.nodes.length > 0 && this.countAt(this.cutoffAfterFirst) === this.nodes.length;
    if (firstLeftOut === undefined && allArePinned && count === this.nodes.length) return this.cutoffAfterFirst;
    if (firstLeftOut === undefined) return count === 0 ? 0 : FULL;
    return Math.min(this.cutoffReaching(count) ?? FULL, cutoffReleasing(firstLeftOut));
  }
}

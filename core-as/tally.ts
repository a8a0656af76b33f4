// The points of one group of nodes under one salt, and questions about them. Every pass is charged to `work`.
import { BUCKETS, limitOf, mix, shiftsOf, splatP2, splatP3, splatP4 } from "./point";

/** What a call costs beyond its loop, in the unit of `work`. */
const CALL_WORK: u32 = 16;

/** Work done so far. Computing one node's point is one unit. */
export let work: u64 = 0;

let points: usize = 0;
let size: u32 = 0;

/** Gives the area for points: 4 bytes for each node of the largest group, and 64 more. */
export function usePoints(area: usize): void {
  points = area;
  work = 0;
}

/** `keys` is the group's heads, followed by its tails. */
export function computePoints(keys: usize, count: u32, salt: u32): void {
  const salts = i32x4.splat(salt),
    shifts = shiftsOf(salts),
    sign = i32x4.shl(i32x4.eq(salts, salts), 31);
  const p2 = splatP2(),
    p3 = splatP3(),
    p4 = splatP4();
  const bytes: usize = count << 2,
    out = points,
    tails = keys + bytes;
  let at: usize = 0;
  do {
    const h = inline.always(mix(v128.load(keys + at), v128.load(tails + at), salts, shifts, p2, p3, p4));
    v128.store(out + at, v128.xor(v128.xor(h, sign), i32x4.shr_u(h, 16)));
  } while ((at += 16) < bytes);
  // Spare lanes hold the highest point, which is below no cutoff.
  for (at = 0; at < 64; at += 16) v128.store(out + bytes + at, v128.not(sign));
  size = count;
  work += count + CALL_WORK;
}

export function countBelow(cutoff: u32): u32 {
  if (cutoff >= BUCKETS) return size;
  const bound = i32x4.splat(limitOf(cutoff) ^ 0x80000000);
  let sums = i32x4.splat(0);
  let at = points;
  const end = at + (size << 2);
  do {
    const low = i32x4.add(i32x4.lt_s(v128.load(at), bound), i32x4.lt_s(v128.load(at, 16), bound));
    const high = i32x4.add(i32x4.lt_s(v128.load(at, 32), bound), i32x4.lt_s(v128.load(at, 48), bound));
    sums = i32x4.sub(sums, i32x4.add(low, high));
  } while ((at += 64) < end);
  work += (size >> 2) + CALL_WORK;
  sums = i32x4.add(sums, i32x4.shuffle(sums, sums, 2, 3, 0, 1));
  return i32x4.extract_lane(sums, 0) + i32x4.extract_lane(sums, 1);
}

/** A cutoff that takes the `wanted` lowest buckets, with any node that shares the last of them. */
export function cutoffTaking(wanted: u32): u32 {
  if (wanted >= size) return BUCKETS;
  let low: u32 = 0,
    high = BUCKETS;
  let belowLow: u32 = 0,
    belowHigh = size;
  for (let step = 0; high - low > 1; step++) {
    // Buckets are uniform, so interpolation takes a few steps. Halving bounds the rest.
    const span =
      step < 8 ? <u32>((<u64>(high - low) * (wanted - belowLow)) / (belowHigh - belowLow)) : (high - low) >> 1;
    const guess = low + max<u32>(span, 1);
    const below = countBelow(guess);
    if (below == wanted) return guess;
    if (below < wanted) {
      low = guess;
      belowLow = below;
    } else {
      high = guess;
      belowHigh = below;
    }
  }
  return high;
}

// From the keys in KEYS to buckets, sides and counts. Each kernel runs on to the end of its last group of lanes.
// Loops test at the bottom: otherwise V8 moves the set-up of their vectors inside them.
import { KEYS, OUT } from "./layout";
import { boundOf, finish, flipOf, isBelow, mix, shiftsOf, splatBuckets, splatP2, splatP3, splatP4 } from "./point";

export function buckets(size: u32, salt: u32): void {
  const salts = i32x4.splat(salt),
    shifts = shiftsOf(salts);
  const p2 = splatP2(),
    p3 = splatP3(),
    p4 = splatP4(),
    scale = splatBuckets();
  let at: usize = 0;
  do {
    const mixed = inline.always(mix(v128.load(at, KEYS), v128.load(at, KEYS + 16), salts, shifts, p2, p3, p4));
    v128.store(at >> 1, inline.always(finish(mixed, scale)), OUT);
  } while ((at += 32) < size << 3);
}

/** Writes 1 for each key whose bucket is below the cutoff, else 0. The cutoff must be below 100%. */
export function select(size: u32, salt: u32, cutoff: u32): void {
  const salts = i32x4.splat(salt),
    shifts = shiftsOf(salts),
    flip = flipOf(cutoff),
    bound = boundOf(cutoff);
  const p2 = splatP2(),
    p3 = splatP3(),
    p4 = splatP4();
  let at: usize = 0;
  do {
    const a = inline.always(mix(v128.load(at, KEYS), v128.load(at, KEYS + 16), salts, shifts, p2, p3, p4));
    const b = inline.always(mix(v128.load(at, KEYS + 32), v128.load(at, KEYS + 48), salts, shifts, p2, p3, p4));
    const c = inline.always(mix(v128.load(at, KEYS + 64), v128.load(at, KEYS + 80), salts, shifts, p2, p3, p4));
    const d = inline.always(mix(v128.load(at, KEYS + 96), v128.load(at, KEYS + 112), salts, shifts, p2, p3, p4));
    const low = i16x8.narrow_i32x4_s(isBelow(a, flip, bound), isBelow(b, flip, bound));
    const high = i16x8.narrow_i32x4_s(isBelow(c, flip, bound), isBelow(d, flip, bound));
    v128.store(at >> 3, i8x16.abs(i8x16.narrow_i16x8_s(low, high)), OUT);
  } while ((at += 128) < size << 3);
}

/** How many keys have a bucket below the cutoff. The cutoff must be below 100%. */
export function count(size: u32, salt: u32, cutoff: u32): u32 {
  select(size, salt, cutoff);
  v128.store(size, i32x4.splat(0), OUT);
  // A batch has fewer than 256 vectors, so no lane overflows.
  let sums = i32x4.splat(0);
  for (let at: usize = 0; at < size; at += 16) sums = i8x16.add(sums, v128.load(at, OUT));
  sums = i32x4.extadd_pairwise_i16x8_u(i16x8.extadd_pairwise_i8x16_u(sums));
  sums = i32x4.add(sums, i32x4.shuffle(sums, sums, 2, 3, 0, 1));
  return i32x4.extract_lane(sums, 0) + i32x4.extract_lane(sums, 1);
}

// From the keys in KEYS to buckets, sides and counts. Each kernel runs on to the end of its last group of lanes.
import { KEYS, OUT } from "./layout";
import { boundOf, finish, flipOf, isBelow, mix, shiftsOf, splatBuckets, splatP2, splatP3, splatP4 } from "./point";

function mixAt(at: usize, salts: v128, shifts: v128, p2: v128, p3: v128, p4: v128): v128 {
  return inline.always(mix(v128.load(at, KEYS), v128.load(at, KEYS + 16), salts, shifts, p2, p3, p4));
}

export function buckets(size: u32, salt: u32): void {
  const salts = i32x4.splat(salt),
    shifts = shiftsOf(salts);
  const p2 = splatP2(),
    p3 = splatP3(),
    p4 = splatP4(),
    scale = splatBuckets();
  for (let at: usize = 0; at < size << 3; at += 32) {
    v128.store(at >> 1, inline.always(finish(inline.always(mixAt(at, salts, shifts, p2, p3, p4)), scale)), OUT);
  }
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
  for (let at: usize = 0; at < size << 3; at += 128) {
    const a = isBelow(inline.always(mixAt(at, salts, shifts, p2, p3, p4)), flip, bound);
    const b = isBelow(inline.always(mixAt(at + 32, salts, shifts, p2, p3, p4)), flip, bound);
    const c = isBelow(inline.always(mixAt(at + 64, salts, shifts, p2, p3, p4)), flip, bound);
    const d = isBelow(inline.always(mixAt(at + 96, salts, shifts, p2, p3, p4)), flip, bound);
    v128.store(at >> 3, i8x16.abs(i8x16.narrow_i16x8_s(i16x8.narrow_i32x4_s(a, b), i16x8.narrow_i32x4_s(c, d))), OUT);
  }
}

/** How many keys have a bucket below the cutoff. The cutoff must be below 100%. */
export function count(size: u32, salt: u32, cutoff: u32): u32 {
  const salts = i32x4.splat(salt),
    shifts = shiftsOf(salts),
    flip = flipOf(cutoff),
    bound = boundOf(cutoff);
  const p2 = splatP2(),
    p3 = splatP3(),
    p4 = splatP4();
  const whole: usize = (size & ~3) << 3;
  let sums = i32x4.splat(0);
  for (let at: usize = 0; at < whole; at += 32) {
    sums = i32x4.sub(sums, isBelow(inline.always(mixAt(at, salts, shifts, p2, p3, p4)), flip, bound));
  }
  const last = i32x4.bitmask(isBelow(mixAt(whole, salts, shifts, p2, p3, p4), flip, bound));
  sums = i32x4.add(sums, i32x4.shuffle(sums, sums, 2, 3, 0, 1));
  return i32x4.extract_lane(sums, 0) + i32x4.extract_lane(sums, 1) + popcnt(last & ((1 << (size & 3)) - 1));
}

// XXH32 of an 8-byte key, split into the part that needs no salt (done once a node) and the rest (four nodes at a time).
//
//   h = salt + P5 + 8 + low * P3
//   h = rotl(h, 17) * P4 + high * P3
//   h = rotl(h, 17) * P4, then the avalanche
//
// rotl(h, 17) * P4 equals h * (P4 << 17) + (h >>> 15) * P4, and the first term is linear in the salt. So a key is kept
// as two words, `head` and `tail`, and the second line becomes ((head + salt) >>> 15) * P4 + tail + salt * (P4 << 17).

const P2: u32 = 0x85ebca77;
const P3: u32 = 0xc2b2ae3d;
const P4: u32 = 0x27d4eb2f;
const P5: u32 = 0x165667b1;
const P4_SHIFTED: u32 = P4 << 17;

export const BUCKETS: u32 = 1_000_000;

/** One key's bucket, the plain way. */
export function bucketOf(key: u64, salt: u32): u32 {
  let h = rotl<u32>(salt + P5 + 8 + <u32>key * P3, 17) * P4 + <u32>(key >> 32) * P3;
  h = rotl<u32>(h, 17) * P4;
  h = (h ^ (h >> 15)) * P2;
  h = (h ^ (h >> 13)) * P3;
  return <u32>((<u64>(h ^ (h >> 16)) * BUCKETS) >> 32);
}

/** The points of four keys, short of the avalanche's last step: `finish` takes it, and `isBelow` does without. */
export function mix(heads: v128, tails: v128, salts: v128, shifts: v128, p2: v128, p3: v128, p4: v128): v128 {
  let h = i32x4.add(i32x4.mul(i32x4.shr_u(i32x4.add(heads, salts), 15), p4), i32x4.add(tails, shifts));
  h = i32x4.mul(v128.or(i32x4.shl(h, 17), i32x4.shr_u(h, 15)), p4);
  h = i32x4.mul(v128.xor(h, i32x4.shr_u(h, 15)), p2);
  return i32x4.mul(v128.xor(h, i32x4.shr_u(h, 13)), p3);
}

/** What `mix` takes as `shifts`. */
export function shiftsOf(salts: v128): v128 {
  return i32x4.mul(salts, v128.load32_splat(PRIMES, 16));
}

// V8 rebuilds a vector constant wherever it is used, even in a loop. One that is loaded stays in a register.
const PRIMES = memory.data<u32>([P2, P3, P4, BUCKETS, P4_SHIFTED, P5 + 8]);

export function splatP2(): v128 {
  return v128.load32_splat(PRIMES);
}

export function splatP3(): v128 {
  return v128.load32_splat(PRIMES, 4);
}

export function splatP4(): v128 {
  return v128.load32_splat(PRIMES, 8);
}

export function splatBuckets(): v128 {
  return v128.load32_splat(PRIMES, 12);
}

/** The buckets of four mixed keys. */
export function finish(mixed: v128, buckets: v128): v128 {
  const points = v128.xor(mixed, i32x4.shr_u(mixed, 16));
  const low = i64x2.extmul_low_i32x4_u(points, buckets);
  const high = i64x2.extmul_high_i32x4_u(points, buckets);
  return i32x4.shuffle(low, high, 1, 3, 5, 7);
}

// A bucket is below a cutoff when its point, h ^ (h >>> 16), is below a limit. That last step changes only the low half
// of h, which matters only when the high half equals the limit's. So XOR with the limit's high half, a constant, gives
// the same verdict. The same XOR flips the sign bit, since processors compare lanes as signed numbers.

/** The lowest point whose bucket is `cutoff` or more. The cutoff must be below BUCKETS. */
export function limitOf(cutoff: u32): u32 {
  return <u32>((((<u64>cutoff) << 32) + BUCKETS - 1) / BUCKETS);
}

export function flipOf(cutoff: u32): v128 {
  return i32x4.splat((limitOf(cutoff) >> 16) | 0x80000000);
}

export function boundOf(cutoff: u32): v128 {
  return i32x4.splat(limitOf(cutoff) ^ 0x80000000);
}

/** All ones in each lane whose bucket is below the cutoff that gave `flip` and `bound`. */
export function isBelow(mixed: v128, flip: v128, bound: v128): v128 {
  return i32x4.lt_s(v128.xor(mixed, flip), bound);
}

/** Rewrites keys in place, each group of four as four heads and four tails. */
export function splitKeys(at: usize, count: u32): void {
  const p3 = splatP3(),
    shifted = v128.load32_splat(PRIMES, 16),
    offset = v128.load32_splat(PRIMES, 20);
  const end = at + (count << 3);
  do {
    const a = v128.load(at),
      b = v128.load(at, 16);
    const heads = i32x4.add(i32x4.mul(i32x4.shuffle(a, b, 0, 2, 4, 6), p3), offset);
    v128.store(at, heads);
    v128.store(at, i32x4.add(i32x4.mul(i32x4.shuffle(a, b, 1, 3, 5, 7), p3), i32x4.mul(heads, shifted)), 16);
  } while ((at += 32) < end);
}

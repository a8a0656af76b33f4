// XXH64 with seed 0, as the xxHash specification defines it.

/* eslint-disable no-loss-of-precision -- AssemblyScript reads these as 64-bit integers. */
const P1: u64 = 0x9e3779b185ebca87;
const P2: u64 = 0xc2b2ae3d27d4eb4f;
const P3: u64 = 0x165667b19e3779f9;
const P4: u64 = 0x85ebca77c2b2ae63;
const P5: u64 = 0x27d4eb2f165667c5;

function round(lane: u64, input: u64): u64 {
  return rotl<u64>(lane + input * P2, 31) * P1;
}

function merge(hash: u64, lane: u64): u64 {
  return (hash ^ round(0, lane)) * P1 + P4;
}

/** The state after every whole stripe of 32 bytes. */
function hashStripes(at: usize, length: u32): u64 {
  if (length < 32) return P5 + length;
  let v1 = round(P1 + P2, load<u64>(at));
  let v2 = round(P2, load<u64>(at, 8));
  let v3 = round(0, load<u64>(at, 16));
  let v4 = round(0 - P1, load<u64>(at, 24));
  if (length >= 64) {
    const last = at + (length & ~31) - 32;
    do {
      at += 32;
      v1 = round(v1, load<u64>(at));
      v2 = round(v2, load<u64>(at, 8));
      v3 = round(v3, load<u64>(at, 16));
      v4 = round(v4, load<u64>(at, 24));
    } while (at < last);
  }
  const hash = rotl<u64>(v1, 1) + rotl<u64>(v2, 7) + rotl<u64>(v3, 12) + rotl<u64>(v4, 18);
  return merge(merge(merge(merge(hash, v1), v2), v3), v4) + length;
}

function take8(hash: u64, input: u64): u64 {
  return rotl<u64>(hash ^ round(0, input), 27) * P1 + P4;
}

function take4(hash: u64, input: u32): u64 {
  return rotl<u64>(hash ^ (<u64>input * P1), 23) * P2 + P3;
}

function take1(hash: u64, input: u8): u64 {
  return rotl<u64>(hash ^ (<u64>input * P5), 11) * P1;
}

/** Adds the `rest` bytes at `at`, fewer than 32. Unrolled, since V8 checks the stack on each turn of a loop. */
function hashRest(hash: u64, at: usize, rest: u32): u64 {
  if (rest >= 8) {
    hash = take8(hash, load<u64>(at));
    if (rest >= 16) {
      hash = take8(hash, load<u64>(at, 8));
      if (rest >= 24) hash = take8(hash, load<u64>(at, 16));
    }
  }
  if (rest & 4) hash = take4(hash, load<u32>(at + (rest & 24)));
  if (rest & 3) {
    at += rest & 28;
    hash = take1(hash, load<u8>(at));
    if (rest & 2) {
      hash = take1(hash, load<u8>(at, 1));
      if (rest & 1) hash = take1(hash, load<u8>(at, 2));
    }
  }
  return hash;
}

function avalanche(hash: u64): u64 {
  hash = (hash ^ (hash >> 33)) * P2;
  hash = (hash ^ (hash >> 29)) * P3;
  return hash ^ (hash >> 32);
}

export function xxh64(at: usize, length: u32): u64 {
  const hash = inline.always(hashStripes(at, length));
  return inline.always(avalanche(inline.always(hashRest(hash, at + (length & ~31), length & 31))));
}

/**
 * Stores the hashes of two names whose lengths are equal modulo 32. Each hash ends in a chain of multiplications that
 * wait for one another; taken in turns, two chains cost little more than one.
 */
export function xxh64Pair(a: usize, lengthA: u32, outA: usize, b: usize, lengthB: u32, outB: usize): void {
  let x = inline.always(hashStripes(a, lengthA));
  let y = inline.always(hashStripes(b, lengthB));
  a += lengthA & ~31;
  b += lengthB & ~31;
  for (let words = lengthA & 24; words != 0; words -= 8, a += 8, b += 8) {
    x = take8(x, load<u64>(a));
    y = take8(y, load<u64>(b));
  }
  if (lengthA & 4) {
    x = take4(x, load<u32>(a));
    y = take4(y, load<u32>(b));
    a += 4;
    b += 4;
  }
  if (lengthA & 2) {
    x = take1(take1(x, load<u8>(a)), load<u8>(a, 1));
    y = take1(take1(y, load<u8>(b)), load<u8>(b, 1));
    a += 2;
    b += 2;
  }
  if (lengthA & 1) {
    x = take1(x, load<u8>(a));
    y = take1(y, load<u8>(b));
  }
  store<u64>(outA, inline.always(avalanche(x)));
  store<u64>(outB, inline.always(avalanche(y)));
}

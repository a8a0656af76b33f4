// The bucket function in plain JavaScript, to show what WASM buys. BigInt is many times slower than pairs of 32-bit
// halves, so the 64-bit arithmetic works on one accumulator, `high` and `low`. For ASCII names only.

const [P1H, P1L, P2H, P2L] = [0x9e3779b1 | 0, 0x85ebca87 | 0, 0xc2b2ae3d | 0, 0x27d4eb4f];
const [P3H, P3L, P4H, P4L, P5H, P5L] = [
  0x165667b1,
  0x9e3779f9 | 0,
  0x85ebca77 | 0,
  0xc2b2ae63 | 0,
  0x27d4eb2f,
  0x165667c5,
];

// Fields, not variables: V8 boxes a module's variables when they leave the small-integer range.
const acc = { high: 0, low: 0 };
const lanes = new Int32Array(8);
const FIRST_LANES = Int32Array.of(0x60ea27ee, 0xadc0b5d6, P2H, P2L, 0, 0, 0x61c8864e, 0x7a143579);
const LANE_TURNS = [1, 7, 12, 18];

function set(high: number, low: number): void {
  acc.high = high;
  acc.low = low;
}

function add(high: number, low: number): void {
  const sum = (acc.low + low) | 0;
  set((acc.high + high + (((acc.low & low) | ((acc.low | low) & ~sum)) >>> 31)) | 0, sum);
}

function multiply(high: number, low: number): void {
  const a = acc.low;
  const middle = Math.imul(a >>> 16, low & 0xffff) + (Math.imul(a & 0xffff, low & 0xffff) >>> 16);
  const other = Math.imul(a & 0xffff, low >>> 16) + (middle & 0xffff);
  const carry = Math.imul(a >>> 16, low >>> 16) + (middle >>> 16) + (other >>> 16);
  set((carry + Math.imul(a, high) + Math.imul(acc.high, low)) | 0, Math.imul(a, low));
}

function rotate(bits: number): void {
  set((acc.high << bits) | (acc.low >>> (32 - bits)), (acc.low << bits) | (acc.high >>> (32 - bits)));
}

function round(laneHigh: number, laneLow: number): void {
  multiply(P2H, P2L);
  add(laneHigh, laneLow);
  rotate(31);
  multiply(P1H, P1L);
}

/** Folds the accumulator into an earlier hash. */
function fold(high: number, low: number, bits: number, primeHigh: number, primeLow: number): void {
  set(acc.high ^ high, acc.low ^ low);
  if (bits > 0) rotate(bits);
  multiply(primeHigh, primeLow);
}

const word = (name: string, at: number) =>
  name.charCodeAt(at) |
  (name.charCodeAt(at + 1) << 8) |
  (name.charCodeAt(at + 2) << 16) |
  (name.charCodeAt(at + 3) << 24);

function hashStripes(name: string, end: number): void {
  lanes.set(FIRST_LANES);
  for (let at = 0; at < end; at += 8) {
    const lane = (at >> 2) & 7;
    set(word(name, at + 4), word(name, at));
    round(lanes[lane] ?? 0, lanes[lane + 1] ?? 0);
    lanes[lane] = acc.high;
    lanes[lane + 1] = acc.low;
  }
  set(0, 0);
  for (let lane = 0; lane < 8; lane += 2) {
    const { high, low } = acc;
    set(lanes[lane] ?? 0, lanes[lane + 1] ?? 0);
    rotate(LANE_TURNS[lane >> 1] ?? 0);
    add(high, low);
  }
  for (let lane = 0; lane < 8; lane += 2) {
    const { high, low } = acc;
    set(lanes[lane] ?? 0, lanes[lane + 1] ?? 0);
    round(0, 0);
    fold(high, low, 0, P1H, P1L);
    add(P4H, P4L);
  }
}

function xxh64(name: string): void {
  let at = name.length & ~31;
  if (at > 0) hashStripes(name, at);
  else set(P5H, P5L);
  add(0, name.length);
  for (; at + 8 <= name.length; at += 8) {
    const { high, low } = acc;
    set(word(name, at + 4), word(name, at));
    round(0, 0);
    fold(high, low, 27, P1H, P1L);
    add(P4H, P4L);
  }
  if (at + 4 <= name.length) {
    const { high, low } = acc;
    set(0, word(name, at));
    multiply(P1H, P1L);
    fold(high, low, 23, P2H, P2L);
    add(P3H, P3L);
    at += 4;
  }
  for (; at < name.length; at++) {
    const { high, low } = acc;
    set(0, name.charCodeAt(at));
    multiply(P5H, P5L);
    fold(high, low, 11, P1H, P1L);
  }
  fold(0, acc.high >>> 1, 0, P2H, P2L);
  fold(acc.high >>> 29, (acc.high << 3) | (acc.low >>> 29), 0, P3H, P3L);
  acc.low ^= acc.high;
}

/** Two words a name, already multiplied by XXH32's third prime, as in the core. */
export function plainKeys(names: readonly string[]): Int32Array {
  const keys = new Int32Array(names.length * 2);
  for (let index = 0; index < names.length; index++) {
    xxh64(names[index] ?? "");
    keys[index * 2] = Math.imul(acc.low, 0xc2b2ae3d) + 0x165667b1 + 8;
    keys[index * 2 + 1] = Math.imul(acc.high, 0xc2b2ae3d);
  }
  return keys;
}

/** How many keys have a point below the limit. */
export function plainCount(keys: Int32Array, salt: number, limit: number): number {
  let count = 0;
  for (let at = 0; at < keys.length; at += 2) {
    let h = ((keys[at] ?? 0) + salt) | 0;
    h = (Math.imul((h << 17) | (h >>> 15), 0x27d4eb2f) + (keys[at + 1] ?? 0)) | 0;
    h = Math.imul((h << 17) | (h >>> 15), 0x27d4eb2f);
    h = Math.imul(h ^ (h >>> 15), 0x85ebca77);
    h = Math.imul(h ^ (h >>> 13), 0xc2b2ae3d);
    count += Number((h ^ (h >>> 16)) >>> 0 < limit);
  }
  return count;
}

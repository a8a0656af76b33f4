// Finds the names in a text of lines.
import { BATCH, ENDS, TEXT } from "./layout";
import { enqueue, hashQueues } from "./names";

const BREAKS = memory.data<u8>([0x0a, 0x0d]);

let consumed: u32 = 0;

function breaksIn(bytes: v128, lf: v128, cr: v128): u64 {
  return <u32>i8x16.bitmask(v128.or(i8x16.eq(bytes, lf), i8x16.eq(bytes, cr)));
}

/** Lists in ENDS each CR and LF before `length`, and returns how many, up to BATCH. */
function findBreaks(length: u32): u32 {
  const lf = v128.load8_splat(BREAKS),
    cr = v128.load8_splat(BREAKS, 1);
  memory.fill(TEXT + length, 0, 64);
  let out: u32 = 0;
  let at: u32 = 0;
  do {
    let bits =
      breaksIn(v128.load(at, TEXT), lf, cr) |
      (breaksIn(v128.load(at, TEXT + 16), lf, cr) << 16) |
      (breaksIn(v128.load(at, TEXT + 32), lf, cr) << 32) |
      (breaksIn(v128.load(at, TEXT + 48), lf, cr) << 48);
    let next = out;
    out += (<u32>popcnt(bits)) << 2;
    // Three at a time whether or not they exist, so that the usual block takes no branch. Spare ones are overwritten.
    do {
      store<u32>(next, at + <u32>ctz(bits), ENDS);
      bits &= bits - 1;
      store<u32>(next, at + <u32>ctz(bits), ENDS + 4);
      bits &= bits - 1;
      store<u32>(next, at + <u32>ctz(bits), ENDS + 8);
      bits &= bits - 1;
      next += 12;
    } while (bits != 0);
    if (out >= BATCH * 4) return BATCH;
  } while ((at += 64) < length);
  return out >> 2;
}

function isBlank(start: u32, end: u32): bool {
  for (; start < end; start++) {
    const byte = load<u8>(start, TEXT);
    if (byte != 0x20 && byte != 0x09) return false;
  }
  return true;
}

/** Hashes up to BATCH lines that end, in CR or LF, before `length`. Returns how many were not blank. */
export function hashLines(length: u32): u32 {
  let slot: u32 = 0;
  let end: u32 = -1;
  for (let at: u32 = 0, stop = findBreaks(length) << 2; at < stop; at += 4) {
    const start = end + 1;
    end = load<u32>(at, ENDS);
    if (load<u8>(start, TEXT) <= 0x20) {
      if (inline.always(isBlank(start, end))) continue;
    }
    slot += 8;
    inline.always(enqueue(slot, start, end - start));
  }
  consumed = end + 1;
  hashQueues(slot >> 3);
  return slot >> 3;
}

/** How many bytes the last `hashLines` used. */
export function linesEnd(): u32 {
  return consumed;
}

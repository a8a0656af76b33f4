// From the names in TEXT to their keys in KEYS.
import { BATCH, ENDS, KEYS, TEXT, keyOffset } from "./layout";
import { bucketOf, headOf, tailOf } from "./point";
import { xxh64 } from "./xxh64";

function putKey(index: u32, key: u64): void {
  store<u32>(keyOffset(index), headOf(key), KEYS);
  store<u32>(keyOffset(index), tailOf(key), KEYS + 16);
}

export function bucket(length: u32, salt: u32): u32 {
  const key = xxh64(TEXT, length);
  return bucketOf(headOf(key), tailOf(key), salt);
}

/** Hashes `count` names that lie end to end. */
export function hashNames(count: u32): void {
  for (let index: u32 = 0, start: u32 = 0; index < count; index++) {
    const end = load<u32>(index << 2, ENDS);
    putKey(index, inline.always(xxh64(TEXT + start, end - start)));
    start = end;
  }
}

function isBlank(start: u32, end: u32): bool {
  for (; start < end; start++) {
    const byte = load<u8>(start, TEXT);
    if (byte != 0x20 && byte != 0x09) return false;
  }
  return true;
}

let consumed: u32 = 0;

/** Hashes up to BATCH lines that end, in CR or LF, before `length`. Returns how many were not blank. */
export function hashLines(length: u32): u32 {
  let count: u32 = 0;
  let start: u32 = 0;
  for (let at: u32 = 0; at < length && count < BATCH; at++) {
    const byte = load<u8>(at, TEXT);
    if (byte != 0x0a && byte != 0x0d) continue;
    if (!isBlank(start, at)) putKey(count++, xxh64(TEXT + start, at - start));
    start = at + 1;
  }
  consumed = start;
  return count;
}

/** How many bytes the last `hashLines` used. */
export function linesEnd(): u32 {
  return consumed;
}

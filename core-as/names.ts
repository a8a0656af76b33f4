// From the names in TEXT to their keys in KEYS.
//
// XXH64 branches on the length, and on names of mixed lengths the processor's wrong guesses cost as much as the hash.
// So names first join a queue for their length, and are hashed a queue at a time.
import { ENDS, KEYS, LINKS, QUEUES, TEXT } from "./layout";
import { bucketOf, splitKeys } from "./point";
import { xxh64, xxh64Pair } from "./xxh64";

export function bucket(length: u32, salt: u32): u32 {
  return bucketOf(inline.always(xxh64(TEXT, length)), salt);
}

/** Queues a name. Its `slot` is 8 for the first key, 16 for the second and so on; 0 ends a queue. */
export function enqueue(slot: u32, start: u32, length: u32): void {
  const queue = (length & 63) << 2;
  // The key's place holds the name's span until it is hashed.
  store<u32>(slot, start, KEYS - 8);
  store<u32>(slot, length, KEYS - 4);
  store<u32>(slot, load<u32>(queue, QUEUES), LINKS);
  store<u32>(queue, slot, QUEUES);
}

/** Hashes the `count` queued names, and leaves the queues empty. */
export function hashQueues(count: u32): void {
  for (let queue: u32 = 0; queue < 64 * 4; queue += 4) {
    let slot = load<u32>(queue, QUEUES);
    if (slot == 0) continue;
    store<u32>(queue, 0, QUEUES);
    do {
      // An odd one out pairs with itself.
      const other = load<u32>(slot, LINKS) || slot;
      const a = KEYS - 8 + slot,
        b = KEYS - 8 + other;
      inline.always(xxh64Pair(TEXT + load<u32>(a), load<u32>(a, 4), a, TEXT + load<u32>(b), load<u32>(b, 4), b));
      slot = load<u32>(other, LINKS);
    } while (slot != 0);
  }
  splitKeys(KEYS, count);
}

/** Hashes `count` names that lie end to end, as ENDS divides them. */
export function hashNames(count: u32): void {
  for (let at: u32 = 0, start: u32 = 0; at < count << 2; at += 4) {
    const end = load<u32>(at, ENDS);
    inline.always(enqueue((at << 1) + 8, start, end - start));
    start = end;
  }
  hashQueues(count);
}

// The core allocates nothing. Its caller copies a batch into these fixed areas and copies the answer out.
// Constants lie below them, from the `memoryBase` of asconfig.json.

/** The most names in one call. A batch of keys and its answers fit the first-level cache together. */
export const BATCH: u32 = 2048;

/** Keys in groups of four: four heads, then four tails. */
export const KEYS: usize = 1024;
/** A bucket (u32) or a side (u8) for each key. */
export const OUT: usize = KEYS + BATCH * 8;
/** The offset in TEXT at which each name ends (u32). */
export const ENDS: usize = OUT + BATCH * 4;
/** Names as UTF-8. It is last, so it runs to the end of memory. */
export const TEXT: usize = ENDS + BATCH * 4;

/** Where the head of a key is; its tail is 16 bytes on. */
export function keyOffset(index: u32): usize {
  return ((index & ~3) << 3) + ((index & 3) << 2);
}

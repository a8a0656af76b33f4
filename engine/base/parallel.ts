/** Calls `action` for each item, with no more than `limit` calls under way. After the first error it begins no more. */
export async function forEachLimited<Item>(
  items: readonly Item[],
  limit: number,
  action: (item: Item) => Promise<unknown>,
): Promise<void> {
  // The workers share one generator, and the loop that an error ends closes it for them all.
  const queue = (function* () {
    yield* items;
  })();
  async function work() {
    for (const item of queue) await action(item);
  }
  await Promise.all(Array.from({ length: limit }, work));
}

import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { forEachLimited } from "../../engine/base/parallel.js";

const ITEMS = [...Array(20).keys()];

test("every item is done, and only so many at once", async () => {
  const [done, underWay] = [[], new Set()];
  let most = 0;
  await forEachLimited(ITEMS, 3, async (item) => {
    most = Math.max(most, underWay.add(item).size);
    await nextTurn();
    underWay.delete(item);
    done.push(item);
  });
  expect([done, most]).toEqual([ITEMS, 3]);
});

test("no call begins after one has failed", async () => {
  const begun = [];
  const doing = forEachLimited(ITEMS, 3, async (item) => {
    begun.push(item);
    if (item === 1) throw new Error("refused");
    await nextTurn();
  });
  await expect(doing).rejects.toThrow("refused");
  await nextTurn();
  await nextTurn();
  expect(begun).toEqual([0, 1, 2]);
});

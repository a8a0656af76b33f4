import fc from "fast-check";
import { expect, test } from "vitest";
import { bucket, Fleet, select } from "../../engine/bucket/index.js";
import { normalizeName } from "../../engine/fleet/node.js";

const namesOf = (size) => Array.from({ length: size }, (_, index) => `worker-${index}`);
const tenThousand = Fleet.from(namesOf(10_000));
const salts = fc.nat(2 ** 32 - 1);
const inBoth = (a, b) => a.filter((side, index) => side && b[index]).length;

/** Pearson's statistic for 100 equally likely cells. One sample in a million falls outside 45 to 182. */
function chiSquared(cells) {
  const counts = Array(100).fill(0);
  for (const cell of cells) counts[cell]++;
  const mean = cells.length / 100;
  return counts.reduce((sum, count) => sum + (count - mean) ** 2 / mean, 0);
}
const plausible = (statistic) => statistic > 45 && statistic < 182;

test("bucket 0 is old at 0%; bucket 999,999 is old at 99.9999% and new at 100%", () => {
  const names = namesOf(10_000);
  const find = (wanted) => {
    for (let salt = 0; ; salt++) {
      const index = tenThousand.buckets(salt).indexOf(wanted);
      if (index >= 0)
        return (percent) => [select(names[index], { salt, percent }), tenThousand.select({ salt, percent })[index]];
    }
  };
  expect([0, 0.0001].map(find(0))).toEqual([
    ["old", 0],
    ["new", 1],
  ]);
  expect([99.9999, 100].map(find(999_999))).toEqual([
    ["old", 0],
    ["new", 1],
  ]);
});

test("5%, 25%, 10%, 25%: the sets nest, and both 25% sets are equal", () => {
  const [five, first, ten, second] = [5, 25, 10, 25].map((percent) => tenThousand.select({ salt: 7, percent }));
  expect(inBoth(five, ten)).toBe(inBoth(five, five));
  expect(inBoth(ten, first)).toBe(inBoth(ten, ten));
  expect(second).toEqual(first);
});

test("raising the percentage never moves a node back", () => {
  fc.assert(
    fc.property(salts, fc.nat(1_000_000), fc.nat(1_000_000), (salt, a, b) => {
      const [low, high] = [Math.min(a, b), Math.max(a, b)].map((cutoff) => ({ salt, percent: cutoff / 10_000 }));
      expect(inBoth(tenThousand.select(low), tenThousand.select(high))).toBe(tenThousand.count(low));
    }),
  );
});

test("nodes joining, leaving or changing places never move another", () => {
  const names = namesOf(200);
  fc.assert(
    fc.property(fc.shuffledSubarray(names), fc.array(fc.string()), salts, (kept, joined, salt) => {
      const before = Fleet.from(names).buckets(salt);
      const after = Fleet.from([...joined, ...kept]).buckets(salt);
      expect([...after.subarray(joined.length)]).toEqual(kept.map((name) => before[names.indexOf(name)]));
    }),
  );
});

test("numbered names fill the buckets evenly, in their high digits and their low", () => {
  fc.assert(
    fc.property(salts, (salt) => {
      const buckets = tenThousand.buckets(salt);
      expect(chiSquared(buckets.map((own) => own / 10_000))).toSatisfy(plausible);
      expect(chiSquared(buckets.map((own) => own % 100))).toSatisfy(plausible);
    }),
    { numRuns: 30 },
  );
});

test("a bucket under one salt says nothing about the next salt, or any other", () => {
  fc.assert(
    fc.property(salts, fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 2 ** 32 - 1 })), (salt, step) => {
      const [a, b] = [salt, (salt + step) >>> 0].map((each) => tenThousand.buckets(each).map((own) => own / 100_000));
      expect(chiSquared(a.map((tenth, index) => tenth * 10 + b[index]))).toSatisfy(plausible);
    }),
    { numRuns: 30 },
  );
});

test("two candidates at 10% of 10,000 nodes have about 100 in common", () => {
  const common = inBoth(...[1, 2].map((salt) => tenThousand.select({ salt, percent: 10 })));
  expect(Math.abs(common - 100)).toBeLessThan(35);
});

test("the library hashes the exact name, and a normalized host name is its Node's", () => {
  expect(bucket("Rack7-B", 7)).not.toBe(bucket("rack7-b", 7));
  expect(bucket(normalizeName(" Rack7-B\n"), 7)).toBe(bucket("rack7-b", 7));
});

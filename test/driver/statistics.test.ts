import fc from "fast-check";
import { expect, test } from "vitest";
import { chanceOfSoMany, rankScore } from "../../engine/gates/statistics.js";

const choose = (n, k) => (k < 0 || k > n ? 0 : k === 0 ? 1 : (choose(n - 1, k - 1) * n) / k);
const tally = fc.integer({ min: 1, max: 40 }).chain((of) => fc.record({ of: fc.constant(of), hit: fc.nat(of) }));

test("Fisher's test is the tail of the hypergeometric distribution", () => {
  fc.assert(
    fc.property(tally, tally, (a, b) => {
      const hits = a.hit + b.hit;
      let ways = 0;
      for (let k = a.hit; k <= hits; k++) ways += choose(a.of, k) * choose(b.of, hits - k);
      expect(chanceOfSoMany(a, b)).toBeCloseTo(ways / choose(a.of + b.of, hits), 9);
    }),
  );
});

test("the rank score is the count of won pairs, scaled by its spread over every way to deal the values", () => {
  const values = fc.array(fc.nat(5), { minLength: 2, maxLength: 5 });
  const excess = (a, b) => a.flatMap((x) => b.map((y) => Math.sign(x - y) / 2)).reduce((sum, each) => sum + each, 0);
  fc.assert(
    fc.property(values, values, (a, b) => {
      const all = [...a, ...b];
      const deals = Array.from({ length: 2 ** all.length }, (_, mask) =>
        [1, 0].map((side) => all.filter((_, at) => ((mask >> at) & 1) === side)),
      );
      const squares = deals.filter(([hand]) => hand.length === a.length).map(([x, y]) => excess(x, y) ** 2);
      const spread = Math.sqrt(squares.reduce((sum, each) => sum + each) / squares.length);
      const won = excess(a, b);
      expect(rankScore(a, b)).toBeCloseTo(spread && (Math.sign(won) * Math.max(0, Math.abs(won) - 0.5)) / spread, 9);
    }),
  );
});

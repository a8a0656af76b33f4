/** So many of so many. */
export interface Tally {
  readonly hit: number;
  readonly of: number;
}

/** A gate looks again and again, at every stage of every rollout. So luck must be this unlikely before it acts. */
export const SELDOM = { toPause: 0.005, toFail: 0.0005 } as const;

/** Fisher's exact test, one-sided: the chance that at least `a.hit` of all the hits fall in `a` by luck alone. */
export function chanceOfSoMany(a: Tally, b: Tally): number {
  const hits = a.hit + b.hit;
  const logChoose = (n: number, k: number) => {
    let sum = 0;
    for (let i = 1; i <= k; i++) sum += Math.log((n - k + i) / i);
    return sum;
  };
  // Each term comes from the last, in logarithms so that a large fleet does not underflow.
  let logTerm = logChoose(a.of, a.hit) + logChoose(b.of, b.hit) - logChoose(a.of + b.of, hits);
  let chance = 0;
  for (let k = a.hit; k <= Math.min(hits, a.of); k++) {
    chance += Math.exp(logTerm);
    logTerm += Math.log(((a.of - k) * (hits - k)) / ((k + 1) * (b.of - hits + k + 1)));
  }
  return Math.min(chance, 1);
}

/**
 * Whether the new side is hit clearly more often than the old. One node of 90 against none of 10 is luck (p = 0.9);
 * one of 1 against none of 99 is not (p = 0.01). A fleet too small for any test to speak still counts when half
 * of the new side is hit and none of the old.
 */
export function clearlyMore(candidate: Tally, old: Tally): boolean {
  if (candidate.hit === 0 || old.of === 0) return false;
  return (old.hit === 0 && candidate.hit * 2 >= candidate.of) || chanceOfSoMany(candidate, old) <= 0.05;
}

/** The Mann-Whitney U test as a z-score, corrected for ties and continuity. Positive when `a` tends to be larger. */
export function rankScore(a: readonly number[], b: readonly number[]): number {
  const counts = new Map<number, { all: number; inA: number }>();
  [...a, ...b].forEach((value, index) => {
    const count = counts.get(value) ?? { all: 0, inA: 0 };
    counts.set(value, { all: count.all + 1, inA: count.inA + Number(index < a.length) });
  });
  let [below, rankSum, ties] = [0, 0, 0];
  for (const [, { all, inA }] of [...counts].sort(([x], [y]) => x - y)) {
    rankSum += inA * (below + (all + 1) / 2);
    ties += all ** 3 - all;
    below += all;
  }
  const pairs = a.length * b.length;
  const excess = rankSum - (a.length * (a.length + 1)) / 2 - pairs / 2;
  const variance = (pairs / 12) * (below + 1 - ties / (below * (below - 1)));
  return variance > 0 ? (Math.sign(excess) * Math.max(0, Math.abs(excess) - 0.5)) / Math.sqrt(variance) : 0;
}

/** The score if every value of one side were above every value of the other. */
export function bestRankScore(a: number, b: number): number {
  return ((a * b) / 2 - 0.5) / Math.sqrt((a * b * (a + b + 1)) / 12);
}

/** The least value, the three quartiles and the greatest. */
export function quartilesOf(values: readonly number[]): number[] {
  const sorted = Float64Array.from(values).sort();
  return [0, 1, 2, 3, 4].map((quarter) => {
    const place = ((sorted.length - 1) * quarter) / 4;
    return ((sorted[Math.floor(place)] ?? NaN) + (sorted[Math.ceil(place)] ?? NaN)) / 2;
  });
}

export function medianOf(values: readonly number[]): number {
  return quartilesOf(values)[2] ?? NaN;
}

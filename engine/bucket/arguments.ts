/** How far a candidate has gone: its salt, and the percentage of nodes that take it. */
export interface Selection {
  /** An integer from 0 to 2^32 - 1. */
  readonly salt: number;
  /** From 0 to 100, with at most four decimals. */
  readonly percent: number;
}

export const BUCKETS = 1_000_000;

export function describe(value: unknown): string {
  if (typeof value === "string") return `the string ${JSON.stringify(value.slice(0, 40))}`;
  if (typeof value === "number" || value === undefined || value === null) return String(value);
  return `a value of type ${typeof value}`;
}

function outOfRange(rule: string, value: unknown): Error {
  return new (typeof value === "number" ? RangeError : TypeError)(`${rule}, not ${describe(value)}.`);
}

export function checkSalt(salt: unknown): void {
  if (typeof salt !== "number" || salt >>> 0 !== salt) {
    throw outOfRange("salt must be an integer from 0 to 4294967295", salt);
  }
}

/**
 * The number of buckets that a percentage covers. The product is only a guess (0.57 * 10,000 is 5699.999…). Division
 * rounds correctly, so dividing back returns the argument exactly when it is the number written with those digits.
 */
export function cutoffOf(percent: unknown): number {
  if (typeof percent === "number") {
    const cutoff = Math.round(percent * 10_000);
    if (cutoff / 10_000 === percent && cutoff >= 0 && cutoff <= BUCKETS) return cutoff;
  }
  throw outOfRange("percent must be a number from 0 to 100 with at most four decimals", percent);
}

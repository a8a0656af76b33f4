import { quote } from "../base/text.js";
import { badInput } from "../base/errors.js";

/** A cutoff is a percentage as a whole number of buckets: nodes in buckets below it are on the new side. */
export const FULL = 1_000_000;

/** A part of a fleet: a percentage, held as its cutoff, or a count of nodes. */
export type Share = { readonly cutoff: number } | { readonly nodes: number };

// A comma before exactly three digits could be a thousands separator, so "1,000" does not match, but "0,125" does.
const PERCENT = /^(\d*)(?:(?:\.|(?<=^0?),|,(?!\d{3}(?!\d)))(\d+))?\s*%?$/;

/** The cutoff of a percentage as people type it ("25", "25 %", "12,5%"), or undefined. Digits only: no float product. */
export function readPercent(text: string): number | undefined {
  const [, whole = "", fraction = ""] = PERCENT.exec(text.trim()) ?? [];
  if (whole + fraction === "" || /[^0]/.test(fraction.slice(4))) return undefined;
  const cutoff = Number(whole + fraction.slice(0, 4).padEnd(4, "0"));
  return cutoff <= FULL ? cutoff : undefined;
}

export function readShare(text: string): Share | undefined {
  const count = /^(\d{1,9})\s*nodes?$/i.exec(text.trim());
  if (count) return { nodes: Number(count[1]) };
  const cutoff = readPercent(text);
  return cutoff === undefined ? undefined : { cutoff };
}

export const SHARE_FORMS = "a percentage from 0 to 100 with at most four decimals (25%) or a node count (3nodes)";

export function parseShare(text: string): Share {
  const share = readShare(text);
  if (!share) throw badInput("bad-percent", `${quote(text)} is not ${SHARE_FORMS}.`);
  return share;
}

/** The percentage as a number, for JSON. One division of integers, so it prints with at most four decimals. */
export function percentOf(cutoff: number): number {
  return cutoff / 10_000;
}

export function cutoffAt(percent: number): number {
  return Math.round(percent * 10_000);
}

export function formatPercent(cutoff: number): string {
  return `${percentOf(cutoff)}%`;
}

export function formatShare(share: Share): string {
  return "nodes" in share ? `${share.nodes}node${share.nodes === 1 ? "" : "s"}` : formatPercent(share.cutoff);
}

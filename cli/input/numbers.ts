import { formatPercent, quote, readPercent } from "../../engine/format.js";
import { badInput } from "../../engine/index.js";

export function parseSalt(text: string): number {
  if (/^\s*\d{1,10}\s*$/.test(text) && Number(text) < 2 ** 32) return Number(text);
  throw badInput("bad-salt", `${quote(text)} is not a salt: give a whole number from 0 to 4294967295.`);
}

/** "0.25" is a quarter of one percent, and whoever typed it without the sign may have meant a quarter of the fleet. */
export function fractionNotes({ to, stages }: { readonly to?: unknown; readonly stages?: unknown }): string[] {
  const given = [to, ...(typeof stages === "string" ? stages.split(/[,;\s]+(?!\s*%)/) : [])];
  const fraction = given.findLast((text) => typeof text === "string" && /^\s*0?[.,]\d+\s*$/.test(text));
  const cutoff = typeof fraction === "string" ? readPercent(fraction) : undefined;
  if (!cutoff) return [];
  const [read, meant] = [formatPercent(cutoff), formatPercent(cutoff * 100)];
  return [`note: ${String(fraction).trim()} is read as ${read}, not as a fraction. For ${meant}, write ${meant}.`];
}

import parse from "parse-duration";
import { quote } from "./text.js";
import { badInput } from "./errors.js";

/** A unit is required: a bare "10" could mean seconds or minutes. */
export const DURATION = /^\s*(0|(\d{1,9}(\.\d+)?\s*(ms|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?)\s*)+)$/;
export const DURATION_FORMS = "a duration with a unit, such as 30s, 10m or 1h30m";

export function parseDuration(text: string): number {
  const lower = text.toLowerCase();
  const ms = DURATION.test(lower) ? parse(lower) : null;
  if (ms === null) throw badInput("bad-duration", `${quote(text)} is not ${DURATION_FORMS}.`);
  return Math.round(ms);
}

/** The two largest units: "1h 30m", "45s". */
export function formatDuration(ms: number): string {
  if (ms < 1000) return ms <= 0 ? "0s" : `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ] as const;
  const first = parts.findIndex(([count]) => count > 0);
  return parts
    .slice(first, first + 2)
    .filter(([count]) => count > 0)
    .map((part) => part.join(""))
    .join(" ");
}

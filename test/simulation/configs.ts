import { revisionOf, type Files } from "../../engine/record/files.js";
import type { Random } from "./random.js";

/** How a config treats the service: well, or with a failure at some step, late, or on every other node. */
export const NATURES = ["good", "good", "good", "invalid", "unloadable", "broken", "late", "some"] as const;
export type Nature = (typeof NATURES)[number];

/** Two or three files that each name their config, so that a mix of two configs is a revision that nobody made. */
export function newConfig(random: Random, nature: Nature): Files {
  const text = Buffer.from(`${nature} ${random.between(0, 1e9)}`);
  return new Map(["a", "b", ...(random.chance(0.5) ? [random.pick(["c", "d"])] : [])].map((name) => [name, text]));
}

export function natureOf(files: Files): string {
  return Buffer.from(files.get("a") ?? [])
    .toString()
    .split(" ")[0];
}

export const describeConfig = (files: Files) => `${revisionOf(files).slice(0, 12)} (${natureOf(files)})`;

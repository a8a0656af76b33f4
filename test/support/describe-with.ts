import { describe, test } from "vitest";
import { findTool, howToGet } from "./tools.js";

/** A suite that needs real programs. If they cannot be had it fails, and says how to get them. Nothing is ever skipped. */
export function describeWith(programs: readonly string[], title: string, suite: () => void): void {
  const missing = programs.filter((name) => !findTool(name));
  if (missing.length === 0) describe(title, suite);
  else describeUnavailable(title, missing.map(howToGet).join("\n"));
}

export function describeUnavailable(title: string, reason: string): void {
  test(title, () => {
    throw new Error(`This suite cannot run here.\n${reason}`);
  });
}

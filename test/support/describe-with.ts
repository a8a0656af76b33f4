import { describe, test } from "vitest";
import { findTool, howToGet } from "./tools.js";

/** A suite that needs real programs. Without them it is skipped aloud, and under CI it fails. */
export function describeWith(programs: readonly string[], title: string, suite: () => void): void {
  const missing = programs.filter((name) => !findTool(name));
  if (missing.length === 0) describe(title, suite);
  else describeUnavailable(title, missing.map(howToGet).join("\n"));
}

export function describeUnavailable(title: string, reason: string): void {
  if (process.env.CI && !["0", "false"].includes(process.env.CI)) {
    test(title, () => {
      throw new Error(`Under CI this suite may not be skipped.\n${reason}`);
    });
    return;
  }
  // Straight to the terminal: reporters hide the console output of a file that does not fail.
  process.stderr.write(`\nSKIPPED: ${title}\n${reason}\n\n`);
  test.skip(title, () => {});
}

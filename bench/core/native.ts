import { execFileSync, spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Job } from "./measure.js";

/** Builds native.c in `directory`, and returns a maker of jobs for it; or undefined, with a message, if it cannot. */
export function buildNative(directory: string): ((lines: Uint8Array) => Job) | undefined {
  const program = join(directory, "native");
  const source = fileURLToPath(new URL("native.c", import.meta.url));
  if (spawnSync("cc", ["-O3", "-march=native", "-o", program, source]).status !== 0) {
    console.error("Skipping native xxHash: it needs cc and xxhash.h (on Debian, apt-get install gcc libxxhash-dev).");
    return undefined;
  }
  let files = 0;
  return (lines) => {
    const file = join(directory, `names-${files++}`);
    writeFileSync(file, lines);
    return (salt) => {
      const [count, ns] = execFileSync(program, [file, String(salt)], { encoding: "utf8" }).split(" ");
      return { count: Number(count), ns: Number(ns) };
    };
  };
}

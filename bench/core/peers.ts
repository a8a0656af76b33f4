// Each peer does the least that answers "how many of these names are in the first 25%?": its own hash function called
// directly, with one hash a name where ours takes two. Each has its own loop, so that no call site is shared.
import { createRequire } from "node:module";
import { xxh32 } from "@node-rs/xxhash";
import { normalizedStrategyValue } from "unleash-client/lib/strategy/util.js";
import xxhash from "xxhash-wasm";
import type { Job } from "./measure.js";
import { plainCount, plainKeys } from "./plain.js";

/** The 32-bit hash values below this are 25% of all. */
export const QUARTER = 2 ** 30;

// GrowthBook does not export its hash function, and its public calls would add a rule engine to its time.
const growthBook = createRequire(createRequire(import.meta.url).resolve("@growthbook/growthbook"))("./util.js") as {
  hash: (seed: string, value: string, version: number) => number;
};

const wasm = await xxhash();

export function peerJobs(names: readonly string[], lines: Uint8Array): Record<string, Job> {
  const buffer = Buffer.from(lines.buffer, lines.byteOffset, lines.length);
  return {
    "unleash-client": (salt) => {
      const group = String(salt);
      let count = 0;
      for (const name of names) count += Number(normalizedStrategyValue(name, group) <= 25);
      return count;
    },
    "GrowthBook, its faster hash (v1)": (salt) => {
      const seed = String(salt);
      let count = 0;
      for (const name of names) count += Number(growthBook.hash(seed, name, 1) < 0.25);
      return count;
    },
    "@node-rs/xxhash, `xxh32`": (salt) => {
      let count = 0;
      for (const name of names) count += Number(xxh32(name, salt) < QUARTER);
      return count;
    },
    "xxhash-wasm, `h32`": (salt) => {
      let count = 0;
      for (const name of names) count += Number(wasm.h32(name, salt) < QUARTER);
      return count;
    },
    "xxhash-wasm, `h32Raw` on bytes": (salt) => {
      let count = 0;
      for (let start = 0, end; (end = buffer.indexOf(10, start)) >= 0; start = end + 1) {
        count += Number(wasm.h32Raw(lines.subarray(start, end), salt) < QUARTER);
      }
      return count;
    },
    "our hash in plain JS": (salt) => plainCount(plainKeys(names), salt, QUARTER),
  };
}

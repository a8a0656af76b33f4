import { Bench } from "tinybench";
import { collectGarbage } from "./heap.js";

/** One pass over a fleet with this salt. A job in another process returns its own time, which leaves out its start. */
export type Job = (salt: number) => number | { count: number; ns: number };

export interface Entry {
  readonly job: Job;
  /** Nodes in one pass. */
  readonly nodes: number;
  /** Passes in a row. They make samples about equally long, since a short one is likelier to dodge other load. */
  readonly passes?: number;
}

const WARM_UP_ROUNDS = 1;

/**
 * Nanoseconds a node for each entry, in its fastest round, since other load only ever adds time. Every round runs every
 * entry, every pass has a new salt, and each entry starts on a collected heap, so that none pays for another's garbage.
 */
export function measure<T extends Entry>(entries: readonly T[], rounds: number): Map<T, number> {
  const samples = new Map(entries.map((entry) => [entry, [] as number[]]));
  let salt = 0;
  for (let round = -WARM_UP_ROUNDS; round < rounds; round++) {
    for (const entry of entries) {
      collectGarbage();
      const bench = new Bench({ time: 0, iterations: entry.passes ?? 1, warmup: false, throws: true });
      const pass = () => {
        const result = entry.job(++salt);
        return typeof result === "number" ? undefined : { overriddenDuration: result.ns / 1e6 };
      };
      const result = bench.add("pass", pass, { async: false }).runSync()[0]?.result;
      if (result?.state !== "completed") throw new Error("A benchmark job did not complete.");
      if (round >= 0) samples.get(entry)?.push((result.latency.mean * 1e6) / entry.nodes);
    }
  }
  return new Map(Array.from(samples, ([entry, values]) => [entry, Math.min(...values)]));
}

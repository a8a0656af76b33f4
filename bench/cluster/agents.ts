// Processes full of real agent loops, with the shipped intervals.
import { join } from "node:path";
import { build } from "esbuild";
import { startProcess } from "../../test/support/processes.js";

export const PATIENCE_MS = 3_600_000;
export const REPORT_EVERY_MS = 30_000;
const IDLE_REPORT_EVERY_MS = 600_000;
/** The time between the starts of two agents in one process. */
const START_EVERY_MS = 36;

/** Bundles the worker of the source tree at `root`, and returns its path. */
export async function buildWorker(root: string): Promise<string> {
  const [entryPoints, outfile] = [[join(root, "bench/cluster/worker.ts")], join(root, "build/fleet-worker.mjs")];
  await build({ entryPoints, outfile, bundle: true, platform: "node", format: "esm", packages: "external" });
  return outfile;
}

/** `command` is the worker and its first arguments. Its agents are those of `count` nodes from `node-FIRST`. */
export function startWorker(command: readonly string[], first: number, count: number) {
  const numbers = [first, count, count * START_EVERY_MS, REPORT_EVERY_MS, IDLE_REPORT_EVERY_MS];
  const worker = startProcess(process.execPath, [...command, ...numbers.map(String)]);
  const untilAllSaw = (percent: number) =>
    worker.until(() => worker.stdout().includes(`saw ${percent} at`), `${percent}%`, PATIENCE_MS);
  return { pid: worker.pid, untilAllSaw, stop: () => worker.stop("SIGKILL") };
}

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc") as () => void;

/** Waits until the collector's threads rest, since they slow the one that is timed. */
function awaitIdle(): void {
  const never = new Int32Array(new SharedArrayBuffer(4));
  for (let busy = true, tries = 0; busy && tries < 200; tries++) {
    const before = process.cpuUsage();
    Atomics.wait(never, 0, 0, 10);
    const { user, system } = process.cpuUsage(before);
    busy = user + system > 1000;
  }
}

export function collectGarbage(): void {
  collect();
  awaitIdle();
}

export function bytesInUse(): number {
  // Freed array buffers are counted only once the next collection starts.
  collect();
  collectGarbage();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

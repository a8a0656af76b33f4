import { setTimeout as sleep } from "node:timers/promises";
import type { Clock } from "../../base/clock.js";

/** A longer delay would overflow the timer and fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

const delayOf = (ms: number) => Math.min(Math.max(ms, 0), MAX_DELAY_MS);

export const systemClock: Clock = {
  elapsedMs: () => performance.now(),
  sleep: (ms, signal) => sleep(delayOf(ms), undefined, { signal }).catch(() => undefined),
  after(ms, action) {
    const timer = setTimeout(action, delayOf(ms));
    return () => clearTimeout(timer);
  },
  random: Math.random,
};

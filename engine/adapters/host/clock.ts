import { setTimeout } from "node:timers/promises";
import type { Clock } from "../../clock.js";

/** A longer delay would overflow the timer and fire at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  elapsedMs: () => performance.now(),
  sleep: (ms, signal) =>
    setTimeout(Math.min(Math.max(ms, 0), MAX_DELAY_MS), undefined, { signal }).catch(() => undefined),
  random: Math.random,
};

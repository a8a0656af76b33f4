import type { Clock } from "../../base/clock.js";

/** About 24.8 days. Node.js fires a longer timer at once, so a longer wait is made of several. */
const MAX_DELAY_MS = 2 ** 31 - 1;

function after(ms: number, action: () => void): () => void {
  let timer: NodeJS.Timeout;
  const wait = (leftMs: number) => {
    timer = leftMs > MAX_DELAY_MS ? setTimeout(wait, MAX_DELAY_MS, leftMs - MAX_DELAY_MS) : setTimeout(action, leftMs);
  };
  wait(Math.max(ms, 0));
  return () => clearTimeout(timer);
}

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      cancel();
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const cancel = after(ms, wake);
    signal?.addEventListener("abort", wake);
    if (signal?.aborted) wake();
  });
}

/** Every wait whose length a user can set goes through this. */
export const systemClock: Clock = {
  elapsedMs: () => performance.now(),
  wallMs: () => Date.now(),
  sleep,
  after,
  random: Math.random,
};

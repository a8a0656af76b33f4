import { setMaxListeners } from "node:events";
import { formatDuration } from "./duration.js";
import { unavailable } from "./errors.js";

/** Time and chance, given to every loop so that a simulation can run the real code. */
export interface Clock {
  /** Milliseconds on a clock that never steps. Only differences mean anything. */
  elapsedMs(): number;
  /** The time of day. It is only ever shown to people, so a clock may do without. */
  wallMs?(): number;
  /** Resolves after `ms`, or at once when the signal aborts. Never rejects. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
  /** Calls `action` after `ms`, unless the function that it returns is called first. */
  after(ms: number, action: () => void): () => void;
  /** From 0 up to but not including 1. */
  random(): number;
}

/** Full jitter: anywhere up to a ceiling that doubles with each failure, so that a fleet does not retry in step. */
export function backoffMs(clock: Pick<Clock, "random">, failures: number, baseMs: number, maxMs: number): number {
  return clock.random() * Math.min(maxMs, baseMs * 2 ** failures);
}

/** Calls `attempt` until it resolves, with a growing pause after each failure. False if the signal aborted first. */
export async function keepTrying(
  clock: Clock,
  signal: AbortSignal,
  attempt: () => Promise<void>,
  onFailure: (error: unknown) => void,
): Promise<boolean> {
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      await attempt();
      return true;
    } catch (error) {
      if (!(signal.aborted as boolean)) onFailure(error);
    }
    await clock.sleep(250 + backoffMs(clock, failures, 500, 30_000), signal);
  }
  return false;
}

/** Lets a loop sleep until something may have changed. A notification that comes while it is awake is kept for its next wait. */
export class Wakeup {
  private notified = false;
  private wake: (() => void) | undefined;

  readonly notify = (): void => {
    this.notified = true;
    this.wake?.();
  };

  async wait(clock: Clock, ms: number, signal: AbortSignal): Promise<void> {
    if (!this.notified && !signal.aborted) {
      const cancel = clock.after(ms, this.notify);
      signal.addEventListener("abort", this.notify);
      await new Promise<void>((resolve) => (this.wake = resolve));
      signal.removeEventListener("abort", this.notify);
      cancel();
    }
    this.notified = false;
  }
}

/** Runs `work` with a signal that aborts when `parent` does or when the work ends, so that nothing outlives it. */
export async function scoped<T>(
  parent: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const scope = new AbortController();
  const abort = () => scope.abort();
  // Each watch, request and cluster listens to these, and Node.js would warn of a leak at the eleventh.
  setMaxListeners(0, scope.signal, parent ?? scope.signal);
  if (parent?.aborted) abort();
  parent?.addEventListener("abort", abort);
  try {
    return await work(scope.signal);
  } finally {
    parent?.removeEventListener("abort", abort);
    abort();
  }
}

/** Gives up on `work` after `ms`, or when `parent` aborts, even if the work ignores its signal. */
export function withDeadline<T>(
  clock: Clock,
  ms: number,
  who: string,
  parent: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return scoped(parent, (signal) => {
    const late = () => Promise.reject(unavailable("timeout", `${who} has not answered in ${formatDuration(ms)}.`));
    return Promise.race([work(signal), clock.sleep(ms, signal).then(late)]);
  });
}

import type { Clock } from "../../engine/base/clock.js";

interface Timer {
  readonly atMs: number;
  readonly order: number;
  action: (() => void) | undefined;
}

const isBefore = (a: Timer, b: Timer) => a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);

/** Time that jumps from one timer to the next. Whatever runs on it must wait on nothing else: no real I/O or timers. */
export class VirtualTime {
  nowMs = 0;
  /** How many timers have fired. */
  steps = 0;
  private readonly heap: Timer[] = [];
  private scheduled = 0;

  /** Returns a function that cancels it. */
  after(ms: number, action: () => void): () => void {
    const timer: Timer = { atMs: this.nowMs + Math.max(ms, 0), order: this.scheduled++, action };
    const { heap } = this;
    if (Number.isFinite(ms)) {
      let index = heap.length;
      for (let up; index > 0 && isBefore(timer, heap[(up = (index - 1) >> 1)]!); index = up) heap[index] = heap[up]!;
      heap[index] = timer;
    }
    return () => (timer.action = undefined);
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      if (signal?.aborted) return resolve();
      const wake = () => {
        cancel();
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      // Never in no time at all, as a real timer is not: a loop that polls must let the clock move.
      const cancel = this.after(Math.max(ms, 1), wake);
      signal?.addEventListener("abort", wake);
    });
  }

  clock(random: () => number): Clock {
    const after = (ms: number, action: () => void) => this.after(Math.max(ms, 1), action);
    return { elapsedMs: () => this.nowMs, after, sleep: (ms, signal) => this.sleep(ms, signal), random };
  }

  /** Fires timers in order until `work` settles. Every promise that one sets off runs its course before the next. */
  run<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let settled = false;
      work.finally(() => (settled = true)).then(resolve, reject);
      // A tick that is queued from a microtask runs once no microtask is left.
      const whenIdle = () => process.nextTick(step);
      const step = () => {
        if (settled) return;
        const timer = this.pop();
        if (!timer) return reject(new Error("Nothing is left to happen, and the work has not ended."));
        this.nowMs = timer.atMs;
        this.steps++;
        try {
          timer.action?.();
          void Promise.resolve().then(whenIdle);
        } catch (error) {
          reject(error);
        }
      };
      void Promise.resolve().then(whenIdle);
    });
  }

  private pop(): Timer | undefined {
    const { heap } = this;
    while (heap.length > 0) {
      const [first, last] = [heap[0]!, heap.pop()!];
      let index = 0;
      for (let child = 1; child < heap.length; index = child, child = 2 * index + 1) {
        if (child + 1 < heap.length && isBefore(heap[child + 1]!, heap[child]!)) child++;
        if (!isBefore(heap[child]!, last)) break;
        heap[index] = heap[child]!;
      }
      if (heap.length > 0) heap[index] = last;
      if (first.action) return first;
    }
    return undefined;
  }
}

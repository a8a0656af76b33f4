import { setMaxListeners } from "node:events";
import type { Random } from "./random.js";
import type { VirtualTime } from "./virtual-time.js";

const never = () => new Promise<never>(() => {});
/** No work takes this many steps without a wait. */
const SPINNING_STEPS = 20_000;

/** A process that can be killed at any step. From then on nothing that it waits for happens, as under kill -9. */
export class Process {
  /** It is killed at its step of this number, counted from now. */
  fuse = Infinity;
  /** Its timers that have yet to fire. A real process would not exit while it had one. */
  timers = 0;
  private readonly life = new AbortController();
  readonly signal = this.life.signal;
  readonly clock;
  private instant = { atMs: 0, steps: 0 };

  constructor(
    private readonly time: VirtualTime,
    random: Random,
    private readonly onDeath = () => {},
  ) {
    setMaxListeners(0, this.signal);
    const [offsetMs, rate] = [random.between(0, 1e9), 0.95 + random.next() / 10];
    this.clock = {
      elapsedMs: () => offsetMs + time.nowMs * rate,
      sleep: (ms, signal?) => {
        this.timers++;
        return time.sleep(ms / rate, signal).then(() => (this.signal.aborted ? never() : void this.timers--));
      },
      after: (ms, action) => this.after(Math.max(ms / rate, 1), action),
      random: random.next,
    };
  }

  private after(ms: number, action: () => void): () => void {
    let isPending = true;
    const end = () => {
      if (isPending) this.timers--;
      isPending = false;
    };
    this.timers++;
    const cancel = this.time.after(ms, () => {
      end();
      if (!this.signal.aborted) action();
    });
    return () => {
      end();
      cancel();
    };
  }

  kill(): void {
    if (this.signal.aborted) return;
    this.life.abort(true);
    this.onDeath();
  }

  /** Time stands still while a process spins, so the story would hang. This ends it with an error. */
  private failIfSpinning(): void {
    if (this.instant.atMs !== this.time.nowMs) this.instant = { atMs: this.time.nowMs, steps: 0 };
    if (++this.instant.steps !== SPINNING_STEPS) return;
    this.life.abort(true);
    this.time.after(0, () => {
      throw new Error("spinning: a process goes round without ever waiting");
    });
  }

  /** `part`, as this process can use it. If `isStep`, each call to it is a step at which the process may die. */
  steps<T extends object>(part: T, isStep = true): T {
    const names = [...Object.keys(part), ...Object.getOwnPropertyNames(Object.getPrototypeOf(part))];
    const guarded =
      (name) =>
      (...args) => {
        this.failIfSpinning();
        if (isStep && --this.fuse <= 0) this.kill();
        return this.signal.aborted ? never() : part[name](...args);
      };
    const methods = names.filter((name) => !(name in Object.prototype) && typeof part[name] === "function");
    return Object.fromEntries(methods.map((name) => [name, guarded(name)])) as T;
  }
}

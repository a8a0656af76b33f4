// When to stop trusting a watch. A stream can go silent for good without closing, and no server promises bookmarks, so
// silence is never an error: the stream is opened again, and only a failure to do that is an outage.
import type { Clock } from "../base/clock.js";

/** A slower pace for a watch of which every node has one. */
export interface IdlePace {
  /** Whether little depends on it now, so that silence may last longer. */
  readonly isIdle: () => boolean;
  /** The longest time between renewals of a silent stream. */
  readonly renewMs: number;
  /** The time between lists, idle or not. Undefined keeps the usual one. */
  readonly relistMs: number | undefined;
}

export interface WatchPace {
  /** The longest time between lists, which repair what no stream reports, such as an etcd restore. */
  readonly relistMs?: number | undefined;
  /** How often a stream is checked for silence. A server that sends bookmarks sends one about every minute. */
  readonly checkMs?: number | undefined;
  readonly idle?: IdlePace | undefined;
}

/** Open the stream again from where it was, which is one request, or list first, which is two. */
export type Due = "renew" | "relist";

export const RELIST_MS = 300_000;
const CHECK_MS = 75_000;
/** The longest that a stream stays silent before it is renewed, unless it is idle. */
export const SILENT_WATCH_MS = 2 * CHECK_MS;
/** A stream that has sent this many bookmarks is expected to go on, so its silence is never just a quiet record. */
const STEADY_BOOKMARKS = 2;

/** The timetable of one watch. Each begins at a random point of it, so a fleet that fell silent together is spread out. */
export class Renewal {
  private readonly checkMs: number;
  private checkAtMs: number;
  private checks: number;
  private relistAtMs = 0;
  private heardSinceCheck = false;
  private bookmarks = 0;

  constructor(
    private readonly clock: Clock,
    private readonly pace: WatchPace,
  ) {
    this.checkMs = pace.checkMs ?? CHECK_MS;
    this.checkAtMs = clock.elapsedMs() + this.checkMs * clock.random();
    this.checks = Math.floor(1_000_000 * clock.random());
  }

  /** No stream is kept for longer than this. */
  get longestMs(): number {
    return Math.max(this.pace.relistMs ?? RELIST_MS, this.pace.idle?.relistMs ?? 0);
  }

  get isRelistDue(): boolean {
    return this.clock.elapsedMs() >= this.relistAtMs;
  }

  postponeRelist(): void {
    const { relistMs = RELIST_MS } = this.pace;
    this.relistAtMs = this.clock.elapsedMs() + relistMs * (1 - this.clock.random() / 2);
  }

  heard(what: "event" | "bookmark"): void {
    this.heardSinceCheck = true;
    if (what === "bookmark") this.bookmarks++;
  }

  /** Times a stream that opens now. Calls `end` when it has had its time, unless the returned function is called first. */
  timeStream(end: (due: Due) => void): () => void {
    const { clock } = this;
    this.heardSinceCheck = true;
    this.bookmarks = 0;
    const sleep = () => clock.after(Math.min(this.checkAtMs, this.relistAtMs) - clock.elapsedMs(), wake);
    const wake = () => {
      const due = clock.elapsedMs() >= this.checkAtMs ? this.check() : undefined;
      if (this.isRelistDue) end("relist");
      else if (due) end(due);
      else cancel = sleep();
    };
    let cancel = sleep();
    return () => cancel();
  }

  private check(): Due | undefined {
    const isSilent = !this.heardSinceCheck;
    this.heardSinceCheck = false;
    this.checks++;
    while (this.checkAtMs <= this.clock.elapsedMs()) this.checkAtMs += this.checkMs;

    const { idle } = this.pace;
    if (idle?.relistMs !== undefined) {
      this.postponeRelist();
      if (this.isTurnOf(idle.relistMs)) return "relist";
    }
    const isSuspect = !idle?.isIdle() || this.bookmarks >= STEADY_BOOKMARKS || this.isTurnOf(idle.renewMs);
    return isSilent && isSuspect ? "renew" : undefined;
  }

  /** True at one check in every `everyMs`. */
  private isTurnOf(everyMs: number): boolean {
    return this.checks % Math.max(1, Math.floor(everyMs / this.checkMs)) === 0;
  }
}

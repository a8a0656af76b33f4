import { backoffMs, Wakeup, type Clock } from "../base/clock.js";
import type { Report } from "../record/report.js";
import { formatRef, type Ref } from "../record/record.js";

export type SendReport = (ref: Ref, report: Report, signal?: AbortSignal) => Promise<void>;

/** Lets "applying" be overtaken by "ready" when an apply is quick, which halves the writes of a rollout. */
const APPLYING_DELAY_MS = 250;

/** Sends the latest report at once on a change and otherwise at its interval. It runs beside applying, never in its way. */
export class Reporter {
  latest: { readonly ref: Ref; readonly report: Report } | undefined;
  /** A record that the node has stopped following, and has yet to tell. */
  private former: Ref | undefined;
  private readonly wakeup = new Wakeup();

  constructor(
    private readonly send: SendReport | undefined,
    private readonly clock: Clock,
    private readonly onTrouble: (error: unknown) => void,
  ) {}

  /** Returns whether it differs from the last. */
  publish(ref: Ref, report: Report): boolean {
    if (JSON.stringify(this.latest) === JSON.stringify({ ref, report })) return false;
    if (this.latest && formatRef(this.latest.ref) !== formatRef(ref)) this.leave(this.latest.ref);
    this.latest = { ref, report };
    this.wakeup.notify();
    return true;
  }

  leave(ref: Ref): void {
    this.former = ref;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this;
    let failures = 0;
    for (let waitMs = Infinity; this.send;) {
      await this.wakeup.wait(clock, waitMs, signal);
      if (this.latest?.report.state === "applying") await this.wakeup.wait(clock, APPLYING_DELAY_MS, signal);
      if (signal.aborted) return;
      const everyMs = this.latest?.report.everyMs ?? Infinity;
      const sent = await this.flush({}, signal);
      failures = sent ? 0 : failures + 1;
      waitMs = sent ? everyMs * (1 - clock.random() / 5) : backoffMs(clock, failures, 500, everyMs);
    }
  }

  async flush(extra: Partial<Report>, signal?: AbortSignal): Promise<boolean> {
    const { latest, former, send } = this;
    if (!latest || !send) return true;
    const { format, node, version, everyMs } = latest.report;
    try {
      // Told once: the node may have lost its rights there, and its last report goes stale by itself.
      this.former = undefined;
      if (former && formatRef(former) !== formatRef(latest.ref))
        await send(former, { format, node, state: "left", version, everyMs }, signal).catch(this.onTrouble);
      await send(latest.ref, { ...latest.report, ...extra }, signal);
      return true;
    } catch (error) {
      if (!signal?.aborted) this.onTrouble(error);
      return false;
    }
  }
}

import { backoffMs, scoped, Wakeup, type Clock } from "../base/clock.js";
import { VERSION } from "../base/version.js";
import { sameRef } from "../fleet/group.js";
import { sideOf } from "../fleet/placement.js";
import { decodeRecord } from "../record/codec.js";
import { shortRevision } from "../record/files.js";
import type { Report } from "../record/report.js";
import { KNOWN_FEATURES, type Ref, type RolloutRecord } from "../record/record.js";
import { candidateSinceMs, storedProgress } from "../record/state.js";
import type { Condition } from "./condition.js";
import { AFTER_MOVE_MS, mayReportSeldom } from "./idling.js";
import type { Machine } from "./machine.js";
import type { Source } from "./source.js";
import { renderedRevision } from "./state.js";

export type SendReport = (ref: Ref, report: Report, signal?: AbortSignal) => Promise<void>;

/** Lets "applying" be overtaken by "ready" when an apply is quick, which halves the writes of a rollout. */
const APPLYING_DELAY_MS = 250;
const LAST_REPORT_MS = 5000;

export interface ReporterParts {
  readonly node: string;
  readonly source: Pick<Source, "lagMs">;
  readonly send?: SendReport | undefined;
  readonly clock: Clock;
  readonly host?: Report["host"];
  readonly reportEveryMs: number;
  /** While it has nothing new to say. By default, the same. */
  readonly idleReportEveryMs?: number | undefined;
}

type Said = Condition & Pick<Report, "sizing" | "inventory" | "own" | "unread" | "sandboxImage" | "rendered">;

/** The same for a node before and after its candidate is promoted. */
const gistOf = ({ side, attempt, ...rest }: Said) => JSON.stringify(rest);

/** Sends the latest report on a change, when asked, and otherwise at its interval. It is never in the way of applying. */
export class Reporter {
  private current: { readonly ref: Ref; readonly condition: Said; readonly json: string } | undefined;
  /** A record that the node has stopped following, and has yet to tell. */
  private former: Ref | undefined;
  private movedAtMs = -Infinity;
  private mayIdle = false;
  private dueAtMs = Infinity;
  /** The last that it has seen of the record's two calls for a report. */
  private calls: { readonly startedMs?: number | undefined; readonly askedAt?: string | undefined } = {};
  /** Where in each idle interval this node reports, from 0 to 1. */
  private readonly idleTurn: number;
  private readonly wakeup = new Wakeup();

  constructor(
    private readonly parts: ReporterParts,
    private readonly onTrouble: (error: unknown) => void,
  ) {
    this.idleTurn = parts.idleReportEveryMs === undefined ? 0 : parts.clock.random();
  }

  get latest(): { readonly ref: Ref; readonly report: Report } | undefined {
    return this.current && { ref: this.current.ref, report: this.reportOf(this.current.condition) };
  }

  publish({ reading, state }: Machine, said: Said): void {
    const present = state.pending ?? state.running;
    const made = said.revision && present && renderedRevision(state, present);
    const condition = { ...said, rendered: made && made !== said.revision ? shortRevision(made) : undefined };
    const { clock, reportEveryMs } = this.parts;
    const { current: before, idleEveryMs: idleBeforeMs } = this;
    const snapshot = reading.from?.view.snapshot;
    const ref = snapshot?.ref ?? before?.ref;
    if (!ref) return;
    const hasMoved = before !== undefined && !sameRef(before.ref, ref);
    if (hasMoved) {
      this.leave(before.ref);
      this.movedAtMs = clock.elapsedMs();
    }
    const json = JSON.stringify(condition);
    this.current = { ref, condition, json };
    const contents = snapshot?.ref && snapshot.contents;
    const record = contents && decodeRecord(contents).record;
    this.mayIdle = snapshot?.ref !== undefined && mayReportSeldom(contents, this.parts.node, condition.state);
    if (record) this.answerCalls(record);

    if (hasMoved || (json !== before?.json && !this.isOnlyPromoted(before?.condition, condition, record)))
      this.reportIn(condition.state === "applying" ? APPLYING_DELAY_MS : 0);
    // Many nodes may change their pace in the same instant, so each takes its own time to say so.
    else if (idleBeforeMs !== this.idleEveryMs) this.reportIn(reportEveryMs * clock.random());
  }

  leave(ref: Ref): void {
    this.former = ref;
  }

  /** Reports for as long as `work` lasts, and then once more to say that the agent has stopped. */
  async during(outer: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    let reporting: Promise<void> | undefined;
    await scoped(outer, (signal) => {
      reporting = this.run(signal);
      return work(signal);
    });
    await reporting;
    // No other report will follow, so this one must not stay fresh for as long as an idle agent's.
    const last = { stopped: true, everyMs: this.parts.reportEveryMs, promptMs: undefined };
    await scoped(undefined, (signal) =>
      Promise.race([this.flush(last, signal), this.parts.clock.sleep(LAST_REPORT_MS, signal)]),
    );
  }

  /** Undefined unless the agent is idle now, and has an interval for that. */
  private get idleEveryMs(): number | undefined {
    const { clock, idleReportEveryMs } = this.parts;
    return this.mayIdle && clock.elapsedMs() - this.movedAtMs > AFTER_MOVE_MS ? idleReportEveryMs : undefined;
  }

  private reportOf(condition: Condition): Report {
    const { node, host, source, reportEveryMs } = this.parts;
    const { idleEveryMs: everyMs } = this;
    const pace =
      everyMs === undefined ? { everyMs: reportEveryMs } : { everyMs, promptMs: reportEveryMs + (source.lagMs ?? 0) };
    const answers = this.calls.askedAt;
    return { format: 1, node, ...condition, answers, host, version: VERSION, features: KNOWN_FEATURES, ...pace };
  }

  private reportIn(ms: number): void {
    this.dueAtMs = Math.min(this.dueAtMs, this.parts.clock.elapsedMs() + ms);
    this.wakeup.notify();
  }

  /** A report that names the promoted attempt still holds, so an idle node leaves that news to its next one. */
  private isOnlyPromoted(before: Said | undefined, now: Said, record: RolloutRecord | undefined): boolean {
    if (this.idleEveryMs === undefined || before?.attempt === undefined || now.side !== "old") return false;
    return now.state === "ready" && before.attempt === record?.meta.old.attempt && gistOf(before) === gistOf(now);
  }

  /** Every idle agent reports once when a candidate starts. Those on the candidate report when a driver asks. */
  private answerCalls(record: RolloutRecord): void {
    const { node, clock, reportEveryMs } = this.parts;
    const [last, startedMs, asked] = [this.calls, candidateSinceMs(record), storedProgress(record)?.asked];
    this.calls = { startedMs, askedAt: asked?.at };
    if (startedMs !== undefined && startedMs !== last.startedMs && this.idleEveryMs !== undefined)
      this.reportIn(reportEveryMs * clock.random());
    if (asked && asked.at !== last.askedAt && sideOf(record, node) === "new")
      this.reportIn(Math.min(asked.spreadMs, reportEveryMs) * clock.random());
  }

  /** Idle agents keep to their own turns, so a fleet that reported together does not do so again an interval later. */
  private untilRegularReportMs(): number {
    const { clock, reportEveryMs } = this.parts;
    const { idleEveryMs: everyMs } = this;
    if (everyMs === undefined) return reportEveryMs * (1 - clock.random() / 5);
    return everyMs - ((clock.elapsedMs() + this.idleTurn * everyMs) % everyMs);
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { clock, send, reportEveryMs } = this.parts;
    let failures = 0;
    while (send && !signal.aborted) {
      const nowMs = clock.elapsedMs();
      const waitMs = this.dueAtMs - nowMs;
      if (waitMs > 0) {
        await this.wakeup.wait(clock, waitMs, signal);
        continue;
      }
      this.dueAtMs = Infinity;
      // Worked out now, so that it agrees with the interval that this report states.
      const regularAtMs = nowMs + this.untilRegularReportMs();
      const sent = await this.flush({}, signal);
      failures = sent ? 0 : failures + 1;
      this.reportIn(sent ? regularAtMs - clock.elapsedMs() : backoffMs(clock, failures, 500, reportEveryMs));
    }
  }

  private async flush(extra: Partial<Report>, signal: AbortSignal): Promise<boolean> {
    const { latest, former } = this;
    const { send } = this.parts;
    if (!latest || !send) return true;
    try {
      // Told once: the node may have lost its rights there, and its last report goes stale by itself.
      this.former = undefined;
      if (former && !sameRef(former, latest.ref))
        await send(former, this.reportOf({ state: "left" }), signal).catch(this.onTrouble);
      await send(latest.ref, { ...latest.report, ...extra }, signal);
      return true;
    } catch (error) {
      if (!signal.aborted) this.onTrouble(error);
      return false;
    }
  }
}

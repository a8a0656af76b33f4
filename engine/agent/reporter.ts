import { backoffMs, scoped, Wakeup, type Clock } from "../base/clock.js";
import { VERSION } from "../base/version.js";
import { sameRef } from "../fleet/group.js";
import { bucketOf, selects } from "../fleet/placement.js";
import { shortRevision } from "../record/files.js";
import type { Report } from "../record/report.js";
import { KNOWN_FEATURES, type Ref } from "../record/record.js";
import { FULL } from "../record/share.js";
import { storedProgress } from "../record/state.js";
import type { Choice } from "./choice.js";
import type { Condition } from "./condition.js";
import { AFTER_MOVE_MS, leavesNodesIdle } from "./idling.js";
import type { Machine } from "./machine.js";
import type { Source } from "./source.js";
import { renderedRevision } from "./state.js";

export type SendReport = (ref: Ref, report: Report, signal?: AbortSignal) => Promise<void>;

/** Lets "applying" be overtaken by "ready" when an apply is quick, which halves the writes of a rollout. */
const APPLYING_DELAY_MS = 250;
const LAST_REPORT_MS = 5000;
/** A store stamps reports in whole seconds, so one sent sooner into a bake may seem to be from before it. */
const INTO_BAKE_MS = 1000;

export interface ReporterParts {
  readonly node: string;
  readonly source: Pick<Source, "lagMs">;
  readonly send?: SendReport | undefined;
  readonly clock: Clock;
  readonly host?: Report["host"];
  readonly reportEveryMs: number;
  /** While there is no candidate. By default, the same. */
  readonly idleReportEveryMs?: number | undefined;
}

type Said = Condition & Pick<Report, "sizing" | "inventory" | "own" | "unread" | "sandboxImage" | "rendered">;

/** The same for a node before and after its candidate is promoted. */
const gistOf = ({ side, attempt, ...rest }: Said) => JSON.stringify(rest);

/** Sends the latest report at once on a change and otherwise at its interval. It runs beside applying, never in its way. */
export class Reporter {
  private current: { readonly ref: Ref; readonly condition: Said; readonly json: string } | undefined;
  /** A record that the node has stopped following, and has yet to tell. */
  private former: Ref | undefined;
  private movedAtMs = -Infinity;
  private recordIsIdle = false;
  private dueAtMs = Infinity;
  /** The last bake that it has seen begin, and when it will report for that. */
  private bake: { readonly began?: string; dueAtMs: number } = { dueAtMs: Infinity };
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
    this.recordIsIdle = snapshot?.ref !== undefined && leavesNodesIdle(snapshot.contents);
    this.noteBake(reading.choice);

    const paceHasChanged = idleBeforeMs !== this.idleEveryMs;
    const isOnlyPromoted =
      paceHasChanged && this.recordIsIdle && before && gistOf(before.condition) === gistOf(condition);
    const hasChanged = hasMoved || (json !== before?.json && !isOnlyPromoted);
    if (hasChanged) this.reportIn(condition.state === "applying" ? APPLYING_DELAY_MS : 0);
    // Every node hears in the same instant that a candidate has come or gone, so each takes its own time to say so.
    else if (paceHasChanged) this.reportIn(reportEveryMs * clock.random());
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
    return this.recordIsIdle && clock.elapsedMs() - this.movedAtMs > AFTER_MOVE_MS ? idleReportEveryMs : undefined;
  }

  private reportOf(condition: Condition): Report {
    const { node, host, source, reportEveryMs } = this.parts;
    const { idleEveryMs: everyMs } = this;
    const pace =
      everyMs === undefined ? { everyMs: reportEveryMs } : { everyMs, promptMs: reportEveryMs + (source.lagMs ?? 0) };
    return { format: 1, node, ...condition, host, version: VERSION, features: KNOWN_FEATURES, ...pace };
  }

  private reportIn(ms: number): void {
    this.dueAtMs = Math.min(this.dueAtMs, this.parts.clock.elapsedMs() + ms);
    this.wakeup.notify();
  }

  /**
   * A stage waits to hear from the nodes that it added. If its bake is too short to hold their next regular reports,
   * they report as it ends. They share out the time as a whole fleet would share a third of its interval: with 30 s,
   * a stage of half the fleet takes 5 s, which is the rate of kubelets' own Leases.
   */
  private noteBake(choice: Choice): void {
    if (choice.kind !== "take" || choice.side !== "new") return;
    const { node, clock, reportEveryMs } = this.parts;
    const { meta, cutoff } = choice.record;
    const { baking: began, bakeMs, from = 0 } = storedProgress(choice.record) ?? {};
    if (began === undefined || began === this.bake.began || bakeMs === undefined) return;
    this.bake = { began, dueAtMs: Infinity };
    if (bakeMs >= reportEveryMs + INTO_BAKE_MS || selects(from, bucketOf(node, meta))) return;
    const spreadMs = ((cutoff - from) / FULL) * (reportEveryMs / 3);
    this.bake.dueAtMs = clock.elapsedMs() + Math.max(bakeMs - spreadMs, INTO_BAKE_MS) + spreadMs * clock.random();
    this.wakeup.notify();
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
      const waitMs = Math.min(this.dueAtMs, this.bake.dueAtMs) - nowMs;
      if (waitMs > 0) {
        await this.wakeup.wait(clock, waitMs, signal);
        continue;
      }
      this.dueAtMs = Infinity;
      if (this.bake.dueAtMs <= nowMs) this.bake.dueAtMs = Infinity;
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

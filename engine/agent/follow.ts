import { Wakeup, type Clock } from "../base/clock.js";
import type { Files } from "../record/files.js";
import type { SideName } from "../record/record.js";
import { VERSION } from "../base/version.js";
import { conditionOf } from "./condition.js";
import type { Choice } from "./choice.js";
import { desired, settled, withFailure } from "./fallback.js";
import { Intake } from "./intake.js";
import { Reporter, type SendReport } from "./reporter.js";
import type { Source } from "./source.js";
import { cachedFiles, NO_STATE, trimmed, withCached, type Aim } from "./state.js";

/** The files that this node should run now. */
export interface Update {
  readonly side: SideName;
  readonly revision: string;
  readonly files: Files;
  /** Says that they are in use and working. Until then the node counts as still updating, and no stage passes. */
  healthy(): void;
  /** Says that they do not work, now or at any later time. The next update is the files to go back to. */
  fail(message: string): void;
}

export interface FollowParts {
  readonly node: string;
  readonly source: Source;
  readonly clock: Clock;
  readonly send?: SendReport | undefined;
  readonly reportEveryMs: number;
  /** Hears why the node is holding, and of trouble in reading or reporting. */
  readonly onWarning?: ((message: string) => void) | undefined;
}

/** A hold may end with no new sighting, when a missing revision turns up. */
const RECHECK_MS = 5000;

/** The agent's rules for a program that takes its config in memory. What it remembers lasts as long as the loop. */
export async function* followSource(parts: FollowParts, outer?: AbortSignal): AsyncGenerator<Update, void> {
  const { node, source, clock } = parts;
  const stop = new AbortController();
  const abort = () => stop.abort();
  const wakeup = new Wakeup();
  const intake = new Intake(source, node, clock, wakeup.notify);
  let warned: string | undefined;
  const warn = (message: string | undefined) => {
    if (message !== undefined && message !== warned) parts.onWarning?.(message);
    warned = message;
  };
  const reporter = new Reporter(parts.send, clock, (error) => warn(`Cannot report: ${String(error)}`));
  let state = NO_STATE;
  let choice: Choice | undefined;
  let unhealthy: string | undefined;

  const publish = () => {
    const ref = intake.sighting?.ref;
    const working = state.running?.proven === false && unhealthy === undefined;
    const condition =
      choice && conditionOf(state, choice, { working, unhealthy, obstacle: undefined, drift: [], repaired: [] });
    if (ref && condition)
      reporter.publish(ref, { format: 1, node, ...condition, version: VERSION, everyMs: parts.reportEveryMs });
  };
  // Verdicts wait here while a decision is being made, so that neither overwrites the other.
  const verdicts: (() => void)[] = [];
  let deciding = false;
  const verdict = (revision: string, judge: (running: Aim) => void) => {
    verdicts.push(() => state.running?.revision === revision && judge(state.running));
    if (!deciding) hear();
    wakeup.notify();
  };
  const hear = () => {
    for (const judge of verdicts.splice(0)) judge();
    publish();
  };
  const updateOf = ({ side, revision }: Aim, files: Files): Update => ({
    side,
    revision,
    files,
    healthy: () =>
      verdict(revision, (running) => {
        unhealthy = undefined;
        state = settled(state, running, true);
      }),
    fail: (message) =>
      verdict(revision, (running) => {
        unhealthy = message;
        // With nothing that ran well to go back to, an old side stays, and is reported as unhealthy.
        const hasRefuge = running.side === "new" || (state.good !== NO_STATE.good && state.good !== revision);
        if (hasRefuge) state = withFailure(state, running, { code: "probe-failed", message }, false);
      }),
  });

  outer?.addEventListener("abort", abort);
  if (outer?.aborted) abort();
  void source.watch(intake, stop.signal);
  const reporting = reporter.run(stop.signal);
  try {
    while (!stop.signal.aborted) {
      deciding = true;
      const intaken = await intake.decide(state);
      ({ state, choice } = intaken);
      deciding = false;
      hear();
      if (intake.sighting ?? intake.error) warn(choice.kind === "hold" ? choice.reason.message : intake.error);

      const aim = desired(state, choice, intake.error === undefined);
      const files = aim && (cachedFiles(state, aim.revision) ?? intaken.candidate);
      const { running } = state;
      if (aim && files && aim.key !== running?.key) {
        const same = aim.revision === running?.revision;
        state = trimmed(
          settled(withCached(state, aim.revision, files), aim, same && running.proven && unhealthy === undefined),
        );
        if (!same) unhealthy = undefined;
        publish();
        if (!same) yield updateOf(aim, files);
      } else await wakeup.wait(clock, choice.kind === "hold" ? RECHECK_MS : Infinity, stop.signal);
    }
  } finally {
    outer?.removeEventListener("abort", abort);
    abort();
    await reporting;
    await reporter.flush({ stopped: true });
  }
}

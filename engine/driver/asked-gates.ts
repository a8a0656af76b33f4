// The gates that have to be asked: a strategy's queries, and a driver's own. They answer beside the driver's loop, so
// that a slow one delays neither a rollback nor another gate's answer.
import { scoped, withDeadline } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { clip } from "../base/text.js";
import { bakeMsOf } from "../fleet/stages.js";
import { OUTCOMES, wait, type Gate, type Question, type Verdict } from "../gates/verdict.js";
import { namesOf } from "../health/node-health.js";
import { percentOf } from "../record/share.js";
import { WORKLOAD } from "../record/strategy-schema.js";
import { patienceMsOf } from "../store/keep-looking.js";
import { isStopped, type GateContext, type Judge, type Request } from "./judge.js";
import { metricGates } from "./metric-gates.js";
import { judgesWorkload } from "./workload/workload-gate.js";

/** The loop waits this long for answers, so that quick gates are heard together and the most severe one wins. */
const QUICK_ANSWER_MS = 1000;

/** One question, put again and again to the same gates. Answers to another question do not count for it. */
interface Round {
  readonly key: string;
  readonly verdicts: Verdict[];
  readonly unanswered: Set<number>;
  readonly stop: AbortController;
  dueMs: number;
}

function gatesToAsk({ use, metrics, gates = [] }: GateContext, { strategy, progress, nowMs }: Request): Gate[] {
  const stageAgeMs = nowMs - Date.parse(progress.resumed ?? progress.entered);
  return use === "drive" ? [...metricGates(strategy.spec, metrics, stageAgeMs), ...gates] : [];
}

export class AskedGates implements Judge {
  private round: Round | undefined;

  constructor(private readonly context: GateContext) {}

  /** Until a gate gives a new answer, its last one stands. */
  async judge(request: Request): Promise<Verdict[]> {
    const { progress, strategy, nowMs, earlier } = request;
    const gates = gatesToAsk(this.context, request);
    // They begin with the first bake, since before it no node can have been affected.
    if (gates.length === 0 || (progress.baking === undefined && progress.from === 0)) return [];
    const question = this.questionAt(request);
    const names = gates.map(({ name }) => name);
    const key = JSON.stringify([progress.goal, progress.baking, progress.resumed, question.baked, names]);
    if (this.round?.key !== key) {
      this.close();
      const verdicts = names.map((gate) => ({ gate, ...wait("It has not answered yet.") }));
      this.round = { key, verdicts, unanswered: new Set(), stop: new AbortController(), dueMs: nowMs };
    }
    const { round } = this;
    if (nowMs >= round.dueMs && !isStopped(earlier)) {
      const { target, fleet } = this.context;
      const everyMs = Math.min(15_000, Math.max(1000, bakeMsOf(strategy, progress) / 2));
      round.dueMs = nowMs + everyMs;
      void target.clock.sleep(everyMs, round.stop.signal).then(fleet.wakeup.notify);
      const answers = gates.map((gate, index) => this.ask(round, gate, index, question, patienceMsOf(request.record)));
      await scoped(undefined, (done) =>
        Promise.race([Promise.all(answers), target.clock.sleep(QUICK_ANSWER_MS, done)]),
      );
    }
    return [...round.verdicts];
  }

  close(): void {
    this.round?.stop.abort();
  }

  private questionAt({ record, strategy, health, nowMs, bakeEndsMs }: Request): Question {
    const running = health.new.filter(({ state }) => strategy.evidence === "none" || state === "updated");
    return {
      ...this.context.target.ref,
      attempt: record.meta.attempt,
      revision: record.meta.new?.revision ?? "",
      percent: percentOf(record.cutoff),
      baked: nowMs >= bakeEndsMs,
      nodes: { new: namesOf(running), old: namesOf(health.old) },
    };
  }

  /** An error, no answer in time, or an answer that is none of the outcomes, means wait. */
  private async ask(round: Round, gate: Gate, index: number, question: Question, deadlineMs: number): Promise<void> {
    if (round.unanswered.has(index)) return;
    const { target, fleet } = this.context;
    round.unanswered.add(index);
    try {
      const judge = async (signal: AbortSignal) => gate.judge(question, signal);
      const { outcome, reason, compared } = await withDeadline(
        target.clock,
        deadlineMs,
        "It",
        round.stop.signal,
        judge,
      );
      if (!OUTCOMES.includes(outcome)) throw new Error(`Its answer is not one of ${OUTCOMES.join(", ")}.`);
      round.verdicts[index] = { gate: gate.name, outcome, reason: clip(reason, 500), compared };
    } catch (error) {
      round.verdicts[index] = { gate: gate.name, ...wait(clip(messageOf(error), 500)) };
    }
    round.unanswered.delete(index);
    fleet.wakeup.notify();
  }
}

/** Says "wait" for each gate that the strategy or the driver's own options require, and the driver lacks. */
export function requiredGates(context: GateContext): Judge {
  return {
    judge(request) {
      const { spec } = request.strategy;
      const workload = judgesWorkload(context.target, request.record) ? [WORKLOAD] : [];
      const present = ["reports", "nodes", ...workload, ...gatesToAsk(context, request).map(({ name }) => name)];
      // A strategy may turn off what the controller requires. A person's step passes no stage, so it asks no gates.
      const applies = (gate: string) => (gate === WORKLOAD ? spec.workload !== false : context.use === "drive");
      return [...new Set([...(spec.require ?? []), ...(context.require ?? [])])]
        .filter((gate) => applies(gate) && !present.includes(gate))
        .map((gate) => ({ gate, ...wait(`It is required, and this driver has only: ${present.join(", ")}.`) }));
    },
  };
}

// Asks gates beside the driver's loop, so that a slow one delays neither a rollback nor another gate's answer.
import { scoped, withDeadline, type Clock } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { clip } from "../base/text.js";
import { OUTCOMES, wait, type Gate, type Question, type Verdict } from "../gates/verdict.js";
import type { Asked } from "./step.js";

/** The loop waits this long for answers, so that quick gates are heard together and the most severe one wins. */
const QUICK_ANSWER_MS = 1000;

/** One question, put again and again to the same gates. Answers to another question do not count for it. */
interface Round extends Asked {
  readonly key: string;
  readonly verdicts: Verdict[];
  readonly unanswered: Set<number>;
  readonly stop: AbortController;
}

const keyOf = (stage: string, gates: readonly Gate[]) => JSON.stringify([stage, gates.map(({ name }) => name)]);

export class GateAsker {
  private round: Round | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onAnswer: () => void,
  ) {}

  /** Undefined when there are no gates, and null when they have not been asked about this stage. */
  answers(stage: string, gates: readonly Gate[]): Asked | null | undefined {
    if (gates.length === 0) return undefined;
    return this.round?.key === keyOf(stage, gates) ? this.round : null;
  }

  /** Asks each gate that is not still working on an answer. Until it gives one, its last verdict stands. */
  async ask(stage: string, gates: readonly Gate[], question: Question, times: { atMs: number; deadlineMs: number }) {
    const round = { ...this.roundFor(stage, gates, question.baked), atMs: times.atMs };
    this.round = round;
    const answers = gates.map(async (gate, index) => {
      if (round.unanswered.has(index)) return;
      round.unanswered.add(index);
      round.verdicts[index] = await this.verdictOf(gate, question, times.deadlineMs, round.stop.signal);
      round.unanswered.delete(index);
      this.onAnswer();
    });
    await scoped(undefined, (done) => Promise.race([Promise.all(answers), this.clock.sleep(QUICK_ANSWER_MS, done)]));
  }

  withdrawQuestions(): void {
    this.round?.stop.abort();
  }

  private roundFor(stage: string, gates: readonly Gate[], baked: boolean): Omit<Round, "atMs"> {
    const key = keyOf(stage, gates);
    if (this.round?.key === key && this.round.baked === baked) return this.round;
    this.withdrawQuestions();
    const verdicts = gates.map(({ name }) => ({ gate: name, ...wait("It has not answered yet.") }));
    return { key, baked, verdicts, unanswered: new Set(), stop: new AbortController() };
  }

  /** An error, no answer in time, or an answer that is none of the outcomes, means wait. */
  private async verdictOf(gate: Gate, question: Question, deadlineMs: number, stop: AbortSignal): Promise<Verdict> {
    try {
      const judge = async (signal: AbortSignal) => gate.judge(question, signal);
      const { outcome, reason, compared } = await withDeadline(this.clock, deadlineMs, "It", stop, judge);
      if (!OUTCOMES.includes(outcome)) throw new Error(`Its answer is not one of ${OUTCOMES.join(", ")}.`);
      return { gate: gate.name, outcome, reason: clip(reason, 500), compared };
    } catch (error) {
      return { gate: gate.name, ...wait(clip(messageOf(error), 500)) };
    }
  }
}

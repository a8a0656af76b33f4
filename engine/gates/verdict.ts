/** Least severe first. */
export const OUTCOMES = ["abstain", "pass", "wait", "pause", "fail"] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** One side of a compared metric. */
export interface Spread {
  readonly nodes: number;
  /** The least value, the quartiles and the greatest. */
  readonly quartiles: readonly number[];
}

/** A pod that a kubelet failed while it ran the candidate. No rollback brings it back. */
export interface LostPod {
  /** `namespace/name`. */
  readonly pod: string;
  readonly node: string;
  readonly reason: string;
  readonly hasController: boolean;
}

export interface Answer {
  readonly outcome: Outcome;
  readonly reason: string;
  readonly compared?: { readonly new: Spread; readonly old: Spread } | undefined;
  readonly lost?: readonly LostPod[] | undefined;
}

export interface Verdict extends Answer {
  readonly gate: string;
}

const answer =
  (outcome: Outcome) =>
  (reason: string): Answer => ({ outcome, reason });
export const abstain = answer("abstain");
export const pass = answer("pass");
export const wait = answer("wait");
export const pause = answer("pause");
export const fail = answer("fail");

/** The first of the most severe. */
export function mostSevere<T extends Answer>(verdicts: readonly T[]): T | undefined {
  return verdicts.toSorted((a, b) => OUTCOMES.indexOf(b.outcome) - OUTCOMES.indexOf(a.outcome))[0];
}

/** What a gate is asked about. It is also the JSON that a webhook or command gate receives. */
export interface Question {
  readonly name: string;
  readonly namespace: string;
  readonly attempt: number;
  readonly revision: string;
  readonly percent: number;
  /** False while the stage is still baking. Only a pass given when it is true lets the stage through. */
  readonly baked: boolean;
  /** Nodes that run each side now. */
  readonly nodes: { readonly new: readonly string[]; readonly old: readonly string[] };
}

/** A check of your own. One that throws has answered "wait". */
export interface Gate {
  readonly name: string;
  judge(question: Question, signal: AbortSignal): Answer | Promise<Answer>;
}

// What admit.ts gives a gate, and what it needs of one.
import type { Finding, Look } from "../gates/look.js";
import type { Metrics } from "../gates/promql.js";
import type { Answer, Gate, Verdict } from "../gates/verdict.js";
import type { FleetCache } from "../health/fleet-cache.js";
import type { Target } from "../store/target.js";

export interface GateOptions {
  readonly metrics?: Metrics | undefined;
  readonly gates?: readonly Gate[] | undefined;
  /** For test pods, in place of an image that the node has. It must stay Ready or exit 0. */
  readonly testImage?: string | undefined;
  /** Gates without which this driver waits, besides those that a strategy requires. */
  readonly require?: readonly string[] | undefined;
  /** Pace, but let no gate stop the advance. */
  readonly force?: boolean | undefined;
  readonly onTrouble?: ((message: string) => void) | undefined;
}

export interface GateContext extends GateOptions {
  readonly target: Target;
  readonly fleet: FleetCache;
  /**
   * - `drive`: a driver that passes stages by itself.
   * - `follow`: a driver that takes a person's step to its end. It asks no gates.
   * - `step`: one look before a person's step, which such a driver will follow.
   * - `glance`: one look, which writes nothing.
   */
  readonly use: "drive" | "follow" | "step" | "glance";
}

export interface Request extends Look {
  /** The nodes of a slice that is about to go out. Undefined at any other look. */
  readonly entering: readonly string[] | undefined;
  /** The verdicts of the gates before this one. */
  readonly earlier: readonly (Finding & Verdict)[];
  readonly signal: AbortSignal;
}

/** Nothing, a finding, or one for each of several gates that a strategy names. */
type Findings = Finding | undefined | (Finding & Verdict)[];

export interface Judge {
  judge(request: Request): Findings | Promise<Findings>;
  /** After a rollback: a new answer, if more has come to light since. */
  lastWord?(signal: AbortSignal): Promise<Answer | undefined>;
  close?(): void | Promise<void>;
}

export const isStopped = (answers: readonly Answer[]) =>
  answers.some(({ outcome }) => outcome === "fail" || outcome === "pause");

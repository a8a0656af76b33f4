// Every gate, in one list. A driver waits on their verdicts, a person's verb refuses on them, and `plan` prints them.
import { HashrollError } from "../base/errors.js";
import { clip } from "../base/text.js";
import { nodesGate, outsidersGate, reportsGate, revertGate, windowGate } from "../gates/fleet-gates.js";
import { JoinersGate } from "../gates/joiners.js";
import { firmWait, type Finding, type Look } from "../gates/look.js";
import type { Verdict } from "../gates/verdict.js";
import { purposeOf } from "../record/purpose.js";
import { AskedGates, requiredGates } from "./asked-gates.js";
import { FitGate } from "./fit/fit-gate.js";
import type { GateContext, Judge, Request } from "./judge.js";
import { TestPodGate } from "./test-pod/test-pod-gate.js";
import { WorkloadGate } from "./workload/workload-gate.js";

interface GateRow {
  readonly open: (context: GateContext) => Judge;
  /**
   * What a "wait" of this gate holds up.
   * - `stage`: the end of the stage, until the deadline.
   * - `slice`: that, and every slice.
   * - `all`: those, and also the start of the bake and the end of a person's step.
   * - `schedule`: every slice, with no deadline.
   */
  readonly holds: "stage" | "slice" | "all" | "schedule";
  /** Its reasons do not read well without its name. */
  readonly isNamed?: boolean;
  /** The code of the error, and the remedy, when it stops a person's verb. */
  readonly refusal?: readonly [code: string, remedy: string];
}

const pure = (judge: (look: Look) => Finding | undefined) => (): Judge => ({ judge });
const FAILED = ["nodes-failed", "rollout rollback"] as const;

/** In the order in which they are judged. To add a gate, give it a row here and name it in record/purpose.ts. */
const GATES: Readonly<Record<string, GateRow>> = {
  revert: { open: pure(revertGate), holds: "stage" },
  reports: { open: pure(reportsGate), holds: "stage" },
  nodes: { open: pure(nodesGate), holds: "stage" },
  joiners: { open: () => new JoinersGate(), holds: "stage" },
  outsiders: {
    open: pure(outsidersGate),
    holds: "slice",
    refusal: ["outsiders", "Add them to the fleet or stop them"],
  },
  window: { open: pure(windowGate), holds: "schedule", refusal: ["window", "Wait"] },
  fit: {
    open: (context) => new FitGate(context),
    holds: "slice",
    isNamed: true,
    refusal: ["no-room", "Move pods away (kubectl drain NODE)"],
  },
  workload: { open: (context) => new WorkloadGate(context), holds: "slice", isNamed: true },
  asked: { open: (context) => new AskedGates(context), holds: "stage", isNamed: true },
  required: { open: requiredGates, holds: "slice", isNamed: true },
  // Last, so that it cordons no node for a slice that another gate holds up.
  "test-pod": { open: (context) => new TestPodGate(context), holds: "all", isNamed: true },
};

/** A gate's finding, with what follows from its row. */
export interface Ruling extends Finding, Verdict, Required<Pick<GateRow, "holds" | "refusal">> {
  /** The reason, as a sentence that stands alone. */
  readonly message: string;
}

/** A gate that cannot read its evidence has not passed. */
function unjudged(error: unknown) {
  if (!(error instanceof HashrollError)) throw error;
  return { ...firmWait(clip(error.message, 500)), error };
}

/** The gates of one attempt. Some remember what they saw at earlier looks. */
export class Gates {
  private readonly gates;

  constructor(context: GateContext) {
    this.gates = Object.entries(GATES).map(([name, row]) => ({ name, row, judge: row.open(context) }));
  }

  /** `entering` names the nodes of a slice that is about to go out. A gate with nothing to say gives no ruling. */
  async admit(look: Look, entering: Request["entering"], signal: AbortSignal): Promise<Ruling[]> {
    const rulings: Ruling[] = [];
    const wanted = purposeOf(look.record).gates;
    for (const { name, row, judge } of this.gates.filter((gate) => wanted.includes(gate.name))) {
      const judging = async () => judge.judge({ ...look, entering, earlier: rulings, signal });
      for (const finding of [(await judging().catch(unjudged)) ?? []].flat()) {
        const { gate, reason } = { gate: name, ...finding };
        const message = row.isNamed ? `Gate ${gate}: ${reason}` : reason;
        rulings.push({ ...finding, gate, message, holds: row.holds, refusal: row.refusal ?? FAILED });
      }
    }
    return rulings;
  }

  /** After a rollback: the verdicts again, with whatever more has come to light. */
  async lastWord(verdicts: readonly Verdict[], signal: AbortSignal): Promise<readonly Verdict[]> {
    for (const { name, judge } of this.gates) {
      const answer = await judge.lastWord?.(signal);
      if (answer) verdicts = verdicts.map((verdict) => (verdict.gate === name ? { gate: name, ...answer } : verdict));
    }
    return verdicts;
  }

  async close(): Promise<void> {
    for (const { judge } of this.gates) await judge.close?.();
  }
}

/** What `status` and `plan` show. A closed window is shown among the waits, and at 0% only an obstacle is news. */
export function verdictsOf({ record }: Look, rulings: readonly Ruling[]): Verdict[] {
  return rulings
    .filter(({ holds, outcome }) => holds !== "schedule" && (record.cutoff > 0 || outcome !== "abstain"))
    .map(({ gate, outcome, reason, compared, lost }) => ({ gate, outcome, reason, compared, lost }));
}

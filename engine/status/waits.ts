// What stands between a rollout and its next step, and until when. Pure.
import { isDriverAlive, type Ledger } from "../gates/ledger.js";
import { isReverting } from "../record/purpose.js";
import type { RolloutRecord } from "../record/record.js";
import { formatPercent, FULL } from "../record/share.js";
import { holdsOn, isMoving, storedProgress, type HoldKind } from "../record/state.js";
import { describeWindows, readableStrategy } from "../record/strategy.js";
import { nextOpeningMs } from "../record/window.js";
import type { StageView } from "./stages.js";

export interface Wait {
  /** "gates" is whatever the driver is held up by: nodes that have not settled, or a gate that says wait. */
  readonly kind: "driver" | "approval" | "resume" | "rollback" | "gates" | "bake" | "window" | "wave";
  readonly message: string;
  /** When it ends or, for "gates", when the driver gives up. Null where that is up to a person. */
  readonly until: string | null;
}

export interface WaitFacts {
  readonly record: RolloutRecord;
  readonly ledger: Ledger | undefined;
  readonly stages: readonly StageView[];
  readonly nowMs: number;
  readonly isFleetEmpty: boolean;
}

export const EMPTY_FLEET =
  "The fleet is empty: no Node is in this group, or matches its selector. The first to join is the canary.";

const iso = (ms: number) => new Date(ms).toISOString();

const hasDriver = ({ record, ledger, nowMs }: WaitFacts) => isDriverAlive(record, ledger, nowMs);

/** What ends the holds, in the order in which to do it. */
const WAYS_ON: readonly (readonly [holds: HoldKind[], Wait["kind"], message: string])[] = [
  [["freeze"], "resume", "A person must end the freeze: rollout unfreeze"],
  [["patch", "gate", "person"], "resume", "A person must resume it or roll it back."],
  [["approval"], "approval", "A person must approve the next stage: rollout resume"],
  [["wave"], "wave", "Its wave of clusters has not begun: rollout run --contexts WAVES"],
];

function forHolds({ record }: WaitFacts): Wait[] {
  if (isReverting(record))
    return [{ kind: "resume", message: "A person must go on with it: rollout revert", until: null }];
  const needed = WAYS_ON.filter(([kinds]) => holdsOn(record).some(({ kind }) => kinds.includes(kind)));
  return needed.map(([, kind, message]) => ({ kind, message, until: null }));
}

function forDriver(facts: WaitFacts): Wait | undefined {
  if (hasDriver(facts)) return undefined;
  const { meta, cutoff } = facts.record;
  const remedy = meta.auto ? "Check that the controller is running, and read its log." : "To drive it: rollout run";
  const message = `No driver is running, so no gate is judged and it stays at ${formatPercent(cutoff)}. ${remedy}`;
  return { kind: "driver", message, until: null };
}

function forGates(facts: WaitFacts): Wait | undefined {
  const { ledger, record } = facts;
  const isOfThisStage = ledger !== undefined && ledger.at >= (storedProgress(record)?.entered ?? "");
  if (!isOfThisStage || ledger.deadline === undefined || !hasDriver(facts)) return undefined;
  return { kind: "gates", message: ledger.activity, until: ledger.deadline };
}

const bakeLeftMs = ({ stages }: WaitFacts) => stages.find(({ state }) => state === "current")?.bakeLeftMs ?? 0;

function forBake(facts: WaitFacts): Wait | undefined {
  if (bakeLeftMs(facts) === 0) return undefined;
  const message = `The stage at ${formatPercent(facts.record.cutoff)} is baking.`;
  return { kind: "bake", message, until: iso(facts.nowMs + bakeLeftMs(facts)) };
}

/** A window holds back only a rise, and the next one comes no sooner than the end of the bake. */
function forWindow(facts: WaitFacts): Wait | undefined {
  const strategy = readableStrategy(facts.record);
  if (!strategy || facts.record.cutoff >= FULL) return undefined;
  const risesAtMs = facts.nowMs + bakeLeftMs(facts);
  const opensAtMs = nextOpeningMs(strategy.windows, strategy.timeZone, risesAtMs);
  if (opensAtMs === risesAtMs) return undefined;
  const message = `The next step falls outside the time window: ${describeWindows(strategy)}.`;
  return { kind: "window", message, until: iso(opensAtMs) };
}

export function waitsOf(facts: WaitFacts): Wait[] {
  const known = (waits: (Wait | undefined)[]) => waits.filter((wait) => wait !== undefined);
  const { state } = facts.record;
  if (state.name === "stable" || state.name === "rolled-back") return [];
  if (!isMoving(facts.record)) return forHolds(facts);
  if (state.name === "progressing" && facts.isFleetEmpty) {
    const undriven = facts.record.meta.auto ? "" : " To drive it then: rollout run";
    return [{ kind: "gates", message: EMPTY_FLEET + undriven, until: null }];
  }
  if (state.name === "progressing") return known([forDriver(facts), forGates(facts), forBake(facts), forWindow(facts)]);
  const message = `Nodes are going back in slices, down to ${formatPercent(state.retreat.goal)}.`;
  return known([forDriver(facts), { kind: "rollback", message, until: null }]);
}

// Between `rollout.json` as it is stored, and a record's state, holds and marks. Every stored form is read here.
import { LIMITS } from "../base/limits.js";
import type { StoredMeta } from "./meta-schema.js";
import type { Holds, Mark, Reason, RolloutRecord, State } from "./record.js";
import { holdsOn, phaseOf, reasonOf, storedProgress, type HoldKind } from "./state.js";

const PATCHED: Reason = { code: "patched", message: "The percentage was set by hand." };
const NO_REASON: Reason = { code: "person", message: "" };
/** For a pause that was stored with a `reason` and no `holds`. Any other code is a gate's. */
const KIND_OF_CODE = new Map<string, HoldKind>([
  ["person", "person"],
  ["rollback", "person"],
  ["approval", "approval"],
  ["wave", "wave"],
  ["frozen", "freeze"],
]);

function readState({ new: candidate, phase, progress, retreat, reason = NO_REASON }: StoredMeta, isPatched: boolean) {
  if (!candidate) return { name: "stable" } as const;
  if (retreat) return { name: "rolling-back", retreat, reason } as const;
  if (isPatched) return { name: "progressing" } as const;
  return phase === "rolled-back" ? ({ name: phase, reason } as const) : ({ name: "progressing", progress } as const);
}

function readHolds({ phase, holds = [], reason = NO_REASON, frozen }: StoredMeta, state: State): Holds {
  const isUnexplained = state.name === "progressing" && phase === "paused" && holds.length === 0;
  const listed = isUnexplained ? [{ ...reason, kind: KIND_OF_CODE.get(reason.code) ?? "gate" }] : holds;
  const ofAttempt = state.name === "stable" || phase === "progressing" ? [] : listed;
  return { ...Object.fromEntries(ofAttempt.map(({ kind, ...why }) => [kind, why])), freeze: frozen };
}

/** Version 0.1.0 stored these two keys in strategies. They mean nothing. */
function withoutMarkers(strategy: unknown): unknown {
  if (typeof strategy !== "object" || strategy === null || Array.isArray(strategy)) return strategy;
  return Object.fromEntries(Object.entries(strategy).filter(([key]) => key !== "frozen" && key !== "reverting"));
}

export function fromStored(stored: StoredMeta, cutoff: number): Pick<RolloutRecord, "meta" | "state" | "holds"> {
  const { phase, reason, written, progress, retreat, holds, frozen, rejected = [], bad = [], ...rest } = stored;
  const isPatched = stored.new !== undefined && written !== undefined && written !== cutoff;
  const state = readState(stored, isPatched);
  const marked = (revisions: readonly string[], mark: Mark) => revisions.map((each) => [each, mark] as const);
  const marks = new Map([...marked(rejected, "rolled-back"), ...marked(bad, "bad")]);
  return {
    meta: { ...rest, marks, standing: withoutMarkers(rest.standing), strategy: withoutMarkers(rest.strategy) },
    state,
    holds: { ...readHolds(stored, state), ...(isPatched && { patch: PATCHED }) },
  };
}

export function toStored(record: RolloutRecord): StoredMeta {
  const { marks, ...meta } = record.meta;
  const listOf = <T>(items: T[]) => (items.length > 0 ? items : undefined);
  const marked = (mark: Mark, most: number) =>
    listOf([...marks.keys()].filter((r) => marks.get(r) === mark).slice(-most));
  return {
    ...meta,
    phase: phaseOf(record),
    reason: "reason" in record.state ? record.state.reason : reasonOf(record),
    holds: listOf(holdsOn(record)),
    frozen: record.holds.freeze,
    written: record.cutoff,
    progress: storedProgress(record),
    retreat: record.state.name === "rolling-back" ? record.state.retreat : undefined,
    rejected: marked("rolled-back", LIMITS.keptRevisions),
    bad: marked("bad", LIMITS.ancestors),
  };
}

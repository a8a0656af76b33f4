// What follows from a record's state and holds. transitions.ts and holds.ts have every way that those change.
import { purposeOf } from "./purpose.js";
import type { Freeze, Progress, Reason, RolloutRecord } from "./record.js";

/** Where several stand, the first of these is shown as the reason. */
export const HOLD_KINDS = ["patch", "gate", "approval", "person", "wave", "freeze"] as const;
export type HoldKind = (typeof HOLD_KINDS)[number];

export interface Hold extends Reason {
  readonly kind: HoldKind;
}

export function describeFreeze({ by, at, message }: Freeze): string {
  return `Frozen by ${by} at ${at.slice(0, 16).replace("T", " ")} UTC${message === undefined ? "." : `: ${message}`}`;
}

/** The holds that stop the present attempt. */
export function holdsOn(record: RolloutRecord): Hold[] {
  const { freeze, ...others } = record.holds;
  const isFrozen = freeze && record.state.name === "progressing" && purposeOf(record).stopsForFreeze;
  const reasons = { ...others, freeze: isFrozen ? { code: "frozen", message: describeFreeze(freeze) } : undefined };
  return HOLD_KINDS.flatMap((kind) => (reasons[kind] ? { kind, ...reasons[kind] } : []));
}

/** Whether a driver has anything to do. Only a patch by hand stops a rollback. */
export function isMoving(record: RolloutRecord): boolean {
  if (record.state.name === "rolling-back") return !record.holds.patch;
  return record.state.name === "progressing" && holdsOn(record).length === 0;
}

export const PHASES = ["stable", "progressing", "paused", "rolled-back"] as const;
export type Phase = (typeof PHASES)[number];

/** The state and the holds in one word, as it is stored and shown. */
export function phaseOf(record: RolloutRecord): Phase {
  const { name } = record.state;
  if (name === "rolling-back") return "paused";
  return name === "progressing" && !isMoving(record) ? "paused" : name;
}

/** Why the phase is "paused" or "rolled-back". */
export function reasonOf(record: RolloutRecord): Reason | undefined {
  const { state, holds } = record;
  if ("reason" in state) return holds.patch ?? state.reason;
  const [first] = holdsOn(record);
  return first && { code: first.code, message: first.message };
}

export function storedProgress({ state }: RolloutRecord): Progress | undefined {
  return state.name === "progressing" ? state.progress : undefined;
}

/** Whether a candidate is on nodes, or may yet be. */
export function hasLiveCandidate({ state }: RolloutRecord): boolean {
  return state.name === "progressing" || state.name === "rolling-back";
}

/** Whether the candidate is rolled back to 0%, or on its way there. */
export function isGivenUp({ state }: RolloutRecord): boolean {
  return state.name === "rolled-back" || (state.name === "rolling-back" && state.retreat.goal === 0);
}

/** When the live candidate started, or 0 if the record does not say. Undefined if there is none. */
export function candidateSinceMs(record: RolloutRecord): number | undefined {
  return hasLiveCandidate(record) ? Date.parse(record.meta.started ?? "") || 0 : undefined;
}

/** The latest time at which the percentage can have changed. Undefined if it was set by hand, which leaves no time. */
export function lastMovedMs({ state, holds, meta }: RolloutRecord): number | undefined {
  const slices = state.name === "rolling-back" ? state.retreat : state.name === "progressing" && state.progress;
  const at = slices ? slices.moved : meta.events.at(-1)?.at;
  return holds.patch || at === undefined ? undefined : Date.parse(at);
}

/** An attempt that has begun and has not yet reached anyone. It may be waiting for its wave. */
export function isUntried(record: RolloutRecord): boolean {
  const isHeld = holdsOn(record).some(({ kind }) => kind !== "wave");
  return record.sealed && record.state.name === "progressing" && !isHeld && record.cutoff === 0 && !record.meta.closed;
}

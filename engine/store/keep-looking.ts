// The one way to wait on a store: look, look again, and ride out an outage.
import { backoffMs, type Clock } from "../base/clock.js";
import { HashrollError, hasCode } from "../base/errors.js";
import type { RolloutRecord } from "../record/record.js";
import { readableStrategy } from "../record/strategy.js";
import { LOST_RACE } from "./commit.js";

const LASTING_ERRORS = ["forbidden", "unauthorized", "denied", "invalid", "no-record"];
export const LEAST_PATIENCE_MS = 30_000;

/** Whether a store that failed so may well answer next time. */
export function isPassingTrouble(error: unknown): error is HashrollError {
  return error instanceof HashrollError && error.kind === "unavailable" && !hasCode(error, ...LASTING_ERRORS);
}

/** How long a gate may take to answer, and the store to come back. */
export function patienceMsOf(record: RolloutRecord): number {
  return Math.max(readableStrategy(record)?.deadlineMs ?? 0, LEAST_PATIENCE_MS);
}

export interface Looking {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** How long an outage may last before its error is thrown. */
  readonly patienceMs: () => number;
  readonly onTrouble?: ((message: string) => void) | undefined;
}

/** Calls `look`, which does its own sleeping, until it gives a result. Resolves with undefined if the signal aborts. */
export async function keepLooking<Result>(
  { clock, signal, patienceMs, onTrouble }: Looking,
  look: (afterError: boolean) => Promise<Result | undefined>,
): Promise<Result | undefined> {
  let trouble: { sinceMs: number; count: number } | undefined;
  while (!signal.aborted) {
    try {
      const result = await look(trouble !== undefined);
      if (result !== undefined) return result;
      trouble = undefined;
    } catch (error) {
      if (signal.aborted as boolean) break;
      if (!isPassingTrouble(error)) throw error;
      trouble = { sinceMs: trouble?.sinceMs ?? clock.elapsedMs(), count: (trouble?.count ?? 0) + 1 };
      if (!hasCode(error, ...LOST_RACE)) {
        if (clock.elapsedMs() - trouble.sinceMs > patienceMs()) throw error;
        onTrouble?.(error.message);
      }
      await clock.sleep(backoffMs(clock, trouble.count, 50, 2000), signal);
    }
  }
  return undefined;
}

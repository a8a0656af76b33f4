// One look at a rollout: all that a gate is shown, and what it may answer. Pure.
import type { HashrollError } from "../base/errors.js";
import { bakeMsOf, progressOf } from "../fleet/stages.js";
import type { FleetHealth } from "../health/fleet-health.js";
import type { NodeHealth } from "../health/node-health.js";
import { countVanished, type Vanished } from "../health/vanished.js";
import type { Progress, RolloutRecord } from "../record/record.js";
import { strategyOf, type Strategy } from "../record/strategy.js";
import type { Fit } from "./fit.js";
import { wasWatchedLately, type Ledger } from "./ledger.js";
import type { NodeTest } from "./test-pod/tests.js";
import type { Answer } from "./verdict.js";

export interface Look {
  readonly record: RolloutRecord;
  readonly strategy: Strategy;
  readonly progress: Progress;
  readonly health: FleetHealth;
  readonly nowMs: number;
  /** The new-side nodes that may delay the stage: all of them, or those there when the bake began. */
  readonly awaited: readonly NodeHealth[];
  readonly bakingSinceMs: number | undefined;
  /** Infinity until the bake begins. */
  readonly bakeEndsMs: number;
  readonly vanished: Vanished | undefined;
  /** The end of the last time when nodes ran the candidate and no driver watched them. */
  readonly unwatchedUntil: string | undefined;
  readonly tests: readonly NodeTest[];
}

export interface Finding extends Answer {
  /** A "wait" that stops a person's `advance` or `promote` too. */
  readonly isFirm?: boolean | undefined;
  /** A "wait" for what only time can bring. The stage then bakes again, and its deadline does not run. */
  readonly bakesAgain?: boolean | undefined;
  /** When a "wait" began that has a deadline of its own. */
  readonly beganMs?: number | undefined;
  /** The next slice may not go past this cutoff. */
  readonly ceiling?: number | undefined;
  /** The test pods of the attempt, for the ledger. */
  readonly tests?: readonly NodeTest[] | undefined;
  /** Why the gate could not be judged. */
  readonly error?: HashrollError | undefined;
  /** It was reached without the right to read pods, which the history is to say. */
  readonly podsUnchecked?: boolean | undefined;
  /** The fit gate's details, and the resource that each changed field sizes. */
  readonly fit?: (Fit & { readonly fields: ReadonlyMap<string, string> }) | undefined;
}

export const firmWait = (reason: string): Finding => ({ outcome: "wait", reason, isFirm: true });

/** `ledger` is the last that a driver made, and `previous` is the fleet as it was then. */
export function lookAt(
  record: RolloutRecord,
  health: FleetHealth,
  nowMs: number,
  ledger?: Ledger,
  previous?: FleetHealth,
): Look {
  const strategy = strategyOf(record);
  const progress = progressOf(record, strategy, health.placement, nowMs);
  // Without the ledger of this very bake, everyone is awaited: that can delay a stage but never pass one.
  const listed = ledger?.awaited && ledger.awaited.baking === progress.baking && new Set(ledger.awaited.buckets);
  const awaited = listed ? health.new.filter(({ bucket }) => listed.has(bucket)) : health.new;
  const bakingSinceMs = progress.baking === undefined ? undefined : Date.parse(progress.baking);
  const bakeEndsMs = (bakingSinceMs ?? Infinity) + bakeMsOf(strategy, progress);
  const vanished = countVanished(record, ledger?.vanished, previous, health);

  // A gap after a whole bake takes nothing away, as when a stage waits days for its approval.
  const hasBaked = progress.approved === true || (ledger !== undefined && Date.parse(ledger.at) >= bakeEndsMs);
  const isGap = record.cutoff > 0 && !hasBaked && !wasWatchedLately(record, ledger, nowMs);
  const unwatchedUntil = isGap ? new Date(nowMs).toISOString() : ledger?.unwatchedUntil;
  const remembered = { vanished, unwatchedUntil, tests: ledger?.tests ?? [] };
  return { record, strategy, progress, health, nowMs, awaited, bakingSinceMs, bakeEndsMs, ...remembered };
}

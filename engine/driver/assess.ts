import type { Ledger } from "../gates/ledger.js";
import type { Heartbeat } from "../fleet/node.js";
import { nodeHealthGate, reportsGate, type StageFacts } from "../gates/fleet-gates.js";
import { rollCallOf } from "../health/node-health.js";
import type { Verdict } from "../gates/verdict.js";
import type { Progress } from "../record/record.js";
import type { Strategy } from "../record/strategy.js";
import type { Standing } from "../health/survey.js";

/** What a driver has seen of the fleet. */
export interface Sight {
  readonly standings: readonly Standing[];
  readonly heartbeats: ReadonlyMap<string, Heartbeat>;
  readonly ledger: Pick<Ledger, "down" | "awaited"> | undefined;
  /** Since when it has seen the store without a break. */
  readonly watchingSinceMs: number;
  readonly nowMs: number;
}

const NODE_GRACE_MS = 30_000;
/** With no evidence, a slice is given as long as a kubelet may take to update a mounted volume. */
const BLIND_SLICE_MS = 120_000;

export function stageFacts(strategy: Strategy, progress: Progress, sight: Sight): StageFacts {
  const { nowMs, ledger } = sight;
  const sinceMovedMs = nowMs - Date.parse(progress.moved);
  const knownDown = new Set(ledger?.down);
  const enteredMs = Date.parse(progress.entered);
  const blindState =
    progress.baking !== undefined || progress.goal === 0 || sinceMovedMs >= Math.min(strategy.bakeMs, BLIND_SLICE_MS)
      ? "updated"
      : "pending";
  const rollCall = rollCallOf(sight.standings, {
    nowMs,
    heartbeats: sight.heartbeats,
    graceMs: Math.min(NODE_GRACE_MS, strategy.deadlineMs / 2),
    watchingSinceMs: sight.watchingSinceMs,
    wasAlreadyDown: ({ node, bucket }, sinceMs) =>
      knownDown.has(node.name) || (bucket >= progress.from && sinceMs < enteredMs),
    assumed: strategy.evidence === "none" ? blindState : undefined,
    overdue: strategy.evidence !== "none" && sinceMovedMs > strategy.deadlineMs,
  });
  // Without the ledger of this very bake, everyone is awaited: that can delay a stage but never pass one.
  const fixed =
    ledger?.awaited && ledger.awaited.baking === progress.baking ? new Set(ledger.awaited.buckets) : undefined;
  const awaited = fixed ? rollCall.new.filter(({ bucket }) => fixed.has(bucket)) : rollCall.new;
  const bakingSinceMs = progress.baking === undefined ? undefined : Date.parse(progress.baking);
  return { nowMs, strategy, rollCall, awaited, bakingSinceMs };
}

export function fleetVerdicts(facts: StageFacts): Verdict[] {
  return [
    { gate: "reports", ...reportsGate(facts) },
    { gate: "nodes", ...nodeHealthGate(facts) },
  ];
}

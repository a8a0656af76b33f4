import * as v from "valibot";
import { NodeTestSchema, type NodeTest } from "./test-pod/tests.js";
import { OUTCOMES, type Verdict } from "./verdict.js";
import type { Vanished } from "../health/vanished.js";
import type { Ref, RolloutRecord } from "../record/record.js";
import { storedProgress } from "../record/state.js";
import { blankConfigMap, refBeside, type ConfigMap } from "../record/configmap.js";
import { readJson } from "../base/json.js";

const ACTIVITIES = [
  "moving",
  "draining",
  "waiting-for-nodes",
  "baking",
  "waiting-for-gate",
  "waiting-for-window",
  "going-back",
  "ending",
] as const;
/** What a driver is doing, for programs. */
export type Activity = (typeof ACTIVITIES)[number];

/** What a driver knows per node, kept outside the record because it grows with the fleet. Losing it is safe. */
export interface Ledger {
  readonly attempt: string;
  /** Nodes that were down when the candidate reached them. */
  readonly down: readonly string[];
  /** The buckets that were on the new side when the bake of this time began. */
  readonly awaited?: { readonly baking: string; readonly buckets: readonly number[] } | undefined;
  readonly vanished?: Vanished | undefined;
  /** The end of the last time when nodes ran the candidate and no driver watched them. */
  readonly unwatchedUntil?: string | undefined;
  readonly tests?: readonly NodeTest[] | undefined;
  /** What the driver last saw and when, for `status` and the dashboard. */
  readonly at: string;
  /** The driver has exited. */
  readonly stopped?: boolean | undefined;
  readonly code: Activity;
  readonly activity: string;
  /** While the driver is held up, when it will give up and pause or roll back. */
  readonly deadline?: string | undefined;
  readonly verdicts: readonly Verdict[];
}

const KEY = "ledger.json";
const SpreadSchema = v.object({ nodes: v.number(), quartiles: v.array(v.fallback(v.number(), NaN)) });
const LostPodSchema = v.object({ pod: v.string(), node: v.string(), reason: v.string(), hasController: v.boolean() });
const LedgerSchema = v.object({
  format: v.literal(1),
  attempt: v.string(),
  down: v.array(v.string()),
  // Stored as the gaps between rising buckets, which is a third of the size.
  awaited: v.optional(v.object({ baking: v.string(), gaps: v.array(v.number()) })),
  vanished: v.optional(v.object({ since: v.string(), new: v.number(), old: v.number(), names: v.array(v.string()) })),
  unwatchedUntil: v.optional(v.string()),
  tests: v.optional(v.array(NodeTestSchema)),
  at: v.string(),
  stopped: v.optional(v.boolean()),
  code: v.fallback(v.picklist(ACTIVITIES), "moving"),
  activity: v.string(),
  deadline: v.optional(v.string()),
  verdicts: v.array(
    v.object({
      gate: v.string(),
      outcome: v.picklist(OUTCOMES),
      reason: v.string(),
      compared: v.optional(v.object({ new: SpreadSchema, old: SpreadSchema })),
      lost: v.optional(v.array(LostPodSchema)),
    }),
  ),
});

export const ledgerRef = (record: Ref) => refBeside(record, "ledger");

export function encodeLedger(record: Ref, { awaited, ...ledger }: Ledger, base: ConfigMap | undefined): ConfigMap {
  const gaps = awaited?.buckets.map((bucket, index) => bucket - (awaited.buckets[index - 1] ?? 0));
  const json = JSON.stringify({ format: 1, ...ledger, awaited: awaited && { baking: awaited.baking, gaps } });
  return { ...(base ?? blankConfigMap(ledgerRef(record), "ledger")), data: { [KEY]: json } };
}

/** The ledger of this attempt, if that is what the ConfigMap holds. */
export function decodeLedger(configMap: ConfigMap | undefined, attempt: string | undefined): Ledger | undefined {
  const parsed = readJson(LedgerSchema, configMap?.data?.[KEY] ?? "");
  if (parsed.problem !== undefined || parsed.value.attempt !== attempt) return undefined;
  const { format, awaited, ...ledger } = parsed.value;
  let bucket = 0;
  return {
    ...ledger,
    awaited: awaited && { baking: awaited.baking, buckets: awaited.gaps.map((gap) => (bucket += gap)) },
  };
}

/** How often a change of wording alone is written, and how often nothing but the time. */
const WORDING_MS = 2000;
const SIGN_OF_LIFE_MS = 30_000;
/** A sign of life may be late by a driver's sleep between looks, and by a slow look. */
const LATE_MS = 15_000;

export function wasWatchedLately(record: RolloutRecord, ledger: Ledger | undefined, nowMs: number): boolean {
  // A pause ends every driver, so one that was last heard before the resume is gone.
  if (!ledger || ledger.at < (storedProgress(record)?.resumed ?? "")) return false;
  return nowMs - Date.parse(ledger.at) <= SIGN_OF_LIFE_MS + LATE_MS;
}

export function isDriverAlive(record: RolloutRecord, ledger: Ledger | undefined, nowMs: number): boolean {
  return !ledger?.stopped && wasWatchedLately(record, ledger, nowMs);
}

export function isWorthWriting(stored: Ledger | undefined, next: Ledger): boolean {
  if (!stored || stored.stopped !== next.stopped) return true;
  const differs = (pick: (each: Ledger) => unknown) => JSON.stringify(pick(stored)) !== JSON.stringify(pick(next));
  const facts = ({ code, down, awaited, vanished, unwatchedUntil, tests, verdicts }: Ledger) => [
    // The driver that ends a stage has watched all of its bake, which the next one must be able to tell.
    code === "ending" || code === "waiting-for-window",
    down,
    vanished,
    unwatchedUntil,
    tests,
    awaited?.baking,
    verdicts.map(({ outcome, lost }) => [outcome, lost?.length]),
  ];
  if (differs(facts)) return true;
  const ageMs = Date.parse(next.at) - Date.parse(stored.at);
  const wording = ({ activity, deadline, verdicts }: Ledger) => [activity, deadline, verdicts];
  return ageMs >= (differs(wording) ? WORDING_MS : SIGN_OF_LIFE_MS);
}

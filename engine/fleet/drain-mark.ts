// The annotation that a driver leaves on a Node while it is out for a change, or is a canary. Any driver can go on from it alone.
import * as v from "valibot";
import { readJson } from "../base/json.js";

export const DRAIN_KEY = "hashroll.io/drain";
/** The annotations that keep Karpenter and cluster-autoscaler from removing a Node. Every mark but `queued` sets them. */
export const KEEP_KEYS = ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"];

const DrainMarkSchema = v.object({
  /** As namespace/name. */
  record: v.string(),
  /** The attempt under way when it was cordoned, for whoever finds the Node so. */
  attempt: v.optional(v.string()),
  /** The agent's name for its request. It goes on only when it reads this very one. */
  id: v.string(),
  /**
   * - `queued`: it is on its way back, and waits for a place. Its agent keeps waiting while the driver renews `at`.
   * - `claimed`: it has a place among the nodes that may be out, and nothing has been done to it yet.
   * - `draining`: it is cordoned, and its pods are being evicted.
   * - `drained`: its agent may go on.
   * - `testing`: it is cordoned, with its pods left on it, until it has passed its test pod.
   * - `kept`: it is in service, and only kept from autoscalers until its bake ends.
   */
  step: v.picklist(["queued", "claimed", "draining", "drained", "testing", "kept"]),
  /** When that step began, by the store's clock. */
  at: v.string(),
  /** Whether the cordon is hashroll's own, and so is hashroll's to lift. */
  cordoned: v.boolean(),
  /** Those of KEEP_KEYS that hashroll set, and so are hashroll's to remove. */
  keepKeys: v.optional(v.array(v.string())),
});

export type DrainMark = v.InferOutput<typeof DrainMarkSchema>;
/** The steps of a canary, which takes no place among the nodes that are out. */
export type CanaryStep = Extract<DrainMark["step"], "testing" | "kept">;

/** A driver writes a `queued` mark again this often. */
export const QUEUE_RENEW_MS = 5 * 60_000;
/** An agent takes the driver for dead if it sees no new `queued` mark for this long. */
export const QUEUE_VALID_MS = 12 * 60_000;

/** A mark that cannot be read counts as none. */
export function decodeDrainMark(json: string | undefined): DrainMark | undefined {
  if (json === undefined) return undefined;
  return readJson(DrainMarkSchema, json).value;
}

/** Whether the mark takes one of the places of nodes that may be out of service. */
export function isOut(mark: DrainMark | undefined): boolean {
  return mark?.step === "claimed" || mark?.step === "draining" || mark?.step === "drained";
}

export function canaryStepOf(mark: DrainMark | undefined): CanaryStep | undefined {
  return mark?.step === "testing" || mark?.step === "kept" ? mark.step : undefined;
}

/** Whether the mark keeps new pods off its Node for this record, or is about to. */
export function keepsPodsOff(mark: DrainMark | undefined, record: string): boolean {
  return mark?.record === record && (isOut(mark) || mark.cordoned);
}

/** A drained node may restart or reboot, so for one deadline it is not expected to be up. */
export function mayBeAway(mark: DrainMark | undefined, nowMs: number, deadlineMs: number): boolean {
  return mark?.step === "drained" && nowMs - Date.parse(mark.at) <= deadlineMs;
}

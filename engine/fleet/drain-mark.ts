// The annotation that a driver leaves on a Node while it is out for a change. Any driver can go on from it alone.
import * as v from "valibot";
import { readJson } from "../base/json.js";

export const DRAIN_KEY = "hashroll.io/drain";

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
   */
  step: v.picklist(["queued", "claimed", "draining", "drained"]),
  /** When that step began, by the store's clock. */
  at: v.string(),
  /** Whether the cordon is hashroll's own, and so is hashroll's to lift. */
  cordoned: v.boolean(),
});

export type DrainMark = v.InferOutput<typeof DrainMarkSchema>;

/** A driver writes a `queued` mark again this often. */
export const QUEUE_RENEW_MS = 5 * 60_000;
/** An agent takes the driver for dead if it sees no new `queued` mark for this long. */
export const QUEUE_VALID_MS = 12 * 60_000;

/** A mark that cannot be read counts as none. */
export function decodeDrainMark(json: string | undefined): DrainMark | undefined {
  if (json === undefined) return undefined;
  const parsed = readJson(DrainMarkSchema, json);
  return parsed.problem === undefined ? parsed.value : undefined;
}

/** Whether the mark takes one of the places of nodes that may be out of service. */
export function isOut(mark: DrainMark | undefined): mark is DrainMark {
  return mark !== undefined && mark.step !== "queued";
}

/** A drained node may restart or reboot, so for one deadline it is not expected to be up. */
export function mayBeAway(mark: DrainMark | undefined, nowMs: number, deadlineMs: number): boolean {
  return mark?.step === "drained" && nowMs - Date.parse(mark.at) <= deadlineMs;
}

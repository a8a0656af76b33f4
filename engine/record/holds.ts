// Setting and lifting holds. `Holds` in record.ts says what each one is.
import { refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { clip } from "../base/text.js";
import type { Reason, RolloutRecord } from "./record.js";
import { isMoving, isUntried, storedProgress, type HoldKind } from "./state.js";
import {
  clipped,
  iso,
  logged,
  refuseWhileRollingBack,
  requireMovable,
  withProgress,
  type Stamp,
} from "./transitions.js";

/** A rollout that this lets go on gets a new deadline. */
export function lift(record: RolloutRecord, kinds: readonly HoldKind[], stamp: Stamp): RolloutRecord {
  const held = kinds.filter((kind) => record.holds[kind]);
  if (held.length === 0) return record;
  const lifted = { ...record, holds: { ...record.holds, ...Object.fromEntries(held.map((k) => [k, undefined])) } };
  const progress = storedProgress(record);
  if (!progress || isMoving(record)) return lifted;
  const approved = held.includes("approval") || progress.approved;
  const recounted = { ...progress, extraCanaries: undefined, lostCanaries: undefined };
  return withProgress(lifted, { ...recounted, resumed: iso(stamp), moved: iso(stamp), approved });
}

export function pause(record: RolloutRecord, kind: "person" | "gate" | "approval", reason: Reason, stamp: Stamp) {
  const freeze = "To keep anything from starting: rollout freeze";
  if (!record.meta.new) throw refused("no-candidate", "There is no candidate to pause.", { next: freeze });
  refuseWhileRollingBack(record);
  if (record.state.name === "rolled-back")
    throw refused("rolled-back", "The candidate was rolled back, so there is nothing to pause.", { next: freeze });
  if (record.holds[kind]) return record;
  return logged({ ...record, holds: { ...record.holds, [kind]: clipped(reason) } }, stamp, "pause", reason.message);
}

/** Someone who ends their own pause has not thereby approved a stage. */
export function resume(record: RolloutRecord, stamp: Stamp): RolloutRecord {
  requireMovable(record, true);
  const lifted = lift(record, ["patch", "gate", record.holds.person ? "person" : "approval"], stamp);
  if (lifted !== record) return logged(lifted, stamp, "resume");
  // With nothing to lift, a hold that is not this verb's is a reason to refuse.
  requireMovable(record);
  return record;
}

export function freeze(record: RolloutRecord, stamp: Stamp, message?: string): RolloutRecord {
  if (record.holds.freeze) return record;
  const by = clip(stamp.by, LIMITS.actorLength);
  const frozen = { by, at: iso(stamp), message: message && clip(message, LIMITS.messageLength) };
  return logged({ ...record, holds: { ...record.holds, freeze: frozen } }, stamp, "freeze");
}

export function unfreeze(record: RolloutRecord, stamp: Stamp): RolloutRecord {
  return record.holds.freeze ? logged(lift(record, ["freeze"], stamp), stamp, "unfreeze") : record;
}

/** `earlier` names the clusters that go before this one. It logs no event: nothing has happened to the rollout. */
export function holdForWave(record: RolloutRecord, earlier: string): RolloutRecord {
  if (record.holds.wave || !isUntried({ ...record, holds: {} })) return record;
  const wave = { code: "wave", message: `It begins when ${clip(earlier, 300)} has promoted it.` };
  return { ...record, holds: { ...record.holds, wave } };
}

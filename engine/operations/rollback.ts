import { scoped } from "../base/clock.js";
import { contentBytes, filesUnder, type ConfigMap } from "../record/configmap.js";
import { decodeRecord, encodeRecord, setPercent, type Unusable } from "../record/codec.js";
import { drive, type DriveOptions } from "../driver/drive.js";
import { retreatCutoff } from "../driver/retreat.js";
import { HashrollError, refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { attemptId, handWritten, type RolloutRecord } from "../record/record.js";
import { formatPercent, FULL, parseShare } from "../record/share.js";
import { cutoffOf } from "../fleet/stages.js";
import { strategyOf } from "../record/strategy.js";
import { rollBack } from "../record/transitions.js";
import { surveyFrom, takeHeadcount, type Headcount } from "../health/census.js";
import { commit } from "../store/commit.js";
import { load, requireConfigMap, stampOf, unusableRecord, type Target } from "../store/target.js";
import { logsSameEvent } from "../store/write.js";
import { ladderOf, requireExpected, written, type WriteOptions, type Written } from "./change.js";
import { shortfallOf } from "./endings.js";

export interface RollbackOptions extends WriteOptions, Pick<DriveOptions, "signal" | "onStatus" | "onTrouble"> {
  /** By default, 0%. */
  readonly to?: string | number | undefined;
  readonly reason?: string | undefined;
  /** True for slices, false for one write. By default, as the strategy says. */
  readonly paced?: boolean | undefined;
}

/** How long a rollback will wait to learn about the fleet. */
const FLEET_PATIENCE_MS = 5000;

function glance(target: Target, reports: boolean, warnings: string[]): Promise<Headcount> {
  return scoped(undefined, (done) => {
    const patience = new AbortController();
    void target.clock.sleep(FLEET_PATIENCE_MS, done).then(() => patience.abort());
    return takeHeadcount(target, { reports, warnings, signal: patience.signal });
  });
}

/** A record that this release cannot read, as far as its keys tell. Only its `percent` will be written. */
function standIn(target: Target, configMap: ConfigMap, unusable: Unusable): RolloutRecord {
  if (unusable.code === "not-a-record") throw unusableRecord(target.ref, unusable);
  return handWritten(unusable.cutoff ?? FULL, {
    old: filesUnder("old.", configMap),
    new: filesUnder("new.", configMap),
  });
}

function pacingOf(record: RolloutRecord, paced: boolean | undefined) {
  try {
    const strategy = strategyOf(record);
    return record.sealed && (paced ?? strategy.pacedRollback) ? strategy : undefined;
  } catch (error) {
    if (error instanceof HashrollError) return undefined;
    throw error;
  }
}

/** Lowers the percentage, in one write that no gate, pause, seal, format or unreadable fleet can block. */
export async function rollback(target: Target, options: RollbackOptions = {}): Promise<Written> {
  const share = parseShare(String(options.to ?? 0));
  const reason = { code: "rollback", message: options.reason ?? `Rolled back by ${target.actor}.` };
  const warnings: string[] = [];
  let count: Headcount | undefined;

  const { before, after, unusable } = await commit(target, async (current) => {
    const configMap = requireConfigMap(target, current);
    const decoded = decodeRecord(configMap);
    const record = decoded.record ?? standIn(target, configMap, decoded.unusable);
    requireExpected(record, options.expect);
    const pacing = pacingOf(record, options.paced);
    const counted = "nodes" in share && share.nodes > 0;
    if (pacing || counted) count ??= await glance(target, true, warnings);
    const goal =
      "cutoff" in share
        ? share.cutoff
        : counted
          ? cutoffOf(share, count && decoded.record && ladderOf(target, record, count))
          : 0;
    if (goal > record.cutoff) {
      const higher = formatPercent(goal);
      throw refused(
        "higher",
        `The candidate is at ${formatPercent(record.cutoff)}, and rollback never raises it to ${higher}.`,
        { next: `rollout advance --to ${higher}` },
      );
    }

    const stamp = stampOf(target);
    const standings = (count && surveyFrom(target, record, count)?.standings) ?? [];
    const cutoff = pacing ? retreatCutoff(record, goal, pacing, standings, stamp.nowMs) : goal;
    // A hand-written record stays so: sealing it here would make its owner's next edit hold the fleet.
    const plain = goal === record.cutoff ? record : { ...record, cutoff: goal };
    const next =
      record.sealed && (goal === 0 || goal < record.cutoff)
        ? rollBack(record, goal, options.dryRun ? goal : cutoff, reason, stamp)
        : plain;
    const whole = encodeRecord(next, configMap);
    const write = contentBytes(whole) <= LIMITS.recordBytes ? whole : setPercent(configMap, goal);
    const result = { before: record, after: next, unusable: decoded.record ? undefined : decoded.unusable };
    return { write: next === record || options.dryRun ? undefined : write, result, landed: logsSameEvent(next) };
  });

  if (unusable) {
    const result = written(
      { ...target, fleet: undefined },
      "rollback",
      options,
      { before, after },
      { nodes: undefined, reports: [] },
    );
    return {
      ...result,
      phase: after.cutoff === 0 ? "rolled-back" : "paused",
      warnings: [`Only percent was written. ${unusable.message}`],
    };
  }
  let final = after;
  if (after.meta.retreat) {
    const driven = await drive(target, { ...options, until: "reached", attempt: attemptId(after) ?? "" });
    const shortfall = driven.ending === "rolled-back" ? undefined : shortfallOf(driven);
    if (shortfall)
      throw new HashrollError(shortfall.kind, shortfall.code, shortfall.message, { next: "rollout rollback --now" });
    final = (await load(target)).record;
  }
  const notes = before.meta.new
    ? []
    : ["There is no candidate. To go back to the revision before this one: rollout undo"];
  return written(
    target,
    "rollback",
    options,
    { before, after: final },
    count ?? (await glance(target, false, warnings)),
    { notes, warnings },
  );
}

import { scoped } from "../base/clock.js";
import { refused } from "../base/errors.js";
import { listSome } from "../base/text.js";
import type { DriveOptions } from "../driver/reconcile.js";
import { beginRollback } from "../driver/going-back.js";
import { cutoffOf } from "../fleet/stages.js";
import { readFleet, type FleetCache } from "../health/fleet-cache.js";
import { decodeRecord, type Unusable } from "../record/codec.js";
import { filesUnder, type ConfigMap } from "../record/configmap.js";
import { needsDrain } from "../record/disruption.js";
import { isReverting } from "../record/purpose.js";
import { attemptId, formatRef, handWritten, type RolloutRecord } from "../record/record.js";
import { formatPercent, FULL, parseShare } from "../record/share.js";
import { readableStrategy } from "../record/strategy.js";
import { cordonedFor } from "../status/status.js";
import { actorOf, requireConfigMap, stampOf, unusableRecord, type Target } from "../store/target.js";
import { writeRecord } from "../store/write.js";
import { writerFor } from "../store/writer.js";
import { requireExpected, written, type WriteOptions, type Written } from "./change.js";
import { requireBack } from "./endings.js";
import { keepFailuresOf } from "./observe.js";

export interface RollbackOptions extends WriteOptions, Pick<DriveOptions, "signal" | "onStatus" | "onTrouble"> {
  /** By default, 0%. */
  readonly to?: string | number | undefined;
  readonly reason?: string | undefined;
  /** True for slices, false for one write. By default, as the strategy says. */
  readonly paced?: boolean | undefined;
}

/** The driver brings the gates and presets with it, and the first write must not wait for all that to load. */
const loadDriver = () => import("../driver/reconcile.js");

const BACK_ON_BAD = "That was a revert, so nodes go back to the config that is marked bad. To leave it: rollout revert";

/** How long a rollback will wait to learn about the fleet. */
const FLEET_PATIENCE_MS = 5000;

export function readFleetBriefly(target: Target): Promise<FleetCache> {
  return scoped(undefined, (done) => {
    const patience = new AbortController();
    void target.clock.sleep(FLEET_PATIENCE_MS, done).then(() => patience.abort());
    return readFleet(target, { need: "reports", tolerant: true, signal: patience.signal });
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

/** Whether nodes may be cordoned for this record, or about to ask for a drain. */
export function mayHaveDrains({ ref }: Target, record: RolloutRecord, fleet: FleetCache): boolean {
  const isMarked = [...fleet.cluster.nodes.items.values()].some(({ drain }) => drain?.record === formatRef(ref));
  return needsDrain(record) || isMarked || fleet.presentReports().some(({ drain }) => drain);
}

/** No driver can finish the drains of a record that it cannot read. */
function requireNoneLeftOut({ ref }: Target, fleet: FleetCache, unusable: Unusable): void {
  const nodes = cordonedFor(ref, fleet.cluster.nodes.items);
  if (nodes.length === 0) return;
  const message = `Only percent was written. ${unusable.message} Still cordoned: ${listSome(nodes)}.`;
  throw refused("cordoned", message, { next: "rollout start --replace PATH" });
}

/** Lowers the percentage, in one write that no gate, pause, seal, format or unreadable fleet can block. */
export async function rollback(target: Target, options: RollbackOptions = {}): Promise<Written> {
  const writer = writerFor(target, options);
  const share = parseShare(String(options.to ?? 0));
  const isCount = "nodes" in share && share.nodes > 0;
  let reading: Promise<FleetCache> | undefined;
  let unusable: Unusable | undefined;
  let isPaced = false as boolean;

  const { before, after } = await writeRecord(writer, async (current) => {
    const configMap = requireConfigMap(writer, current);
    const decoded = decodeRecord(configMap);
    unusable = decoded.record ? undefined : decoded.unusable;
    const record = decoded.record ?? standIn(writer, configMap, decoded.unusable);
    requireExpected(record, options.expect);
    const strategy = record.sealed ? readableStrategy(record) : undefined;
    isPaced = strategy !== undefined && !writer.dryRun && (options.paced ?? strategy.pacedRollback);
    // Unless the write needs the fleet, that is read after it: a large list would delay the news on its way to the nodes.
    const fleet = decoded.record && (isPaced || isCount) ? await (reading ??= readFleetBriefly(writer)) : undefined;
    const goal = "nodes" in share && !isCount ? 0 : cutoffOf(share, fleet?.placement(record));
    if (goal > 0 && unusable && unusable.cutoff === undefined) {
      const message = `Only 0% is sure to be lower than a percentage that cannot be read. ${unusable.message}`;
      throw refused("higher", message, { next: "rollout rollback" });
    }
    if (goal > record.cutoff) {
      const [present, higher] = [formatPercent(record.cutoff), formatPercent(goal)];
      throw refused("higher", `The candidate is at ${present}, and rollback never raises it to ${higher}.`, {
        next: `rollout advance --to ${higher}`,
      });
    }
    // A hand-written record stays so: sealing it here would make its owner's next edit hold the fleet.
    if (!record.sealed) return { before: record, after: goal === record.cutoff ? record : { ...record, cutoff: goal } };
    const message = options.reason ?? writer.message ?? `Rolled back by ${await actorOf(writer)}.`;
    const reason = { code: "rollback", message };
    const pacedBy = isPaced ? fleet?.health(record) : undefined;
    return { before: record, after: beginRollback(record, { goal, reason, pacedBy }, stampOf(writer)) };
  });

  if (unusable) {
    // If only `percent` was illegible, the record can be read now. Its attempt is then closed, so that nothing resumes it.
    if (unusable.cutoff === undefined && !writer.dryRun) await rollback(target, options);
    else if (!writer.dryRun) requireNoneLeftOut(writer, await readFleetBriefly(writer), unusable);
    const warnings = [`Only percent was written. ${unusable.message}`];
    const phase = after.cutoff === 0 ? "rolled-back" : "paused";
    return { ...written(writer, "rollback", { before, after, warnings }, undefined), phase };
  }
  const fleet = await (reading ?? readFleetBriefly(writer));
  await keepFailuresOf(writer, before, fleet);
  let final = after;
  if (!writer.dryRun && (isPaced || after.state.name === "rolling-back" || mayHaveDrains(writer, after, fleet))) {
    const { signal, onStatus, onTrouble } = options;
    const attempt = after.state.name === "rolling-back" ? attemptId(after) : undefined;
    const { reconcile } = await loadDriver();
    const reconciled = await reconcile(writer, {
      attempt,
      until: "reached",
      rest: "nodes",
      signal,
      onStatus,
      onTrouble,
    });
    requireBack(reconciled, "rollout rollback --now");
    final = reconciled.record;
  }
  const notes = before.meta.new
    ? []
    : ["There is no candidate. To go back to the revision before this one: rollout undo"];
  const warnings = isReverting(before) ? [BACK_ON_BAD] : [];
  return written(writer, "rollback", { before, after: final, warnings }, fleet, notes);
}

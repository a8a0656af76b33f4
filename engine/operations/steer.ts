// pause, resume, freeze, unfreeze, retry and promote.
import { plural } from "../base/text.js";
import { lookAt } from "../gates/look.js";
import { readFleet, type FleetCache } from "../health/fleet-cache.js";
import { emptyFleet } from "../health/fleet-health.js";
import * as holds from "../record/holds.js";
import type { RolloutRecord } from "../record/record.js";
import { FULL } from "../record/share.js";
import * as transitions from "../record/transitions.js";
import type { Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { admitOnce, fleetWarnings, requireAdmitted, withStepDetails } from "./by-hand.js";
import { change, written, type WriteOptions, type Written } from "./change.js";
import { keepFailuresOf, observe } from "./observe.js";

const GIT_OVERRIDES =
  "Git feeds this record, so a new commit still replaces the candidate. To stop that too: rollout freeze";

/** These move no node, so the fleet is read afterwards and only to be shown. */
async function steer(
  target: Target,
  action: string,
  options: WriteOptions,
  transition: (record: RolloutRecord, stamp: transitions.Stamp) => RolloutRecord,
): Promise<Written> {
  const writer = writerFor(target, options);
  const outcome = await change(writer, options.expect, transition);
  const fleet = await readFleet(writer, { need: action === "retry" ? "reports" : "members", tolerant: true });
  await keepFailuresOf(writer, outcome.before, fleet);
  const gitCanOverride = action === "pause" && outcome.after.meta.source !== undefined && !outcome.after.holds.freeze;
  return written(writer, action, gitCanOverride ? { ...outcome, warnings: [GIT_OVERRIDES] } : outcome, fleet);
}

export function pause(
  target: Target,
  options: WriteOptions & { readonly reason?: string | undefined } = {},
): Promise<Written> {
  return steer(target, "pause", options, (record, stamp) => {
    const message = options.reason ?? options.message ?? `Paused by ${stamp.by}.`;
    return holds.pause(record, "person", { code: "person", message }, stamp);
  });
}

/** Continues a paused rollout. At a stage that needs approval, this gives it. */
export function resume(target: Target, options: WriteOptions = {}): Promise<Written> {
  return steer(target, "resume", options, holds.resume);
}

/** Nothing starts or rises on the record, whoever asks, until `unfreeze`. `rollback` and `revert` still work. */
export function freeze(target: Target, options: WriteOptions = {}): Promise<Written> {
  return steer(target, "freeze", options, (record, stamp) => holds.freeze(record, stamp, options.message));
}

/** Ends a freeze, and lets the rollout that it paused go on. */
export function unfreeze(target: Target, options: WriteOptions = {}): Promise<Written> {
  return steer(target, "unfreeze", options, holds.unfreeze);
}

/** Begins a new attempt with the same candidate and salt, so the nodes that failed it try it first. */
export function retry(target: Target, options: WriteOptions = {}): Promise<Written> {
  return steer(target, "retry", options, transitions.retry);
}

/** At 100%, makes the candidate the old side. */
export async function promote(
  target: Target,
  options: WriteOptions & { readonly force?: boolean | undefined } = {},
): Promise<Written> {
  const writer = writerFor(target, options);
  let fleet: FleetCache | undefined;
  let warnings: string[] = [];
  const outcome = await change(writer, options.expect, async (record, stamp) => {
    const next = transitions.promote(record, stamp, options.force);
    const { force } = options;
    const seen = await observe(writer, record, { tolerant: force });
    fleet = seen.fleet;
    const look = lookAt(record, seen.health ?? emptyFleet(record), stamp.nowMs, seen.ledger);
    const rulings = await admitOnce({ target: writer, fleet, use: "glance" }, look, []);
    warnings = [...requireAdmitted(rulings, "rollout promote --force", force), ...fleetWarnings(look)];
    const { nodes } = look.health;
    const running = nodes.filter(({ report }) => report?.revision === next.meta.old.revision && !report.drift?.length);
    if (running.length < nodes.length && nodes.some(({ report }) => report))
      warnings.push(`It runs on ${running.length} of ${plural(nodes.length, "node")}.`);
    return withStepDetails(next, look, { goal: FULL, rulings, force });
  });
  return written(writer, "promote", { ...outcome, warnings: [...warnings, ...(outcome.warnings ?? [])] }, fleet);
}

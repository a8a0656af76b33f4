// pause, resume, retry and promote.
import { messageOf } from "../base/errors.js";
import type { RolloutRecord } from "../record/record.js";
import { strategyOf } from "../record/strategy.js";
import * as transitions from "../record/transitions.js";
import { prune } from "../store/archive.js";
import { surveyFrom, takeHeadcount, type Headcount } from "../health/census.js";
import type { Target } from "../store/target.js";
import { change, written, type WriteOptions, type Written } from "./change.js";
import { guardFleet } from "./guard.js";

/** These move no node, so the fleet is read afterwards and only to be shown. */
async function steer(
  target: Target,
  action: string,
  options: WriteOptions,
  transition: (record: RolloutRecord, stamp: transitions.Stamp) => RolloutRecord,
): Promise<Written> {
  const outcome = await change(target, options, transition);
  const warnings: string[] = [];
  return written(target, action, options, outcome, await takeHeadcount(target, { reports: false, warnings }), {
    warnings,
  });
}

export function pause(
  target: Target,
  options: WriteOptions & { readonly reason?: string | undefined } = {},
): Promise<Written> {
  const reason = { code: "person", message: options.reason ?? `Paused by ${target.actor}.` };
  return steer(target, "pause", options, (record, stamp) => transitions.pause(record, reason, stamp));
}

/** Continues a paused rollout. At a stage that needs approval, this gives it. */
export function resume(target: Target, options: WriteOptions = {}): Promise<Written> {
  return steer(target, "resume", options, transitions.resume);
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
  const unread: string[] = [];
  let count: Headcount = { nodes: undefined, reports: [] };
  let warnings: string[] = [];
  const outcome = await change(target, options, async (record, stamp) => {
    const next = transitions.promote(record, stamp, options.force);
    count = await takeHeadcount(target, { reports: true, warnings: options.force ? unread : undefined });
    warnings = guardFleet(surveyFrom(target, record, count), strategyOf(record), "promote", options.force);
    return next;
  });
  if (!options.dryRun)
    await prune(target).catch((error: unknown) =>
      warnings.push(`Past revisions could not be pruned: ${messageOf(error)}`),
    );
  return written(target, "promote", options, outcome, count, { warnings: [...unread, ...warnings] });
}

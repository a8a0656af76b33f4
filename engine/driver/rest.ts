// When the loop may stop, once its attempt is over: nothing is moving and nothing is cordoned. Pure.
import type { FleetHealth } from "../health/fleet-health.js";
import { counted, namesOf, type NodeHealth } from "../health/node-health.js";
import { needsDrain } from "../record/disruption.js";
import { shortRevision } from "../record/files.js";
import type { RolloutRecord } from "../record/record.js";
import { isMoving } from "../record/state.js";
import { readableStrategy, resolveStrategy } from "../record/strategy.js";
import { isOnItsWayBack } from "./drain/canaries.js";
import type { Drains } from "./drain/drainer.js";
import { isListening } from "./drain/plan.js";
import { isOnItsWay } from "./slicer.js";

/**
 * By default the loop waits only for drains.
 * - `nodes`: also for every node that is still on its way to its side, for one deadline.
 * - `standby`: for a controller. A node can ask for a drain at any time, so it stays until it has the record to drive.
 */
export type Rest = "nodes" | "standby";

interface RestFacts {
  readonly record: RolloutRecord;
  readonly health: FleetHealth;
  readonly drains: Drains | undefined;
  readonly nowMs: number;
  /** When the attempt ended. */
  readonly sinceMs: number;
}

/** A kubelet can take two minutes to update a mounted record. */
const HEARING_MS = 180_000;
/** A mark takes a moment to write, if it can be written at all. */
const MARKING_MS = 60_000;

function isBehind({ meta }: RolloutRecord, { side, report }: NodeHealth): boolean {
  return report !== undefined && report.reason !== "joining" && report.revision !== meta[side]?.revision;
}

function isSkippedAndMoving({ state, report }: NodeHealth, nowMs: number): boolean {
  if (state !== "skipped" || !report || !isListening(report, nowMs)) return false;
  return report.side === "new" || report.state === "applying";
}

/** The nodes that a rollback has not taken off its candidate, or that a revert has not brought to its files. */
export function nodesBehind(record: RolloutRecord, health: FleetHealth | undefined): string[] {
  const { old, new: candidate } = record.meta;
  const behind = counted(health?.old ?? []).filter((node) => isBehind(record, node));
  if (!candidate) return old.reverts === undefined ? [] : namesOf(behind);
  // A candidate may have been started before every node had followed the revert.
  const isToBeLeft = (revision = candidate.revision) =>
    revision === candidate.revision || shortRevision(revision) === old.reverts;
  return namesOf(behind.filter(({ report }) => isToBeLeft(report?.revision)));
}

/** Also true once waiting can do no more. The status then names the nodes that are still cordoned. */
export function isAtRest({ record, health, drains, nowMs, sinceMs }: RestFacts, rest: Rest | undefined): boolean {
  // Another driver has this record's drains to see to, or soon will.
  if (isMoving(record) && (record.meta.auto === true || (rest !== "standby" && record.cutoff > 0))) return true;
  if (rest === "standby") return false;

  const { deadlineMs } = readableStrategy(record) ?? resolveStrategy({});
  const waitedMs = nowMs - Math.max(drains?.movedMs ?? 0, sinceMs);
  if (drains) {
    const { moves, out, overdue, queued } = drains;
    // A node that is being emptied has a deadline of its own.
    if (moves.some(({ kind }) => kind === "evict")) return false;
    if (moves.some(({ kind }) => kind !== "queue")) return nowMs - drains.dueSinceMs > MARKING_MS;
    if (out.length > overdue.length) return false;
    // A canary that failed its test stays cordoned until it has its old config back.
    if ([...drains.facts.canaries.keys()].some((name) => isOnItsWayBack(name, drains.facts))) return false;
    if (queued.length > 0) return waitedMs > deadlineMs;
  }
  const changedMs = Date.parse(record.meta.events.at(-1)?.at ?? "");
  const behind = health.old.filter((node) => isBehind(record, node));
  const hasYetToArrive = behind.some((node) => isOnItsWay(node, changedMs));
  // An agent that has yet to hear of the write may be about to ask for a drain, even if its node is skipped.
  const mayAsk = hasYetToArrive || behind.some((node) => isSkippedAndMoving(node, nowMs));
  if (drains && needsDrain(record) && mayAsk && waitedMs <= Math.min(deadlineMs, HEARING_MS)) return false;
  return rest !== "nodes" || !hasYetToArrive || waitedMs > deadlineMs;
}

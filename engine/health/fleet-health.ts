// Judges every node of a fleet against a record. Pure.
import { listSome, plural } from "../base/text.js";
import type { FleetNode, Heartbeat } from "../fleet/node.js";
import { Placement, selects, sideAt } from "../fleet/placement.js";
import { progressOf } from "../fleet/stages.js";
import { purposeOf } from "../record/purpose.js";
import { attemptId, type RolloutRecord } from "../record/record.js";
import { isFresh, type HeardReport } from "../record/report.js";
import { retriedAtMs, skippedNodes } from "../record/single-nodes.js";
import { candidateSinceMs, lastMovedMs, storedProgress } from "../record/state.js";
import { readableStrategy, resolveStrategy } from "../record/strategy.js";
import { SILENT_WATCH_MS } from "../store/renewal.js";
import { nodeHealth, reportedState, type HealthRules, type NodeHealth } from "./node-health.js";

export interface FleetHealth extends Pick<FleetFacts, "clusterNodes"> {
  readonly placement: Placement;
  /** In the placement's order: first those of the new side, then those of the old. */
  readonly nodes: readonly NodeHealth[];
  readonly new: readonly NodeHealth[];
  readonly old: readonly NodeHealth[];
  /** Agents that follow the record, and so would move with it, but are not in the fleet. */
  readonly outsiders: readonly string[];
}

/** What a driver knows from having watched. */
export interface Memory {
  readonly watchingSinceMs?: number | undefined;
  /** Nodes that were down when the candidate reached them. */
  readonly down?: readonly string[] | undefined;
}

export interface FleetFacts extends Memory {
  readonly nowMs: number;
  readonly placement: Placement;
  readonly reports: ReadonlyMap<string, HeardReport>;
  readonly heartbeats?: ReadonlyMap<string, Heartbeat>;
  /** All of the cluster's Nodes by name, in the fleet or not. Undefined where they were not read. */
  readonly clusterNodes?: ReadonlyMap<string, FleetNode> | undefined;
}

const NODE_GRACE_MS = 30_000;
/** With no evidence, a slice is given as long as a kubelet may take to update a mounted volume. */
const BLIND_SLICE_MS = 120_000;

function rulesOf(record: RolloutRecord, { nowMs, placement, down, watchingSinceMs = 0 }: FleetFacts): HealthRules {
  const strategy = readableStrategy(record) ?? resolveStrategy({});
  const progress = progressOf(record, strategy, placement, nowMs);
  const sinceMovedMs = nowMs - Date.parse(progress.moved);
  const enteredMs = Date.parse(progress.entered);
  const startedMs = Date.parse(record.meta.started ?? "") || 0;
  const knownDown = new Set(down);
  const graceMs = Math.min(NODE_GRACE_MS, strategy.deadlineMs / 2);
  // In a move, the agent names the attempt of the group that it joins.
  const reportsCannotTell = strategy.evidence === "none" || purposeOf(record).name === "move";
  const rules: HealthRules = {
    nowMs,
    watchingSinceMs,
    graceMs,
    deadlineMs: strategy.deadlineMs,
    // The store's clock is known only to within a second.
    startedMs: record.meta.new && startedMs > 0 ? startedMs + 1000 : Infinity,
    hasHadFiles: (report) => reportsCannotTell || report?.attempt === attemptId(record),
    wasAlreadyDown: ({ node, bucket }, sinceMs) =>
      knownDown.has(node.name) || sinceMs < (selects(progress.from, bucket) ? startedMs : enteredMs),
    overdue: sinceMovedMs > strategy.deadlineMs,
    justMoved: storedProgress(record) !== undefined && sinceMovedMs < graceMs,
    skipped: new Set(skippedNodes(record)),
  };
  if (strategy.evidence !== "none") return rules;
  const hadTime = sinceMovedMs >= Math.min(strategy.bakeMs, BLIND_SLICE_MS);
  const settled = hadTime || progress.baking !== undefined || progress.goal === 0;
  return { ...rules, overdue: false, assumed: settled ? "updated" : "pending" };
}

function outsidersOf(record: RolloutRecord, { placement, reports, clusterNodes, nowMs }: FleetFacts): string[] {
  const members = new Set(placement.nodes.map(({ name }) => name));
  const nodeIsGone = (report: HeardReport) => report.owned && clusterNodes?.has(report.node) === false;
  return [...reports.values()]
    .filter((report) => !members.has(report.node) && report.state !== "left")
    .filter((report) => isFresh(report, nowMs, candidateSinceMs(record)) && !nodeIsGone(report))
    .map((report) => report.node)
    .sort();
}

export function fleetHealth(record: RolloutRecord, facts: FleetFacts, stateOf = reportedState): FleetHealth {
  const { placement, reports, heartbeats, nowMs } = facts;
  const rules = rulesOf(record, facts);
  const since = { candidateSinceMs: candidateSinceMs(record) };
  const movedMs = lastMovedMs(record);
  const { old, new: candidate } = record.meta;
  const askedAt = storedProgress(record)?.asked?.at;
  // The way back waits even for a node whose watch has gone silent.
  const toldToGoBackMs = movedMs && movedMs + SILENT_WATCH_MS;
  const desired = {
    old: { side: "old", revision: old.revision, attempt: old.attempt, toldMs: toldToGoBackMs, ...since },
    new: { side: "new", revision: candidate?.revision, attempt: attemptId(record), toldMs: movedMs, askedAt, ...since },
  } as const;
  let membersHeard = 0;
  const nodes = placement.nodes.map((node, index) => {
    const bucket = placement.buckets[index] ?? 0;
    const side = sideAt(record, bucket);
    const heard = reports.get(node.name);
    if (heard) membersHeard++;
    const report = heard?.state === "left" ? undefined : heard;
    // A failure from before the node was told to try again says nothing of the new try.
    const isRetrying = report?.state === "failed" && report.heardMs < retriedAtMs(record, node.name);
    const state = stateOf(isRetrying ? { ...report, state: "applying" } : report, desired[side], nowMs);
    return nodeHealth({ node, bucket, side, state, report, heartbeat: heartbeats?.get(node.name) }, rules);
  });
  return {
    placement,
    clusterNodes: facts.clusterNodes,
    nodes,
    new: nodes.filter(({ side }) => side === "new"),
    old: nodes.filter(({ side }) => side === "old"),
    outsiders: membersHeard === reports.size ? [] : outsidersOf(record, facts),
  };
}

export function emptyFleet({ meta }: RolloutRecord): FleetHealth {
  return { placement: new Placement([], meta), nodes: [], new: [], old: [], outsiders: [] };
}

export function describeOutsiders(outsiders: readonly string[]): string {
  return `${plural(outsiders.length, "agent")} outside the fleet would move too: ${listSome(outsiders)}.`;
}

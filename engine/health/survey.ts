import { isFresh, type HeardReport } from "../record/report.js";
import type { FleetNode } from "../fleet/node.js";
import type { Lineup } from "../fleet/placement.js";
import { formatDuration } from "../base/duration.js";
import { attemptId, liveCutoff, type RolloutRecord, type SideName } from "../record/record.js";

/** Worst first. */
export const NODE_STATES = ["failed", "unhealthy", "holding", "silent", "drifted", "pending", "updated"] as const;
export type NodeState = (typeof NODE_STATES)[number];

/** Where a node should be, beside where its agent says it is. */
export interface Standing {
  readonly node: FleetNode;
  readonly bucket: number;
  readonly side: SideName;
  readonly state: NodeState;
  readonly report: HeardReport | undefined;
}

export interface Survey {
  /** In bucket order. */
  readonly standings: readonly Standing[];
  readonly buckets: Uint32Array;
  /** Agents that follow the record, and so would move with it, but are not in the fleet. */
  readonly outsiders: readonly string[];
}

export interface Census {
  readonly lineup: Lineup;
  readonly reports: ReadonlyMap<string, HeardReport>;
  /** Whether the cluster has this Node, in the fleet or not. Undefined where Nodes were not read. */
  readonly exists?: ((name: string) => boolean) | undefined;
}

interface Aim {
  readonly side: SideName;
  readonly revision: string | undefined;
  readonly attempt: string | undefined;
}

function stateOf(report: HeardReport | undefined, aim: Aim, nowMs: number): NodeState {
  if (!report) return "silent";
  // A report speaks of the side and attempt it names. One for an earlier attempt proves nothing about this one.
  const current = aim.side === "new" ? report.side === "new" && report.attempt === aim.attempt : report.side !== "new";
  // A failure stands however old it is: the node may have died of it.
  if (current && aim.side === "new" && report.state === "failed") return "failed";
  if (!isFresh(report, nowMs)) return "silent";
  if (report.state === "holding" && (current || report.side === undefined)) return "holding";
  if (!current || report.state === "applying") return "pending";
  if (report.state !== "ready") return "unhealthy";
  if (report.revision !== aim.revision) return "pending";
  return report.drift?.length ? "drifted" : "updated";
}

export function surveyOf(record: RolloutRecord, { lineup, reports, exists }: Census, nowMs: number): Survey {
  const cutoff = liveCutoff(record);
  const aims = {
    old: { side: "old", revision: record.meta.old.revision, attempt: undefined },
    new: { side: "new", revision: record.meta.new?.revision, attempt: attemptId(record) },
  } as const;
  let inside = 0;
  const standings = lineup.nodes.map((node, index): Standing => {
    const bucket = lineup.buckets[index] ?? 0;
    const aim = bucket < cutoff ? aims.new : aims.old;
    const heard = reports.get(node.name);
    if (heard) inside++;
    const report = heard?.state === "left" ? undefined : heard;
    return { node, bucket, side: aim.side, state: stateOf(report, aim, nowMs), report };
  });

  const members = new Set(inside === reports.size ? reports.keys() : lineup.nodes.map((node) => node.name));
  const outsiders = [...reports.values()]
    .filter((report) => !members.has(report.node) && report.state !== "left" && isFresh(report, nowMs))
    .filter((report) => !(report.owned && exists?.(report.node) === false))
    .map((report) => report.node);
  return { standings, buckets: lineup.buckets, outsiders: outsiders.sort() };
}

/** Why a node is in its state, in a few words. Empty when there is nothing to add. */
export function detailOf({ state, report }: Standing, nowMs: number): string {
  if (!report) return "has never reported";
  if (state === "silent") return `last reported ${formatDuration(nowMs - report.heardMs)} ago`;
  if (state === "drifted") return `edited locally: ${report.drift?.join(", ") ?? ""}`;
  if (state === "pending" && report.state !== "applying") return "has not taken its side yet";
  return report.message ?? "";
}

/** The agents that have reported and not left: the fleet of a store that has no Nodes. */
export function reportersOf(reports: Iterable<HeardReport>): FleetNode[] {
  return [...reports].filter((report) => report.state !== "left").map((report) => ({ name: report.node, labels: {} }));
}

// skip, and a new try for single nodes.
import { badInput, refused } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { listSome, quote } from "../base/text.js";
import { nameFromArgument } from "../fleet/node.js";
import { readFleet } from "../health/fleet-cache.js";
import { attemptId, type RolloutRecord } from "../record/record.js";
import type { HeardReport } from "../record/report.js";
import * as singleNodes from "../record/single-nodes.js";
import { requireCandidate, requireUnfrozen } from "../record/transitions.js";
import type { Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { change, written, type WriteOptions, type Written } from "./change.js";

type Names = string | readonly string[];

function namesFrom(given: Names): string[] {
  const names = [given].flat().flatMap((list) => list.split(",").map(nameFromArgument));
  if (names.length > 0 && names.every((name) => name !== "" && name.length <= LIMITS.nodeNameLength))
    return [...new Set(names)];
  throw badInput("bad-node-name", `Name at least one node, each in 1 to ${LIMITS.nodeNameLength} characters.`);
}

/** A name with a slip in it would do nothing, and look as if it had worked. */
function requireKnown(names: readonly string[], known: readonly string[], problem: string): void {
  const unknown = names.filter((name) => !known.includes(name)).map((name) => quote(name));
  if (unknown.length > 0)
    throw badInput("unknown-node", `${problem} ${listSome(unknown)}.`, { next: "rollout status" });
}

/** These nodes neither pass nor fail this attempt, or after a rollback the next. They still get the candidate. */
export async function skip(target: Target, nodes: Names, options: WriteOptions = {}): Promise<Written> {
  const names = namesFrom(nodes);
  const writer = writerFor(target, options);
  const fleet = await readFleet(writer, { need: "members", tolerant: true });
  const outcome = await change(writer, options.expect, (record, stamp) => {
    requireCandidate(record);
    const members = fleet.members(record.meta)?.map(({ name }) => name);
    requireKnown(names, members ?? names, "The fleet has no node");
    return singleNodes.skip(record, names, stamp);
  });
  const { skip: skipped, attempt } = outcome.after.meta;
  const which = skipped?.attempt === attempt ? "this attempt" : "the next attempt";
  return written(writer, "skip", outcome, fleet, [`Skipped in ${which}: ${listSome(skipped?.nodes ?? [], 10)}.`]);
}

/** Whether the node has given up its present side, and has not been told to try again since it said so. */
function hasGivenUp(record: RolloutRecord, report: HeardReport): boolean {
  const isCurrent = report.side !== "new" || report.attempt === attemptId(record);
  return report.state === "failed" && isCurrent && report.heardMs >= singleNodes.retriedAtMs(record, report.node);
}

/** Lets nodes that gave up their side, be it the candidate or the promoted config, try it once more. No other moves. */
export async function retryNodes(target: Target, nodes: Names, options: WriteOptions = {}): Promise<Written> {
  const names = namesFrom(nodes);
  const writer = writerFor(target, options);
  const fleet = await readFleet(writer, { need: "reports" });
  const reports = fleet.presentReports().filter(({ node }) => names.includes(node));
  const reporting = reports.map(({ node }) => node);
  requireKnown(names, reporting, "No agent has reported for");

  let trying: string[] = [];
  const outcome = await change(writer, options.expect, (record, stamp) => {
    requireUnfrozen(record);
    const failed = reports.filter((report) => hasGivenUp(record, report));
    if (record.state.name === "rolled-back" && !failed.some(({ side }) => side === "old")) {
      const why = "The candidate was rolled back, so no node can try it alone.";
      throw refused("rolled-back", why, { next: "rollout retry" });
    }
    trying = failed.map(({ node }) => node);
    const atMs = Math.max(stamp.nowMs, ...failed.map(({ heardMs }) => heardMs + 1));
    return singleNodes.retryNodes(record, trying, atMs, stamp);
  });
  const others = names.filter((name) => !trying.includes(name));
  const notes = [
    ...(trying.length > 0 ? [`Trying again: ${listSome(trying, 10)}.`] : []),
    ...(others.length > 0 ? [`Not failed, or told to try again already: ${listSome(others, 10)}.`] : []),
  ];
  return written(writer, "retry-node", outcome, fleet, notes);
}

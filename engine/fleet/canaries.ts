// The first canaries are pinned. A node that joins then comes after them, so a stage of one node is one node however
// the fleet grows. Pure.
import { LIMITS } from "../base/limits.js";
import { pinOf, PINS, type Pins } from "../record/pins.js";
import type { Meta } from "../record/record.js";
import { isFresh, type HeardReport } from "../record/report.js";
import { FULL, type Share } from "../record/share.js";
import { isControlPlane, type FleetNode } from "./node.js";
import { pinsFor } from "./pins.js";
import { Placement } from "./placement.js";

/** How many canaries a stage may replace. So many more are pinned for the first. */
export const SPARE_CANARIES = 3;

type Order = Pick<Meta, "salt" | "pins" | "canaries">;

export interface Candidate {
  readonly node: FleetNode;
  readonly report: HeardReport | undefined;
  /** A driver also knows of idle agents that did not answer when the candidate started. */
  readonly state?: string;
}

export function canTest({ node, report, state }: Candidate, nowMs: number): boolean {
  if (!report || report.stopped || state === "silent" || !isFresh(report, nowMs)) return false;
  return node.ready !== false && !node.leaving && !["holding", "unhealthy", "left"].includes(report.state);
}

/** The pins that were there before any canary was added. */
export function askedPins({ pins, canaries = 0 }: Omit<Order, "salt">): Pick<Pins, "first" | "last"> {
  const { first = [], last = [] } = pins ?? {};
  return { first: first.slice(0, Math.max(0, first.length - canaries)), last };
}

/** Undefined where the stage takes every node, or more than can be pinned. */
function sizeOfStage(stage: Share, fleetSize: number): number | undefined {
  if ("cutoff" in stage && stage.cutoff === FULL) return undefined;
  const size = "nodes" in stage ? stage.nodes : Math.ceil((stage.cutoff * fleetSize) / FULL);
  return size <= LIMITS.pins ? size : undefined;
}

/**
 * Fills the first stage with nodes that can test, in their present order. Canaries that were added earlier come first
 * in that order, so they stay for as long as they can test. Returns `order` itself if nothing changes.
 */
export function withCanaries(order: Order, firstStage: Share, fleet: readonly Candidate[], nowMs: number): Order {
  const size = sizeOfStage(firstStage, fleet.length);
  // An agent that cannot read pins would hold.
  const allReadPins = fleet.every(({ report }) => !report || report.features?.includes(PINS));
  if (size === undefined || !allReadPins) return order;

  const asked = askedPins(order);
  const able = fleet.filter((each) => canTest(each, nowMs)).map(({ node }) => node);
  const lacking = size - able.filter(({ name }) => asked.first.includes(name)).length;
  const others = new Placement(able, order).nodes.filter(({ name }) => !pinOf(name, asked));
  const workers = others.filter((node) => !isControlPlane(node));
  // One node stays unpinned, which leaves buckets for those that join.
  const room = Math.min(Math.max(1, fleet.length - asked.last.length - 1), LIMITS.pins) - asked.first.length;
  const count = lacking > 0 ? Math.max(0, Math.min(lacking + SPARE_CANARIES, room)) : 0;
  const added = (workers.length > 0 ? workers : others).slice(0, count).map(({ name }) => name);
  const first = [...asked.first, ...added];
  if (added.length === 0 || String(first) === String(order.pins?.first)) return order;
  const nodes = fleet.map(({ node }) => node);
  const pins = pinsFor(first, asked.last, nodes);
  return { salt: order.salt, pins, canaries: (pins?.first.length ?? 0) - asked.first.length };
}

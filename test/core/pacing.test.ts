import { expect, test } from "vitest";
import { nextCutoff } from "../../engine/driver/slicer.js";
import { CONTROL_PLANE_LABEL } from "../../engine/fleet/node.js";
import { Placement, sideOf } from "../../engine/fleet/placement.js";
import { started } from "./fleet.js";

/** Nodes by their buckets. A star marks one of the control plane. */
const nodesAt = (text: string) =>
  (text.match(/\S+/g) ?? []).map((word) => ({
    bucket: parseInt(word),
    node: { name: word, labels: word.endsWith("*") ? { [CONTROL_PLANE_LABEL]: "" } : {} },
  }));

const inFlight = (text: string, tolerated = 0) => ({ nodes: nodesAt(text), tolerated });

test.for([
  // fleet, cutoff, unsettled nodes, limit, next cutoff on the way to 100
  ["10 20 30 40", 0, "", 2, 21],
  ["10 20 30 40", 0, "", 4, 100],
  ["10 20 30 40", 21, "10", 2, 31],
  ["10 20 30 40", 21, "10 20", 2, 21],
  ["10 20 150", 0, "", 2, 100],
  ["10 20 20 30", 0, "", 2, 11],
  ["10 20 20 30", 11, "10", 2, 11],
  ["10 10 10 30", 0, "", 2, 11],
  ["10* 20* 30", 0, "", 3, 11],
  ["10* 20 30* 40", 11, "10*", 4, 21],
])("up through %s from %i with %j unsettled and a limit of %i: %i", ([fleet, cutoff, unsettled, limit, next]) =>
  expect(nextCutoff(nodesAt(fleet), { cutoff, goal: 100, limit }, inFlight(unsettled))).toBe(next),
);

test.for([
  // fleet, those that are off the candidate already, limit, next cutoff on the way from 100 to 0
  ["10 20 30 40", [], 2, 30],
  ["10 20 30 40", [40], 2, 20],
  ["10 20 30 40", [30, 40], 2, 0],
  ["10 20* 30*", [], 3, 30],
])("down through %s with %j off it and a limit of %i: %i", ([fleet, off, limit, next]) =>
  expect(
    nextCutoff(nodesAt(fleet), { cutoff: 100, goal: 0, limit }, inFlight(""), ({ bucket }) => !off.includes(bucket)),
  ).toBe(next),
);

test("a tolerated node takes no room, but one of the control plane still blocks another", () => {
  const way = { cutoff: 11, goal: 100, limit: 2 };
  expect(nextCutoff(nodesAt("10 20 30 40"), way, inFlight("10", 1))).toBe(31);
  expect(nextCutoff(nodesAt("10* 20* 30"), way, inFlight("10*", 1))).toBe(11);
});

test("a count of nodes is never exceeded, although nodes share a bucket", () => {
  const placement = Object.assign(new Placement([], { salt: 0 }), { buckets: Uint32Array.of(7, 40, 40, 90) });
  expect([0, 1, 2, 3, 4].map((count) => placement.cutoffWithin(count))).toEqual([0, 8, 40, 41, 1_000_000]);
  expect([0, 8, 41, 91].map((cutoff) => placement.nextCutoff(cutoff))).toEqual([8, 41, 91, undefined]);
});

test("a node that asks for its own side gets the one that the fleet's placement gives it", () => {
  const record = { ...started(), cutoff: 300_000 };
  const nodes = Array.from({ length: 200 }, (_, index) => ({ name: `node-${index}` }));
  const selected = new Placement(nodes, record.meta).between(0, record.cutoff);
  expect(selected.length).toBeGreaterThan(30);
  expect(new Set(selected)).toEqual(new Set(nodes.filter(({ name }) => sideOf(record, name) === "new")));
});

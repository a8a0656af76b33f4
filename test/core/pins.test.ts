import fc from "fast-check";
import { expect, test } from "vitest";
import { pinsFor, resolvePins } from "../../engine/fleet/pins.js";
import { bucketOf, Placement, sideOf } from "../../engine/fleet/placement.js";
import { chooseSalt } from "../../engine/fleet/salt.js";
import { stagesAhead } from "../../engine/fleet/stages.js";
import { decodeRecord, encodeRecord } from "../../engine/record/codec.js";
import { blankConfigMap } from "../../engine/record/configmap.js";
import { FULL } from "../../engine/record/share.js";
import { resolveStrategy } from "../../engine/record/strategy.js";
import { amend, promote } from "../../engine/record/transitions.js";
import { stampAt, started } from "./fleet.js";

const fleetOf = (size: number, labels: (index: number) => object = () => ({})) =>
  Array.from({ length: size }, (_, index) => ({ name: `node-${index}`, labels: labels(index) }));
const namesOf = (nodes) => nodes.map(({ name }) => name);
const anyCutoff = fc.oneof(fc.nat(FULL), fc.nat(150), fc.integer({ min: FULL - 150, max: FULL }));

/** A fleet with any of its nodes pinned, up to all of them. Its size was known at start, or was not. */
const anyPinned = fc.integer({ min: 1, max: 120 }).chain((size) => {
  const nodes = fleetOf(size);
  const pinned = fc.shuffledSubarray(namesOf(nodes), { minLength: 1, maxLength: Math.min(size, 100) });
  return fc.tuple(pinned, fc.nat(), fc.nat(2 ** 32 - 1), fc.boolean()).map(([names, split, salt, isKnown]) => {
    const at = split % (names.length + 1);
    const pins = { first: names.slice(0, at), last: names.slice(at), fleetSize: isKnown ? size : undefined };
    return { nodes, pins, salt, placement: new Placement(nodes, { salt, pins }) };
  });
});

test("each agent takes the side that the plan gives it, and raising the percentage moves none back", () => {
  fc.assert(
    fc.property(anyPinned, anyCutoff, anyCutoff, ({ nodes, pins, salt, placement }, a, b) => {
      const onNew = (cutoff: number) => {
        const record = { ...amend(started(), { salt, pins }), cutoff };
        return namesOf(nodes).filter((name) => sideOf(record, name) === "new");
      };
      const [low, high] = [onNew(Math.min(a, b)), onNew(Math.max(a, b))];
      expect(high.toSorted()).toEqual(namesOf(placement.between(0, Math.max(a, b))).sort());
      expect(low.filter((name) => !high.includes(name))).toEqual([]);
      expect([onNew(0).length, onNew(FULL).length]).toEqual([0, nodes.length]);
    }),
  );
});

test("nodes that join or leave move no other, and come between the first and the last", () => {
  fc.assert(
    fc.property(anyPinned, fc.nat(40), ({ nodes, pins, salt, placement }, leaving) => {
      const later = new Placement(fleetOf(nodes.length + 30).slice(leaving), { salt, pins });
      expect([...later.buckets]).toEqual(later.nodes.map(({ name }) => bucketOf(name, { salt, pins })));
      for (const order of [namesOf(placement.nodes), namesOf(later.nodes)]) {
        const present = (names) => names.filter((name) => order.includes(name));
        const others = order.filter((name) => !pins.first.includes(name) && !pins.last.includes(name));
        expect(order).toEqual([...present(pins.first), ...others, ...present(pins.last)]);
      }
    }),
  );
});

test("however many nodes are pinned, those that join have buckets to spread over", () => {
  fc.assert(
    fc.property(anyPinned, ({ nodes, pins, salt }) => {
      const ordering = { salt, pins: pinsFor(pins.first, pins.last, nodes) };
      expect(new Set(["x", "y", "z"].map((name) => bucketOf(name, ordering))).size).toBeGreaterThan(1);
    }),
  );
});

test("pinned nodes never take a percentage past its share, rounded up", () => {
  fc.assert(
    fc.property(anyPinned, anyCutoff, ({ nodes, pins, salt }, cutoff) => {
      const ordering = { salt, pins: { ...pins, fleetSize: nodes.length } };
      const selected = pins.first.filter((name) => bucketOf(name, ordering) < cutoff);
      expect(selected.length).toBeLessThanOrEqual(Math.ceil((cutoff * nodes.length) / FULL));
    }),
  );
});

test("no stage holds both a last node and another, and one approval covers the final stage", () => {
  const anyStages = fc.constantFrom([], [1, 5, 25, 50], ["1node", "30nodes"], [99.9999]);
  fc.assert(
    fc.property(anyPinned, anyStages, ({ pins, placement }, early) => {
      const strategy = resolveStrategy({ stages: [...early, { to: 100, approve: true }] });
      const stages = stagesAhead(strategy, -1, 0, placement);
      stages.forEach(({ goal }, index) => {
        const added = namesOf(placement.between(stages[index - 1]?.goal ?? 0, goal));
        expect(new Set(added.map((name) => pins.last.includes(name))).size).toBeLessThan(2);
      });
      expect(stages.at(-1).goal).toBe(FULL);
      expect(stages.filter(({ approve }) => approve)).toHaveLength(1);
    }),
  );
});

test("the salt is chosen so that each stage has its share, pinned nodes included", () => {
  const nodes = fleetOf(200, (index) => ({ zone: `z${index % 2}` }));
  const pins = { first: namesOf(nodes.slice(0, 20)), last: namesOf(nodes.slice(20, 60)), fleetSize: 200 };
  const cutoffs = [10_000, 50_000, 250_000, 500_000];
  const shares = cutoffs.map((cutoff) => ({ cutoff }));
  const { salt, unmet } = chooseSalt(nodes, shares, ["zone"], 1, pins);
  const placement = new Placement(nodes, { salt, pins });
  expect(cutoffs.map((cutoff) => placement.countAt(cutoff))).toEqual([2, 10, 50, 100]);
  expect(unmet).toEqual([]);
});

test("a record requires pins only while its candidate has them, and damaged pins make it broken", () => {
  const record = { ...amend(started(), { pins: { first: ["a"], last: [] } }), cutoff: FULL };
  expect(record.meta.requires).toEqual(["pins"]);
  expect(promote(record, stampAt(1)).meta).toMatchObject({ requires: [], pins: undefined });

  const { data } = encodeRecord(record, blankConfigMap({ namespace: "n", name: "r" }, "record"));
  expect(decodeRecord({ data }).record.meta.pins).toEqual(record.meta.pins);
  const damaged = { percent: "0", "rollout.json": data["rollout.json"].replace('["a"]', '"a"') };
  expect(decodeRecord({ data: damaged }).unusable).toMatchObject({ code: "broken", cutoff: 0 });
});

const POOLS = ["canary", "canary", "db", "web"];
const FLEET = { nodes: fleetOf(4, (index) => ({ pool: POOLS[index] })), isComplete: true };

test.for([
  [{ first: [" Node-3, node/node-1,", "node-3"] }, {}, ["node-3", "node-1"], []],
  [{}, { first: "pool=canary", last: "pool=db" }, ["node-0", "node-1"], ["node-2"]],
  [{ first: ["node-2"] }, { first: "pool=canary", last: "pool!=canary" }, ["node-2"], ["node-3"]],
  [{}, { first: "pool!=web", last: "pool=db" }, ["node-0", "node-1"], ["node-2"]],
  // Every node is pinned.
  [{}, { first: "pool", last: "pool in (db, web)" }, ["node-0"], ["node-2", "node-3"]],
])("%j over the strategy %j", ([options, selectors, first, last]) => {
  expect(resolvePins(options, selectors, FLEET)).toEqual({ pins: { first, last, fleetSize: 4 }, warnings: [] });
});

test.for([
  [{ first: ["node-9"] }, {}, FLEET, /no node node-9/],
  [{ first: ["node-1"], last: ["NODE-1"] }, {}, FLEET, /both first and last/],
  [{ last: ["x".repeat(254)] }, {}, FLEET, /at most 253/],
  [{}, { first: "pool=(" }, FLEET, /not valid/],
  [{}, { last: "!pool" }, { nodes: fleetOf(101), isComplete: true }, /101 nodes would go last/],
  [{}, { last: "pool=db" }, { nodes: undefined, isComplete: false }, /fleet is not known/],
])("refused: case %#", ([options, selectors, fleet, message]) => {
  expect(() => resolvePins(options, selectors, fleet)).toThrow(message);
});

test("a selector that matches nothing, or a name that has yet to report, is a warning", () => {
  expect(resolvePins({}, { first: "pool=gpu" }, FLEET)).toEqual({
    pins: undefined,
    warnings: [expect.stringContaining("matches no node")],
  });
  expect(resolvePins({ first: ["node-9"] }, {}, { ...FLEET, isComplete: false })).toMatchObject({
    pins: { first: ["node-9"] },
    warnings: [expect.stringContaining("node-9")],
  });
});

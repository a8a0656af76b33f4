import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bucket } from "../../engine/bucket/index.js";
import { assessBalance } from "../../engine/fleet/balance.js";
import { CONTROL_PLANE_LABEL, isControlPlane, ZONE_LABEL } from "../../engine/fleet/node.js";
import { chooseSalt } from "../../engine/fleet/salt.js";
import { parseShare } from "../../engine/record/share.js";

const stagesOf = (text) => text.split(",").map(parseShare);
const STAGES = stagesOf("1,5,25,50,100");
const ZONES = [ZONE_LABEL];

function fleetOf(size, { controlPlane = 0, labels = () => ({}) } = {}) {
  return Array.from({ length: size }, (_, index) => ({
    name: `node-${index}`,
    labels: {
      [ZONE_LABEL]: `zone-${index % 3}`,
      ...(index < controlPlane && { [CONTROL_PLANE_LABEL]: "" }),
      ...labels(index),
    },
  }));
}

/** The nodes that enter at each stage, found one node at a time as a driver would. */
function walk(nodes, salt, stages) {
  const waiting = nodes
    .map((node) => ({ ...node, bucket: bucket(node.name, salt) }))
    .sort((a, b) => a.bucket - b.bucket);
  return stages.map((stage) => {
    const entering = [];
    const wanted = () =>
      "nodes" in stage ? nodes.length - waiting.length < stage.nodes : waiting[0].bucket < stage.cutoff;
    while (waiting.length > 0 && (entering.length === 0 || wanted() || waiting[0].bucket === entering.at(-1).bucket)) {
      entering.push(waiting.shift());
    }
    return entering;
  });
}

function worstMiss(nodes, salt, stages, key = ZONE_LABEL) {
  const entering = walk(nodes, salt, stages);
  const misses = [...new Set(nodes.map(({ labels }) => labels[key]))].flatMap((value) => {
    const count = (some) => some.filter(({ labels }) => labels[key] === value).length;
    return stages.map((stage, index) => {
      const part = "nodes" in stage ? stage.nodes / nodes.length : stage.cutoff / 1e6;
      return Math.abs(count(entering.slice(0, index + 1).flat()) - count(nodes) * part);
    });
  });
  return Math.max(...misses);
}

const controlPlaneByStage = (nodes, salt, stages) =>
  walk(nodes, salt, stages).map((some) => some.filter(isControlPlane).length);
const wishes = ({ unmet }) => unmet.map(({ wish }) => wish);
const starts = (numRuns) => fc.sample(fc.noBias(fc.nat(2 ** 32 - 1)), numRuns);

describe("chooseSalt", () => {
  test.each([
    [300, 2],
    [1000, 4],
    [5000, 8],
  ])("with %i nodes, no zone is more than %i off and the control plane comes late and apart", (size, bound) => {
    const nodes = fleetOf(size, { controlPlane: 3 });
    for (const from of starts(6)) {
      const chosen = chooseSalt(nodes, STAGES, ZONES, from);
      const miss = worstMiss(nodes, chosen.salt, STAGES);
      expect(miss).toBeLessThanOrEqual(bound);
      expect(chosen.worstMiss).toBeCloseTo(miss, 1);
      expect(chosen.unmet).toEqual([]);
      expect(chosen.tried).toBeGreaterThan(20_000);
      const entering = controlPlaneByStage(nodes, chosen.salt, STAGES);
      expect([entering[0], Math.max(...entering)]).toEqual([0, 1]);
    }
  });

  test.each([1, 2, 3, 4, 5, 7, 12, 60, 255, 256])("a fleet of %i gets every wish", (size) => {
    const nodes = fleetOf(size, { controlPlane: Math.min(3, size) });
    const { salt, unmet } = chooseSalt(nodes, STAGES, ZONES, size);
    expect(unmet).toEqual([]);
    expect(Math.min(...nodes.map(({ name }) => bucket(name, salt)))).toBeLessThan(10_000);
    expect(Math.max(...controlPlaneByStage(nodes, salt, STAGES))).toBe(1);
    expect(isControlPlane(walk(nodes, salt, STAGES)[0][0])).toBe(size <= 3);
  });

  test("the same start gives the same salt, and neighbouring starts give other first nodes", () => {
    const nodes = fleetOf(300);
    const salts = [0, 1, 2, 3, 2 ** 32 - 1].map((from) => chooseSalt(nodes, STAGES, ZONES, from).salt);
    expect(chooseSalt(nodes, STAGES, ZONES, 0).salt).toBe(salts[0]);
    const first = salts.flatMap((salt) => walk(nodes, salt, STAGES)[0].map(({ name }) => name));
    expect(new Set(first).size).toBeGreaterThanOrEqual(first.length - 2);
  });

  test.each([30, 900])("count stages take the lowest buckets of %i nodes, evenly", (size) => {
    const nodes = fleetOf(size, { controlPlane: 2 });
    const stages = stagesOf("3nodes,9nodes,50,100");
    const chosen = chooseSalt(nodes, stages, ZONES, 5);
    expect(chosen.unmet).toEqual([]);
    expect(worstMiss(nodes, chosen.salt, stages)).toBeLessThanOrEqual(1);
    expect(controlPlaneByStage(nodes, chosen.salt, stages)[0]).toBe(0);
  });

  test("when the first stage must be raised, it says so and a worker still goes first", () => {
    const nodes = fleetOf(4, { controlPlane: 3 });
    const stages = stagesOf("0,5,25,50,100");
    for (const from of starts(4)) {
      const chosen = chooseSalt(nodes, stages, ZONES, from);
      expect(wishes(chosen)).toEqual(["first-stage-not-empty"]);
      expect(walk(nodes, chosen.salt, stages)[0].map(({ name }) => name)).toEqual(["node-3"]);
    }
  });

  test("with too few stages for the control plane, it says so and no stage takes a majority", () => {
    const nodes = fleetOf(300, { controlPlane: 5 });
    const chosen = chooseSalt(nodes, STAGES, ZONES, 1);
    expect(wishes(chosen)).toEqual(["control-plane-apart"]);
    expect(chosen.unmet[0].message).toContain("Keeping all 5 apart takes 6 stages.");
    expect(Math.max(...controlPlaneByStage(nodes, chosen.salt, STAGES))).toBe(2);
    expect(chosen.worstMiss).toBeLessThanOrEqual(2);
  });

  test("a single stage of 100% cannot protect the control plane", () => {
    const chosen = chooseSalt(fleetOf(300, { controlPlane: 3 }), stagesOf("100"), ZONES, 1);
    expect(wishes(chosen)).toEqual(["control-plane-not-first", "control-plane-apart"]);
  });

  test("each spread label is balanced, with the nodes that lack it as a group", () => {
    const nodes = fleetOf(600, { labels: (index) => (index < 200 ? { pool: "gpu" } : {}) });
    const { salt } = chooseSalt(nodes, STAGES, [ZONE_LABEL, "pool"], 9);
    expect(worstMiss(nodes, salt, STAGES)).toBeLessThanOrEqual(4);
    expect(worstMiss(nodes, salt, STAGES, "pool")).toBeLessThanOrEqual(4);
  });

  test("a label with a value for each node does not spoil the others", () => {
    const nodes = fleetOf(5000, { labels: (index) => ({ host: `h${index}` }) });
    const chosen = chooseSalt(nodes, STAGES, ["host", ZONE_LABEL, "constructor"], 3);
    expect(chosen.unmet).toEqual([]);
    expect(worstMiss(nodes, chosen.salt, STAGES)).toBeLessThanOrEqual(8);
  });

  test("with no labels, each stage takes its share of the fleet", () => {
    const nodes = fleetOf(200);
    const { salt } = chooseSalt(nodes, STAGES, [], 4);
    expect(walk(nodes, salt, STAGES).map((some) => some.length)).toEqual([2, 8, 40, 50, 100]);
  });

  test("a larger fleet gets fewer salts, not more work", () => {
    const { tried, unmet } = chooseSalt(fleetOf(150_000), STAGES, ZONES, 1);
    expect(unmet).toEqual([]);
    expect(tried * 50_000).toBeLessThanOrEqual(250_000_000);
  });

  test("an empty fleet keeps the starting point, and a bad one is refused", () => {
    expect(chooseSalt([], STAGES, ZONES, 7)).toMatchObject({
      salt: 7,
      tried: 0,
      worstMiss: 0,
      unmet: [{ wish: "first-stage-not-empty" }],
    });
    expect(() => chooseSalt(fleetOf(3), STAGES, ZONES, 0.5)).toThrow(RangeError);
  });
});

describe("assessBalance", () => {
  test("agrees with a walk through the stages, for any salt", () => {
    const lists = fc.constantFrom("1,5,25,50,100", "1node,10,60,100", "2nodes,4nodes,100", "0.01,0.02,3nodes,100");
    fc.assert(
      fc.property(fc.integer({ min: 4, max: 80 }), fc.nat(2 ** 32 - 1), lists.map(stagesOf), (size, salt, stages) => {
        const nodes = fleetOf(size, { controlPlane: 3 });
        const unmet = wishes(assessBalance(nodes, salt, stages, ZONES));
        const entering = controlPlaneByStage(nodes, salt, stages);
        expect(unmet.includes("first-stage-not-empty")).toBe(
          walk(nodes, salt, stages)[0][0].bucket >= stages[0].cutoff,
        );
        expect(unmet.includes("control-plane-not-first")).toBe(entering[0] > 0);
        expect(unmet.includes("control-plane-apart")).toBe(Math.max(...entering) > 1);
      }),
    );
  });

  test("3 nodes at 10%, none selected: names the first percentage that selects one", () => {
    const nodes = fleetOf(3);
    const lowest = (salt) => Math.min(...nodes.map(({ name }) => bucket(name, salt)));
    const salt = [...Array(50).keys()].find((salt) => lowest(salt) >= 100_000);
    expect(assessBalance(nodes, salt, stagesOf("10,100"), ZONES).unmet[0].message).toBe(
      `The first stage, 10%, selects 0 of 3 nodes; ${(lowest(salt) + 1) / 10_000}% is the first percentage that selects one.`,
    );
  });

  test("ordinary growth is no cause for a warning, and a lopsided zone is", () => {
    const { salt } = chooseSalt(fleetOf(900), STAGES, ZONES, 2);
    expect(assessBalance(fleetOf(930), salt, STAGES, ZONES).unmet).toEqual([]);

    const kept = (node) => node.labels[ZONE_LABEL] !== "zone-1" || bucket(node.name, salt) < 500_000;
    const [unmet, ...rest] = assessBalance(fleetOf(900).filter(kept), salt, STAGES, ZONES).unmet;
    expect([unmet.wish, rest]).toEqual(["spread", []]);
    expect(unmet.message).toMatch(
      /^At 50%, the rollout reaches (\d+) of the \1 nodes with "topology.kubernetes.io\/zone=zone-1"; an even share is 7\d/,
    );
  });
});

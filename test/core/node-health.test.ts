import { expect, test } from "vitest";
import { FULL } from "../../engine/record/share.js";
import { enterStage } from "../../engine/record/transitions.js";
import { evenPlacement, healthAt, reportOn, stampAt, started } from "./fleet.js";

const ms = (seconds: number) => stampAt(seconds).nowMs;
const downSince = (seconds: number) => ({ ready: false, readySinceMs: ms(seconds) });

/** One node, selected at second 100 and judged at second 300. By default its agent and kubelet have just spoken. */
function judge({ report = {}, heard = 300, lease = 300, node = {}, strategy = {}, memory = {} }) {
  const record = enterStage(started(strategy), { stage: 4, goal: FULL }, FULL, stampAt(100));
  const reports = report ? [reportOn(record, "a", "new", heard, report)] : [];
  const heartbeats = new Map([["a", { name: "a", heardMs: ms(lease), validMs: 40_000 }]]);
  const [health] = healthAt(300, record, evenPlacement(1, { a: node }), reports, { heartbeats, ...memory }).nodes;
  return `${health.state}, ${health.verdict}`;
}

test.for([
  ["is ready on the candidate", {}, "updated, ok"],
  ["is applying it", { report: { state: "applying" } }, "pending, pending"],
  [
    "is still applying at the deadline",
    { report: { state: "applying" }, strategy: { deadline: "1m" } },
    "pending, missing",
  ],
  ["is still on the old side", { report: { side: "old" } }, "pending, pending"],
  ["is ready, for an earlier attempt", { report: { attempt: "earlier" } }, "pending, pending"],
  ["failed an earlier attempt", { report: { attempt: "earlier", state: "failed" } }, "pending, pending"],
  ["failed, long ago", { report: { state: "failed" }, heard: 110 }, "failed, failed"],
  ["has never reported", { report: null }, "silent, missing"],
  ["has left for another record", { report: { state: "left" } }, "silent, missing"],
  ["has missed three reports", { heard: 200 }, "silent, missing"],
  ["holds", { report: { state: "holding" } }, "holding, missing"],
  ["is unhealthy", { report: { state: "unhealthy" } }, "unhealthy, missing"],
  ["was edited locally", { report: { drift: ["a"] } }, "drifted, missing"],
  ["is being removed", { node: { leaving: true } }, "updated, excluded"],
  ["has just become NotReady", { node: downSince(290) }, "unhealthy, pending"],
  ["stays NotReady while its agent reports", { node: downSince(200) }, "unhealthy, kubelet-down"],
  ["lets its Lease run out while its agent reports", { lease: 200 }, "unhealthy, kubelet-down"],
  ["lost its agent and its kubelet together", { lease: 150, heard: 150 }, "silent, missing"],
  ["was down before it was selected", { node: downSince(50) }, "updated, excluded"],
  ["is listed in the ledger as down", { node: downSince(200), memory: { down: ["a"] } }, "updated, excluded"],
  [
    "looks dead just after an outage of the store",
    { lease: 200, memory: { watchingSinceMs: ms(295) } },
    "unhealthy, pending",
  ],
  ["need not report", { report: null, strategy: { evidence: "none" } }, "silent, ok"],
])("a node that %s", ([, facts, expected]) => expect(judge(facts)).toBe(expected));

test("an agent outside the fleet is named, unless it is silent, has left, or its Node is gone", () => {
  const record = started();
  const reports = [
    reportOn(record, "stray", "old", 300),
    reportOn(record, "silent", "old", 0),
    reportOn(record, "left", "old", 300, { state: "left" }),
    reportOn(record, "deleted", "old", 300, { owned: true }),
  ];
  expect(healthAt(300, record, evenPlacement(1), reports, { clusterNodes: new Map() }).outsiders).toEqual(["stray"]);
});

import { expect, test } from "vitest";
import { beginRollback, continueRollback } from "../../engine/driver/going-back.js";
import { FULL } from "../../engine/record/share.js";
import { toStored } from "../../engine/record/stored.js";
import { enterStage } from "../../engine/record/transitions.js";
import { evenPlacement, healthAt, reportOn, stampAt, started, stateOf } from "./fleet.js";

const reason = { code: "rollback", message: "Because." };
const atFull = enterStage(started({ maxInFlight: 1, deadline: "60s" }), { stage: 4, goal: FULL }, FULL, stampAt(0));
const SAYINGS = { N: ["new"], o: ["old"], F: ["new", { state: "failed" }], S: ["new", { stopped: true }] };

/** A letter for each of four nodes: on New, on old, Failed, or its agent Stopped. "-" has never reported. */
function health(record, says: string, seconds = 0) {
  const reports = [...says].flatMap((letter, index) => {
    const [side, more] = SAYINGS[letter] ?? [];
    return side ? reportOn(record, "abcd"[index], side, seconds, more) : [];
  });
  return healthAt(seconds, record, evenPlacement(4), reports);
}
const summary = (record) => `${stateOf(record)} with ${evenPlacement(4).countAt(record.cutoff)} on new`;
const begin = (goal: number, says?: string) =>
  beginRollback(atFull, { goal, reason, pacedBy: says && health(atFull, says) }, stampAt(0));

test.for([
  [0, undefined, "rolled-back with 0 on new"],
  [FULL / 2, undefined, "paused with 2 on new"],
  [0, "NNNN", "rolling-back with 3 on new"],
  [0, "NNFF", "rolling-back with 1 on new"],
  [0, "N-SS", "rolled-back with 0 on new"],
])("a rollback to %i, paced by %s, begins as %s", ([goal, says, expected]) =>
  expect(summary(begin(goal, says))).toBe(expected),
);

test.for([
  ["NNNN", 10, "rolling-back with 3 on new"],
  ["NNNo", 10, "rolling-back with 2 on new"],
  ["NNNS", 10, "rolling-back with 2 on new"],
  ["NNNN", 61, "rolling-back with 2 on new"],
  ["N--o", 10, "rolled-back with 0 on new"],
])("after its first slice, with %s at second %i, it is %s", ([says, seconds, expected]) => {
  const record = begin(0, "NNNN");
  expect(summary(continueRollback(record, health(record, says, seconds), stampAt(seconds)))).toBe(expected);
});

test("rolling back is stored as paused with a goal, and only 0% closes the attempt", () => {
  const record = begin(0, "NNNN");
  expect(toStored(record)).toMatchObject({ phase: "paused", retreat: { goal: 0 }, closed: undefined });
  expect(toStored(begin(0))).toMatchObject({ phase: "rolled-back", closed: true, retreat: undefined, reason });
});

test.for([0, FULL / 2])("a rollback to %i that is done is not done again", (goal) => {
  const record = begin(goal);
  expect(beginRollback(record, { goal, reason, pacedBy: undefined }, stampAt(5))).toBe(record);
});

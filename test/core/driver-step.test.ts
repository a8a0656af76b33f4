// Each line is "second  what the agents say  =>  what the driver does". For each node in turn, an agent says:
//   o  ready on old     N  ready on new     ~  applying new     F  failed on new     -  nothing more
import { expect, test } from "vitest";
import { Gates } from "../../engine/driver/admit.js";
import { ledgerAfter, step } from "../../engine/driver/step.js";
import { lookAt } from "../../engine/gates/look.js";
import { formatPercent } from "../../engine/record/share.js";
import { reasonOf } from "../../engine/record/state.js";
import { evenPlacement, healthAt, reportOn, stampAt, started, stateOf } from "./fleet.js";

const SAYINGS = {
  o: ["old"],
  N: ["new"],
  "~": ["new", { state: "applying" }],
  F: ["new", { state: "failed", message: "it crashed" }],
};

function describeMove({ move, activity }) {
  if (move.kind !== "write") return `${move.kind}: ${activity}`;
  const { record } = move;
  return `${stateOf(record)} at ${formatPercent(record.cutoff)}: ${reasonOf(record)?.message ?? activity}`;
}

/** The driver is taken to have watched between the lines, unless `isAway`. */
async function expectTranscript(strategy, transcript: string, { answer = undefined, isAway = false, ...options } = {}) {
  const lines = transcript.trim().split(/\n\s*/);
  const reports = new Map();
  let record = started({ stages: [25, 100], bake: "60s", deadline: "300s", maxInFlight: 2, ...strategy });
  let [ledger, blockedSinceMs] = [];
  const clock = { sleep: () => new Promise(() => undefined) };
  const fleet = { wakeup: { notify() {} } };
  const mine = answer ? [{ name: "mine", judge: () => answer }] : [];
  const gates = new Gates({ target: { store: {}, clock }, fleet, use: "drive", gates: mine });
  const played = [];
  for (const line of lines) {
    const [given] = line.split(" => ");
    const [second, says] = given.split(/\s+/);
    const stamp = stampAt(Number(second));
    const placement = evenPlacement(says.length);
    placement.nodes.forEach(({ name }, index) => {
      const [side, more] = SAYINGS[says[index]] ?? [];
      if (side) reports.set(name, reportOn(record, name, side, Number(second), more));
    });
    const health = healthAt(Number(second), record, placement, [...reports.values()]);
    const watched = ledger && !isAway ? { ...ledger, at: new Date(stamp.nowMs).toISOString() } : ledger;
    const look = lookAt(record, health, stamp.nowMs, watched);
    const rulings = await gates.admit(look, undefined, new AbortController().signal);
    const at = { ...look, by: stamp.by, rulings, blockedSinceMs, until: "promoted", force: false, ...options };
    const decided = step(at);
    const { move } = decided;
    ledger = ledgerAfter(at, decided, ledger);
    if (move.kind === "write") record = move.record;
    blockedSinceMs = move.blocked ? (blockedSinceMs ?? stamp.nowMs) : undefined;
    played.push(`${given} => ${describeMove(decided)}`);
  }
  expect(played).toEqual(lines);
}

test("a good candidate settles, bakes and moves on in slices, until it is promoted", () =>
  expectTranscript(
    {},
    `0   oooo => progressing at 25%: Moving to 1 of 4 nodes
     1   ~ooo => wait: 1 node still updating: a.
     5   Nooo => progressing at 25%: Baking
     30  Nooo => wait: Baking for 1m
     65  Nooo => progressing at 25%: Asking the nodes how they are
     65  Nooo => progressing at 75%: Moving to 4 of 4 nodes
     66  N~~o => wait: 2 nodes still updating: b, c.
     70  NN~o => progressing at 100%: Moving to 4 of 4 nodes
     75  NNNN => progressing at 100%: Baking
     135 NNNN => progressing at 100%: Asking the nodes how they are
     136 NNNN => stable at 0%: Promoting`,
  ));

test("a bake that no driver watched begins again", () =>
  expectTranscript(
    {},
    `0   oooo => progressing at 25%: Moving to 1 of 4 nodes
     5   Nooo => progressing at 25%: Baking
     300 Nooo => progressing at 25%: Baking again
     301 Nooo => progressing at 25%: Baking
     330 Nooo => wait: Baking for 1m
     361 Nooo => progressing at 25%: Asking the nodes how they are
     362 Nooo => progressing at 75%: Moving to 4 of 4 nodes`,
    { isAway: true },
  ));

test("a failure rolls back in one write", () =>
  expectTranscript(
    {},
    `0 oooo => progressing at 25%: Moving to 1 of 4 nodes
     5 Fooo => rolled-back at 0%: The candidate failed on a: it crashed`,
  ));

test("with a paced rollback, a failure rolls back in slices", () =>
  expectTranscript(
    { stages: [100], pacedRollback: true, maxInFlight: 1 },
    `0  oooo => progressing at 25%: Moving to 4 of 4 nodes
     5  Nooo => progressing at 50%: Moving to 4 of 4 nodes
     10 NNoo => progressing at 75%: Moving to 4 of 4 nodes
     15 NNFo => rolling-back at 49.9999%: The candidate failed on c: it crashed
     16 NNoo => wait: Rolling back to 0 of 4 nodes in slices
     20 Nooo => rolled-back at 0%: The candidate failed on c: it crashed`,
  ));

test("a report from before the end of the bake does not end it", () =>
  expectTranscript(
    { stages: [50, 100] },
    `0  oooo => progressing at 50%: Moving to 2 of 4 nodes
     1  N~oo => wait: 1 node still updating: b.
     5  -Noo => progressing at 50%: Baking
     64 NNoo => wait: Baking for 1m
     65 --oo => progressing at 50%: Asking the nodes how they are
     66 -Noo => wait: 1 node yet to report after the bake: a.
     67 NNoo => progressing at 100%: Moving to 4 of 4 nodes`,
  ));

test("a canary that falls silent is waited for until the deadline, and then blamed", () =>
  expectTranscript(
    {},
    `0   oooooooo => progressing at 25%: Moving to 2 of 8 nodes
     1   ~~oooooo => wait: 2 nodes still updating: a, b.
     100 --oooooo => wait: 2 nodes missing: a (last reported 1m 39s ago), b (last reported 1m 39s ago).
     301 --oooooo => rolled-back at 0%: 2 of 2 new-side nodes went silent, against 0 of 6 old-side nodes. 2 nodes missing: a (last reported 5m ago), b (last reported 5m ago).`,
  ));

test("a stage that needs approval pauses before it", () =>
  expectTranscript(
    { stages: [25, { to: 100, approve: true }] },
    `0  oooo => progressing at 25%: Moving to 1 of 4 nodes
     5  Nooo => progressing at 25%: Baking
     65 Nooo => progressing at 25%: Asking the nodes how they are
     66 Nooo => paused at 25%: The stage at 100% needs approval.`,
  ));

test.for([
  ["pass", "progressing at 25%: Asking the nodes how they are"],
  ["wait", "wait: Gate mine: because"],
  ["pause", "paused at 25%: Gate mine: because"],
  ["fail", "rolled-back at 0%: Gate mine: because"],
])("a gate that is asked after the bake and says %s", ([outcome, result]) =>
  expectTranscript(
    {},
    `0  oooo => progressing at 25%: Moving to 1 of 4 nodes
     5  Nooo => progressing at 25%: Baking
     65 Nooo => ${result}`,
    { answer: { outcome, reason: "because" } },
  ),
);

test("force goes on over a failure", () =>
  expectTranscript(
    { stages: [100] },
    `0 oooo => progressing at 50%: Moving to 4 of 4 nodes
     5 FNoo => progressing at 100%: Moving to 4 of 4 nodes`,
    { force: true },
  ));

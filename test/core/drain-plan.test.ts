// Each row is a fleet, and what a driver does next. A node is "what its agent says/what its Node says".
//   agent:  -  nothing   w  waits for the candidate   b  waits to go back   a  applies   s  waited, and fell silent
//           h  holds, and waits to leave the candidate
//   Node:   -  no mark   q  queued   c  claimed   d  draining   D  drained   x  drained for an earlier request   o  another record's
//           and after that:  !  uncordoned by hand   v  down   +  of the control plane   g  assigned to another group
import { expect, test } from "vitest";
import { planDrains } from "../../engine/driver/drain/plan.js";
import { CONTROL_PLANE_LABEL } from "../../engine/fleet/node.js";
import { FULL } from "../../engine/record/share.js";
import { pause } from "../../engine/record/holds.js";
import { withProgress } from "../../engine/record/transitions.js";
import { evenPlacement, healthAt, reportOn, stampAt, started } from "./fleet.js";

const PROGRESSING = { ...started(), cutoff: FULL };
const RECORDS = {
  progressing: PROGRESSING,
  paused: pause(PROGRESSING, "person", { code: "pause", message: "" }, stampAt(0)),
  "at 0%": started(),
};
const STEPS = { q: "queued", c: "claimed", d: "draining", D: "drained", x: "drained", o: "drained" };
const NOW = 300;
const OURS = "kube-system/kubelet-default";

function nodeOf(name, [mark, ...more]) {
  const [record, id] = [mark === "o" ? "other" : OURS, mark === "x" ? "earlier" : "1"];
  const drain = STEPS[mark] && { record, id, step: STEPS[mark], at: new Date(stampAt(0).nowMs).toISOString() };
  const labels = more.includes("+") ? { [CONTROL_PLANE_LABEL]: "" } : {};
  return {
    name,
    labels,
    drain,
    follows: more.includes("g") ? "other" : undefined,
    cordoned: drain && !"cq".includes(mark) && !more.includes("!"),
    ready: !more.includes("v"),
  };
}

function reportOf(record, name, says) {
  const drain =
    says === "-" ? undefined : { id: "1", goingBack: "bh".includes(says), step: says === "a" ? "applying" : "waiting" };
  const said = { state: "applying", drain, ...(says === "h" && { side: undefined }) };
  return reportOn(record, name, says === "b" ? "old" : "new", says === "s" ? 0 : NOW, said);
}

test.for([
  ["progressing", "w/- w/- w/-", "claim claim -"],
  ["progressing", "w/c w/d a/D", "release evict -"],
  ["progressing", "w/c w/d w/-", "cordon evict -"],
  ["progressing", "w/- -/D w/d", "- release evict"],
  ["progressing", "w/-+ w/-+ w/-", "claim - claim"],
  ["progressing", "w/o w/-v s/-", "- - -"],
  ["progressing", "w/d! a/D!", "cordon -"],
  ["progressing", "s/d s/D s/D!", "release - release"],
  ["progressing", "-/Dv w/x", "- cordon"],
  ["progressing", "b/-", "-"],
  ["paused", "w/- w/c w/d", "- release release"],
  ["paused", "w/D a/D -/D", "- - release"],
  ["at 0%", "w/- b/- b/x", "- claim cordon"],
  ["at 0%", "w/d a/d", "release -"],
  ["at 0%", "h/- h/d", "claim evict"],
  ["progressing", "s/Dg a/Dg", "release -"],
  ["progressing", "w/cg w/dg", "release release"],
  // One budget, whichever record took a node out. The third node is not in this record's fleet.
  ["progressing", "-/o w/- -/o", "- claim -"],
  ["progressing", "-/o -/o w/-", "- - -"],
  ["progressing", "w/-+ w/- -/o+", "- claim -"],
  // A node that is going back is told to keep waiting.
  ["at 0%", "b/- b/- b/-", "claim claim queue"],
  ["at 0%", "b/d b/d b/q", "evict evict queue"],
  ["at 0%", "b/d -/q b/q", "evict release claim"],
])("%s, with room for two: %s", ([state, fleet, expected]) => {
  const record = RECORDS[state];
  const entries = fleet.split(" ").map((entry, index) => ["abc"[index], ...entry.split("/")]);
  const { moves } = planDrains({
    ...{ ref: OURS, record, nowMs: stampAt(NOW).nowMs, limit: 2, deadlineMs: 600_000 },
    ...{ heartbeats: new Map(), givenUp: new Set(), canaries: new Map(), members: new Set(["a", "b"]) },
    nodes: new Map(entries.map(([name, , node]) => [name, nodeOf(name, node)])),
    reports: new Map(entries.map(([name, says]) => [name, reportOf(record, name, says)])),
  });
  const moveOf = ([name]) => moves.find(({ node }) => node.name === name)?.kind ?? "-";
  expect(entries.map(moveOf).join(" ")).toBe(expected);
});

test.for([
  ["Dv", 300, "pending"],
  ["D", 300, "pending"],
  ["Dv", 601, "missing"],
  ["-v", 300, "missing"],
])("a silent node whose Node is %s, at second %i, is %s", ([node, seconds, verdict]) => {
  const placement = evenPlacement(1, { a: { ...nodeOf("a", node), readySinceMs: stampAt(10).nowMs } });
  const { started: at } = PROGRESSING.meta;
  const record = withProgress(PROGRESSING, { stage: 0, from: 0, goal: FULL, entered: at, moved: at });
  expect(healthAt(seconds, record, placement, [reportOf(record, "a", "s")]).new[0].verdict).toBe(verdict);
});

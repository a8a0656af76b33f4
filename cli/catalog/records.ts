import { flag, FLEET, GATES, PROMETHEUS, SCOPE, STRATEGY, WRITE } from "./options.js";
import { CHECKS } from "./checks.js";
import type { Verb } from "./verb.js";

const CANDIDATE = [
  flag("--salt <n>", "default: the best of many for this fleet"),
  flag("--replace", "take another candidate off its nodes first, or seal an edited record again"),
  flag("--now", "with --replace: in one write, not in slices"),
  flag("--reapply", "allow a candidate equal to the old side, so that holding nodes rejoin"),
  flag("--auto", "have the controller drive it"),
  flag("--by-reference", "keep each side in a ConfigMap of its own; stays in the record"),
  flag("--no-by-reference", "bring both sides back into the record"),
  ...SCOPE,
  ...STRATEGY,
  flag("--save-strategy", "make this the strategy that later candidates begin with"),
  ...WRITE,
];

export const MOVING: readonly Verb[] = [
  {
    usage: "init [paths...]",
    summary: "create a record whose old side is these files",
    details: "They should be what the nodes run already. Strategy flags set what every candidate begins with.",
    options: [
      ...CHECKS,
      ...SCOPE,
      flag("--force", "although waiting agents would all take the files at once"),
      ...STRATEGY,
      ...WRITE,
    ],
    examples: ["rollout init current/", "rollout init --name gpu --group"],
    load: () => import("../verbs/init.js"),
  },
  {
    usage: "start <paths...>",
    summary: "set the candidate, at 0%",
    details: "The files are the whole new set, not a patch. The record is created if there is none.",
    options: [...CHECKS, ...CANDIDATE],
    examples: ["rollout start new/", "rollout start 50-tuning.conf --stages 1node,10,50,100 --bake 30m"],
    load: () => import("../verbs/start.js"),
  },
  {
    usage: "run",
    summary: "drive every stage through the gates, then promote or roll back",
    details: "Ctrl-C leaves the rollout where it is, and the next run goes on from there.",
    options: [...STRATEGY, ...GATES, ...WRITE],
    examples: [
      "rollout start new/ && rollout run",
      "rollout run --strategy careful.yaml --prometheus http://localhost:9090",
    ],
    load: () => import("../verbs/run.js"),
  },
  {
    usage: "advance",
    summary: "raise the percentage",
    options: [
      flag("--to <share>", "25, 25% or 3nodes (default: the next stage)"),
      flag("--wait", "return when the stage has settled; roll back if it fails"),
      flag("--force", "go on over failed nodes, a pause or a closed window"),
      flag("--now", "in one write, although the strategy sets maxInFlight"),
      ...PROMETHEUS,
      ...WRITE,
    ],
    examples: ["rollout advance --to 25%", "rollout advance --to 3nodes --wait"],
    load: () => import("../verbs/advance.js"),
  },
  {
    usage: "pause",
    summary: "hold the rollout where it is",
    options: [flag("--reason <text>", "for the history"), ...WRITE],
    examples: ['rollout pause --reason "looking into node-17"'],
    load: () => import("../verbs/pause.js"),
  },
  {
    usage: "resume",
    summary: "continue a paused rollout, or approve its next stage",
    options: WRITE,
    examples: ["rollout resume && rollout run"],
    load: () => import("../verbs/resume.js"),
  },
  {
    usage: "rollback",
    summary: "lower the percentage, by default to 0",
    details: "One write, which no gate, pause, broken seal or unreadable fleet can block.",
    options: [
      flag("--to <share>", "5, 5% or 3nodes; the rollout is left paused there"),
      flag("--paced", "in slices, as a control plane needs").conflicts("now"),
      flag("--now", "in one write, although the strategy asks for slices"),
      flag("--reason <text>", "for the history"),
      ...WRITE,
    ],
    examples: ["rollout rollback", "rollout rollback --to 5%"],
    load: () => import("../verbs/rollback.js"),
  },
  {
    usage: "retry",
    summary: "start a rolled-back candidate again",
    options: WRITE,
    examples: ["rollout retry && rollout run"],
    load: () => import("../verbs/retry.js"),
  },
  {
    usage: "promote",
    summary: "at 100%, make the candidate the old side",
    options: [flag("--force", "go on over failed nodes or a pause"), ...WRITE],
    examples: ["rollout promote"],
    load: () => import("../verbs/promote.js"),
  },
  {
    usage: "undo",
    summary: "start an earlier revision as a candidate",
    options: [flag("--revision <revision>", "from history (default: the previous old side)"), ...CANDIDATE],
    examples: ["rollout undo && rollout run", "rollout undo --revision 3f9a1c"],
    load: () => import("../verbs/undo.js"),
  },
];

export const LOOKING: readonly Verb[] = [
  {
    usage: "status",
    summary: "show where nodes should be, and where they are",
    options: [flag("-w, --watch", "keep it up to date"), FLEET],
    examples: ["rollout status --watch", "rollout status --json"],
    load: () => import("../verbs/status.js"),
  },
  {
    usage: "plan",
    summary: "lay out the whole rollout, or show who one step would move",
    options: [flag("--to <share>", "25, 25% or 3nodes"), FLEET],
    examples: ["rollout plan", "rollout plan --to 25% --fleet nodes.csv"],
    load: () => import("../verbs/plan.js"),
  },
  {
    usage: "which <node>",
    summary: "explain one node",
    options: [],
    examples: ["rollout which ip-10-0-1-17"],
    load: () => import("../verbs/which.js"),
  },
  {
    usage: "diff",
    summary: "show the old side against the new",
    options: [],
    examples: ["rollout diff"],
    load: () => import("../verbs/diff.js"),
  },
  {
    usage: "history",
    summary: "show past revisions and events",
    options: [],
    examples: ["rollout history"],
    load: () => import("../verbs/history.js"),
  },
  {
    usage: "list",
    summary: "list records",
    options: [flag("-A, --all-namespaces", "in every namespace")],
    examples: ["rollout list -A"],
    load: () => import("../verbs/list.js"),
  },
  {
    usage: "buckets",
    summary: "print each node's bucket for a salt; needs no record",
    options: [
      flag("--fleet <file>", FLEET.description).makeOptionMandatory(),
      flag("--salt <n>", "0 to 4294967295").makeOptionMandatory(),
    ],
    examples: ["kubectl get nodes | rollout buckets --fleet - --salt 7"],
    load: () => import("../verbs/buckets.js"),
  },
];

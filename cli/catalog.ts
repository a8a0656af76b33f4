// Every verb, as `--help` knows it. A verb's code is loaded only when it runs, which keeps help and the agent light.
import type { FlagSet } from "./flags/flag.js";
import * as sets from "./flags/sets.js";
import type { Run } from "./input/invocation.js";

export interface Verb {
  /** With its arguments: "start <paths...>". */
  readonly usage: string;
  readonly summary: string;
  readonly details?: string;
  readonly flags?: FlagSet;
  readonly examples: readonly string[];
  readonly load: () => Promise<Run>;
  /** Its code with --contexts, for a verb that takes that flag. */
  readonly loadForClusters?: () => Promise<Run>;
}

export function describeVerb({ summary, details }: Verb): string {
  return `${summary.charAt(0).toUpperCase()}${summary.slice(1)}. ${details ?? ""}`.trim();
}

export function flagsOf({ flags, loadForClusters }: Verb): FlagSet {
  return { ...flags, ...(loadForClusters && sets.CONTEXTS) };
}

const clusters = () => import("./verbs/clusters.js");

const WRITING = { ...sets.WRITE, ...sets.FLEET };
const STARTING = {
  ...sets.CANDIDATE,
  ...sets.NOT_BY_REFERENCE,
  ...sets.SCOPE,
  ...sets.STRATEGY,
  ...sets.SAVE_STRATEGY,
  ...WRITING,
};

const FIRST: readonly Verb[] = [
  {
    usage: "demo",
    summary: "see a good rollout and a bad one; needs no cluster",
    details: "Real agents run on a temporary directory, which is removed at the end.",
    flags: sets.DEMO,
    examples: ["rollout demo", "rollout demo --dashboard"],
    load: async () => (await import("./verbs/demo.js")).demoVerb,
  },
  {
    usage: "install",
    summary: "print the manifests that set up a cluster",
    details: "It touches no cluster. Applying them restarts no kubelet.",
    flags: sets.INSTALL,
    examples: [
      "rollout install --image registry.example/hashroll:0.2.0 | kubectl apply -f -",
      "rollout install --agents host --no-controller --record gpu --private control-plane",
    ],
    load: async () => (await import("./verbs/install.js")).installVerb,
  },
  {
    usage: "inventory",
    summary: "show what nodes really run, and where they differ",
    details:
      "It groups nodes by their settings, and names the files that hashroll does not manage. It needs no record.",
    flags: { ...sets.INVENTORY, ...sets.FLEET },
    examples: ["rollout inventory", "rollout inventory --write config/ --like ip-10-0-1-17"],
    load: async () => (await import("./verbs/inventory.js")).inventoryVerb,
  },
  {
    usage: "plan [paths...]",
    summary: "show what these files would do, or the rollout under way",
    details: "It writes nothing. With a PATH it exits 3 if start or a driver would refuse.",
    flags: { ...sets.PLAN, ...sets.PLAN_CONFIG, ...sets.FLEET },
    examples: [
      "rollout plan config/",
      "rollout plan config/ --contexts 'staging,prod-*' --markdown",
      "rollout plan --to 25% --fleet nodes.csv",
    ],
    load: async () => (await import("./verbs/plan.js")).planVerb,
    loadForClusters: async () => (await clusters()).planVerb,
  },
  {
    usage: "apply <paths...>",
    summary: "roll these files out in stages, and back if nodes fail",
    details:
      "It is start and then run, and may be run again, killed, or run twice at once. With --auto the controller drives, and it waits.",
    flags: { ...sets.CHECKS, ...STARTING, ...sets.GATES },
    examples: ["rollout apply config/", "rollout apply config/ --replace --auto"],
    load: async () => (await import("./verbs/apply.js")).applyVerb,
    loadForClusters: async () => (await clusters()).applyVerb,
  },
  {
    usage: "status",
    summary: "show where nodes should be, and where they are",
    flags: { ...sets.STATUS, ...sets.FLEET },
    examples: ["rollout status --watch", "rollout status --json"],
    load: async () => (await import("./verbs/status.js")).statusVerb,
    loadForClusters: async () => (await clusters()).statusVerb,
  },
];

const GOING_BACK: readonly Verb[] = [
  {
    usage: "rollback",
    summary: "a rollout is under way: take its nodes back now",
    details:
      "It lowers the percentage, by default to 0. That is one write, which no gate, pause, broken seal or unreadable fleet can block.",
    flags: { ...sets.ROLLBACK, ...WRITING },
    examples: ["rollout rollback", "rollout rollback --to 5%"],
    load: async () => (await import("./verbs/rollback.js")).rollbackVerb,
    loadForClusters: async () => (await clusters()).rollbackVerb,
  },
  {
    usage: "revert",
    summary: "a bad config was promoted: mark it bad, and go back now",
    details: "It goes in slices, with no bake, gate or window. A second revert does nothing.",
    flags: { ...sets.REVERT, ...WRITING },
    examples: ['rollout revert -m "evicts pods"', "rollout revert --now", "rollout revert --revision 3f9a1c"],
    load: async () => (await import("./verbs/revert.js")).revertVerb,
    loadForClusters: async () => (await clusters()).revertVerb,
  },
  {
    usage: "undo",
    summary: "nothing is urgent: stage an earlier config like a new one",
    flags: { ...sets.UNDO, ...sets.REAPPLY, ...STARTING },
    examples: ["rollout undo && rollout run", "rollout undo --revision 3f9a1c"],
    load: async () => (await import("./verbs/start.js")).undoVerb,
  },
];

const MOVING: readonly Verb[] = [
  {
    usage: "init [paths...]",
    summary: "create a record whose old side is these files",
    details: "They should be what the nodes run already. Strategy flags set what every candidate begins with.",
    flags: { ...sets.CHECKS, ...sets.SCOPE, ...sets.INIT, ...sets.STRATEGY, ...WRITING },
    examples: ["rollout init current/", "rollout init --name gpu --group"],
    load: async () => (await import("./verbs/start.js")).initVerb,
    loadForClusters: async () => (await clusters()).initVerb,
  },
  {
    usage: "start <paths...>",
    summary: "set the candidate, at 0%",
    details: "The files are the whole new set, not a patch. The record is created if there is none.",
    flags: { ...sets.CHECKS, ...sets.IF_CHANGED, ...sets.REAPPLY, ...STARTING },
    examples: ["rollout start new/", "rollout start 50-tuning.conf --stages 1node,10,50,100 --bake 30m"],
    load: async () => (await import("./verbs/start.js")).startVerb,
    loadForClusters: async () => (await clusters()).startVerb,
  },
  {
    usage: "run",
    summary: "drive every stage through the gates, then promote or roll back",
    details: "Ctrl-C leaves the rollout where it is, and the next run goes on from there.",
    flags: { ...sets.STRATEGY, ...sets.GATES, ...WRITING },
    examples: [
      "rollout start new/ && rollout run",
      "rollout run --contexts 'staging,prod-*'",
      "rollout run --strategy careful.yaml --prometheus http://localhost:9090",
    ],
    load: async () => (await import("./verbs/run.js")).runVerb,
    loadForClusters: async () => (await clusters()).runVerb,
  },
  {
    usage: "wait",
    summary: "drive nothing, and exit as run would when the rollout ends or pauses",
    details: "With no candidate it exits 0, unless Git has files that the controller has yet to start, or has refused.",
    flags: { ...sets.WAIT, ...sets.FLEET },
    examples: ["rollout start new/ --auto && rollout wait"],
    load: async () => (await import("./verbs/run.js")).waitVerb,
    loadForClusters: async () => (await clusters()).waitVerb,
  },
  {
    usage: "advance",
    summary: "raise the percentage",
    flags: { ...sets.ADVANCE, ...sets.PROMETHEUS, ...sets.TEST_POD, ...WRITING },
    examples: ["rollout advance --to 25%", "rollout advance --to 3nodes --wait"],
    load: async () => (await import("./verbs/steer.js")).advanceVerb,
  },
  {
    usage: "pause",
    summary: "hold the rollout where it is",
    flags: { ...sets.PAUSE, ...WRITING },
    examples: ['rollout pause --reason "looking into node-17"'],
    load: async () => (await import("./verbs/steer.js")).pauseVerb,
  },
  {
    usage: "resume",
    summary: "continue a paused rollout, or approve its next stage",
    flags: WRITING,
    examples: ["rollout resume && rollout run"],
    load: async () => (await import("./verbs/steer.js")).resumeVerb,
  },
  {
    usage: "promote",
    summary: "at 100%, make the candidate the old side",
    flags: { ...sets.PROMOTE, ...WRITING },
    examples: ["rollout promote"],
    load: async () => (await import("./verbs/steer.js")).promoteVerb,
  },
];

const RECOVERING: readonly Verb[] = [
  {
    usage: "freeze",
    summary: "let nothing start or rise, from a person, the controller or Git",
    details: "It needs no candidate. rollback and revert still work.",
    flags: WRITING,
    examples: ['rollout freeze -m "incident 4711"'],
    load: async () => (await import("./verbs/steer.js")).freezeVerb,
    loadForClusters: async () => (await clusters()).freezeVerb,
  },
  {
    usage: "unfreeze",
    summary: "end a freeze",
    details: "A rollout that the freeze paused may go on.",
    flags: WRITING,
    examples: ["rollout unfreeze"],
    load: async () => (await import("./verbs/steer.js")).unfreezeVerb,
    loadForClusters: async () => (await clusters()).unfreezeVerb,
  },
  {
    usage: "skip <nodes...>",
    summary: "let a node neither pass nor fail this attempt",
    details: "It still gets the candidate. After a rollback, the skip is for the next attempt.",
    flags: WRITING,
    examples: ["rollout skip node-17 && rollout retry && rollout run"],
    load: async () => (await import("./verbs/steer.js")).skipVerb,
  },
  {
    usage: "retry [nodes...]",
    summary: "start a rolled-back candidate again, or let a repaired node try again",
    details: "A node that is named tries the side that it gave up once more, and no other node moves.",
    flags: WRITING,
    examples: ["rollout retry && rollout run", "rollout retry node-17"],
    load: async () => (await import("./verbs/steer.js")).retryVerb,
  },
  {
    usage: "restore",
    summary: "bring back a deleted record as it last was",
    details: "It has its strategy, holds, marks and history again, and no node reloads.",
    flags: sets.WRITE,
    examples: ["rollout restore"],
    load: async () => (await import("./verbs/steer.js")).restoreVerb,
  },
];

const LOOKING: readonly Verb[] = [
  {
    usage: "which <node>",
    summary: "explain one node",
    examples: ["rollout which ip-10-0-1-17"],
    load: async () => (await import("./verbs/inspect.js")).whichVerb,
  },
  {
    usage: "diff [from] [to]",
    summary: "show the old side against the new, or two revisions of the history",
    details: "One revision alone is shown against the old side.",
    examples: ["rollout diff", "rollout diff 3f9a1c", "rollout diff 3f9a1c 77be02"],
    load: async () => (await import("./verbs/inspect.js")).diffVerb,
  },
  {
    usage: "history",
    summary: "show past revisions and events",
    examples: ["rollout history"],
    load: async () => (await import("./verbs/inspect.js")).historyVerb,
  },
  {
    usage: "list",
    summary: "list records",
    flags: sets.LIST,
    examples: ["rollout list -A"],
    load: async () => (await import("./verbs/inspect.js")).listVerb,
  },
  {
    usage: "buckets",
    summary: "print each node's bucket for a salt; needs no record",
    flags: sets.BUCKETS,
    examples: ["kubectl get nodes | rollout buckets --fleet - --salt 7"],
    load: async () => (await import("./verbs/buckets.js")).bucketsVerb,
  },
  {
    usage: "lint <paths...>",
    summary: "check files as start would; needs no cluster",
    details: "It reads a config folder, or the manifest of a desired ConfigMap. Errors exit 2.",
    flags: { ...sets.CHECKS, ...sets.LINT, ...sets.FLEET },
    examples: ["rollout lint config/", "rollout lint --old main/config/ config/"],
    load: async () => (await import("./verbs/lint.js")).lintVerb,
  },
  {
    usage: "dashboard",
    summary: "serve a live, read-only page of the records and their nodes",
    flags: { ...sets.DASHBOARD, ...sets.FLEET, ...sets.CONTEXTS },
    examples: ["rollout dashboard", "rollout dashboard -A --port 9000"],
    load: async () => (await import("./verbs/dashboard.js")).dashboardVerb,
  },
  {
    usage: "completion <shell>",
    summary: "print a completion script for bash, zsh or fish",
    details: "In zsh, load it after compinit.",
    examples: ["source <(rollout completion bash)", "rollout completion fish | source"],
    load: async () => (await import("./verbs/completion.js")).completionVerb,
  },
];

const RUNNING: readonly Verb[] = [
  {
    usage: "agent",
    summary: "keep one node on its side",
    details:
      "It reads its record from the cluster, a mount or a directory. On a cluster with no --name it follows its Node's group.",
    flags: sets.AGENT,
    examples: [
      "rollout agent --name nginx --target /etc/nginx/conf.d --state /var/lib/hashroll \\\n    --reload 'nginx -s reload' --probe http://127.0.0.1/healthz",
      "rollout agent --preset kubelet --kubeconfig /etc/hashroll/kubeconfig",
      "rollout agent --config /etc/hashroll/agent.yaml",
    ],
    load: async () => (await import("./verbs/agent.js")).agentVerb,
  },
  {
    usage: "controller",
    summary: "drive every record started with --auto, and start what Git asks for",
    details: "One of its replicas leads, by a Lease in its namespace. It logs JSON.",
    flags: { ...sets.CONTROLLER, ...sets.GATES },
    examples: ["rollout controller --listen :9464 --prometheus http://prometheus.monitoring:9090"],
    load: async () => (await import("./verbs/controller.js")).controllerVerb,
  },
  {
    usage: "self-test",
    summary: "check the network and DNS from inside a pod",
    details: "This is what a test pod runs. It reaches the cluster's own `kubernetes` Service, and nothing else.",
    examples: ["rollout self-test"],
    load: async () => (await import("./verbs/self-test.js")).selfTestVerb,
  },
  {
    usage: "uninstall",
    summary: "settle every record's nodes on one side, then remove all of hashroll",
    details:
      "It needs an administrator. A candidate is rolled back, and nodes keep the old side's files unless you remove them.",
    flags: { ...sets.UNINSTALL, ...sets.STRATEGY, ...sets.GATES },
    examples: ["rollout uninstall --dry-run", "rollout uninstall", "rollout uninstall --remove-files --bake 30m"],
    load: async () => (await import("./verbs/uninstall.js")).uninstallVerb,
  },
  {
    usage: "doctor",
    summary: "check rights, policies, agents and groups",
    details: "Each problem comes with its fix, and any problem exits 3.",
    flags: sets.FLEET,
    examples: ["rollout doctor"],
    load: async () => (await import("./verbs/doctor.js")).doctorVerb,
  },
  {
    usage: "assign [nodes...]",
    summary: "move Nodes into the group that --name gives, one at a time",
    details: "Each must pass the gates. The first that does not is moved back, and the rest stay where they are.",
    flags: { ...sets.ASSIGN, ...sets.GATES },
    examples: [
      "rollout assign --name gpu --selector pool=gpu --bake 2m",
      "rollout assign --name kubelet-default gpu-7",
    ],
    load: async () => (await import("./verbs/assign.js")).assignVerb,
  },
];

/** By the heading that `--help` shows them under. */
export const CATALOG = {
  "Start here": FIRST,
  "Go back": GOING_BACK,
  "Roll out step by step": MOVING,
  Look: LOOKING,
  "In an incident": RECOVERING,
  "Run on a fleet": RUNNING,
};

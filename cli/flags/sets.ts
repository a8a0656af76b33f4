// Every flag. They are in one file because each file that the verbs share is one more for `--help` to load.
import { DISTRIBUTION_NAMES, PRESET_NAMES } from "../../engine/index.js";
import { choice, repeated, required, text, textOr, toggle } from "./flag.js";

// Flags that several verbs share.

export const CONNECTION = {
  name: text("--name <name>", "the record (default: kubelet-default)").env("ROLLOUT_NAME"),
  namespace: text("-n, --namespace <namespace>", "its namespace (default: kube-system)").env("ROLLOUT_NAMESPACE"),
  dir: text("--dir <dir>", "use a directory in place of a cluster").env("ROLLOUT_DIR"),
  kubeconfig: text("--kubeconfig <file>", "default: KUBECONFIG, ~/.kube/config, or the pod's credentials"),
  context: text("--context <name>", "a context of the kubeconfig"),
};

export const GLOBAL = { ...CONNECTION, json: toggle("--json", "print JSON") };

export const FLEET = {
  fleet: text("--fleet <file>", "the nodes: names, CSV, or what kubectl get nodes prints (- for stdin)"),
};

export const CONTEXTS = {
  contexts: text("--contexts <waves>", "many clusters, in waves: staging,eu-1+us-1,prod-*").conflicts("fleet"),
};

export const WRITE = {
  dryRun: toggle("--dry-run", "say what would happen, and write nothing"),
  expect: text("--expect <revision>", "refuse unless the candidate has this revision"),
  message: text("-m, --message <text>", "why, for the history"),
};

export const SCOPE = {
  selector: text("-l, --selector <labels>", "count only the Nodes that match; stays in the record"),
  group: toggle("--group", "count only the Nodes that point to this record; stays in the record"),
};

export const CHECKS = {
  preset: choice(
    "--preset <name>",
    "every file outside a root must be for this program (default: check each file as what it says it is)",
    PRESET_NAMES,
  ),
  allow: repeated("--allow-field <path>", "a risky or unknown kubelet field that you mean to change"),
  schema: text("--schema <file>", "refuse files that break this JSON Schema"),
};

export const LINT = {
  oldPaths: repeated("--old <path>", "the old side's files, so that only the change is judged"),
  kubeletVersions: repeated("--kubelet-version <version>", "judge kubelet files for this release, such as 1.35"),
};

export const STRATEGY = {
  file: text("--strategy <file>", "a strategy in YAML; the flags below override it"),
  stages: text("--stages <list>", "percentages or counts (default: 1,5,25,50,100)"),
  approve: repeated("--approve <stage>", "pause before this stage until someone resumes"),
  bake: text("--bake <duration>", "how long each stage runs (default: 10m)"),
  deadline: text("--deadline <duration>", "how long a stage may wait (default: 10m)"),
  maxInFlight: text("--max-in-flight <nodes>", "nodes unsettled at once: 3 or 10% (default for run: 10%)"),
  maxFailures: text("--max-failures <nodes>", "failed nodes to tolerate: 3 or 1% (default: 0)"),
  maxMissing: text("--max-missing <nodes>", "silent nodes to tolerate: 3 or 1% (default: 0)"),
  pacedRollback: toggle("--paced-rollback", "roll back in slices too"),
  windows: repeated("--window <when>", 'when the percentage may rise: "Mon-Fri 09:00-17:00"'),
  timeZone: text("--time-zone <zone>", "of the windows (default: UTC)"),
  evidence: text("--evidence <source>", "what proves a node runs the candidate: reports (default), metrics or none"),
  spread: repeated("--spread <label>", "balance each stage over this node label (default: the zone)"),
};

export const PROMETHEUS = {
  url: text("--prometheus <url>", "where the strategy's queries are sent"),
  tokenFile: text("--prometheus-token-file <file>", "a bearer token for it"),
};

export const TEST_POD = {
  testImage: text("--test-image <image>", "for test pods, in place of an image that the node has"),
};

export const GATES = {
  ...PROMETHEUS,
  ...TEST_POD,
  webhooks: repeated("--gate-webhook <url>", "a gate: is POSTed the stage, answers {outcome, reason}"),
  commands: repeated("--gate-command <command>", "a gate: exit 0 passes, 3 pauses, 4 fails, any other waits"),
};

// The flags of the verbs that move a record or look at one.

export const CANDIDATE = {
  salt: text("--salt <n>", "default: the best of many for this fleet"),
  first: repeated("--first <nodes>", "reach these nodes before every other: names parted by commas"),
  last: repeated("--last <nodes>", "reach these nodes after every other, in a stage of their own"),
  replace: toggle("--replace", "take another candidate off its nodes first, or seal an edited record again"),
  now: toggle("--now", "with --replace: in one write, not in slices"),
  auto: toggle("--auto", "have the controller drive it"),
  byReference: toggle("--by-reference", "keep each side in a ConfigMap of its own; stays in the record"),
};
export const REAPPLY = {
  reapply: toggle("--reapply", "allow a candidate equal to the old side, so that holding nodes rejoin"),
};
export const IF_CHANGED = {
  ifChanged: toggle("--if-changed", "exit 0 if these files are the candidate or the old side already").conflicts(
    "reapply",
  ),
};
/** Never read: it sets `byReference` to false. */
export const NOT_BY_REFERENCE = {
  notByReference: toggle("--no-by-reference", "bring both sides back into the record"),
};
export const SAVE_STRATEGY = {
  saveStrategy: toggle("--save-strategy", "make this the strategy that later candidates begin with"),
};

export const ADVANCE = {
  to: text("--to <share>", "25, 25% or 3nodes (default: the next stage)"),
  wait: toggle("--wait", "return when the stage has settled; roll back if it fails"),
  force: toggle("--force", "go on over failed nodes, pods that would not fit, a pause or a closed window"),
  now: toggle("--now", "in one write, although the strategy sets maxInFlight"),
};

export const ROLLBACK = {
  to: text("--to <share>", "5, 5% or 3nodes; the rollout is left paused there"),
  paced: toggle("--paced", "in slices, as a control plane needs").conflicts("now"),
  now: toggle("--now", "in one write, although the strategy asks for slices"),
  reason: text("--reason <text>", "for status and the history (default: the message)"),
};

export const REVERT = {
  revision: text("--revision <revision>", "an earlier old side, from history (default: the last that is not bad)"),
  now: toggle("--now", "every node in one write, not in slices"),
  maxInFlight: text("--max-in-flight <nodes>", "nodes unsettled at once: 3 or 10% (default: the record's, or 10%)"),
};

export const INIT = {
  force: toggle("--force", "although waiting agents would all take the files at once, or it could be restored"),
};
export const PAUSE = { reason: ROLLBACK.reason };
export const PROMOTE = { force: toggle("--force", "go on over failed nodes or a pause") };
export const UNDO = {
  revision: text("--revision <revision>", "from history (default: the last old side that is not bad)"),
};
export const WAIT = { expect: WRITE.expect };
export const STATUS = { watch: toggle("-w, --watch", "keep it up to date") };
export const PLAN = { to: text("--to <share>", "25, 25% or 3nodes") };
export const PLAN_CONFIG = {
  markdown: toggle("--markdown", "with a PATH: print a comment for a pull request").conflicts("json"),
  ...CHECKS,
  replace: CANDIDATE.replace,
  salt: CANDIDATE.salt,
  first: CANDIDATE.first,
  last: CANDIDATE.last,
  byReference: CANDIDATE.byReference,
  ...SCOPE,
  ...STRATEGY,
};
export const INVENTORY = {
  write: text("--write <dir>", "write a group's settings to this new folder, as a config to start from"),
  like: text("--like <node>", "with --write: a node of that group (default: the largest group)"),
};
export const LIST = { allNamespaces: toggle("-A, --all-namespaces", "in every namespace") };

export const BUCKETS = {
  fleet: required("--fleet <file>", FLEET.fleet.description),
  salt: required("--salt <n>", "0 to 4294967295"),
};

const port = textOr("8470", "--port <n>", "of the page; 0 takes any free one");

export const DASHBOARD = {
  port,
  host: textOr("127.0.0.1", "--host <address>", "to listen on; the page has no login"),
  allowHosts: repeated("--allow-host <name>", "another name by which browsers may ask for the page"),
  allNamespaces: toggle("-A, --all-namespaces", "show the records of every namespace"),
};

export const DEMO = { dashboard: toggle("--dashboard", "a longer tour, to watch in a browser"), port };

// The flags of the verbs that run on a fleet or set one up.

const distribution = choice(
  "--distribution <name>",
  "where the kubelet reads drop-ins and what restarts it: kubeadm (default), eks, k3s or rke2",
  DISTRIBUTION_NAMES,
);

export const AGENT = {
  node: text("--node <name>", "this node (default: the host's name)"),
  target: text("--target <dir>", "where the files go"),
  state: text("--state <dir>", "where it keeps its cache and journal; must outlive a reboot"),
  config: text("--config <file>", "these settings in YAML, and a reload for each file pattern"),
  preset: choice(
    "--preset <name>",
    "the target's program: its directories and reload, its checks, its health and a read-back",
    PRESET_NAMES,
  ),
  distribution,
  root: repeated("--root <preset>", "also manage this program's files, for a side whose layout names it"),
  labels: repeated("--label <key=value>", "a label for a layout's when and templates, beside the Node's"),
  allowFields: repeated("--allow-field <path>", "with a preset: accept this field, which can hand over the node"),
  readBack: toggle("--no-read-back", "with the preset: do not read /configz"),
  liftTaint: toggle("--lift-taint", "once well on its side, take hashroll.io/unconfigured off the Node"),
  rebootGuard: text(
    "--reboot-guard <dir>",
    "in a pod: leave a unit that rescues the node at boot in the host's unit directory",
  ),
  mount: text("--mount <dir>", "read a mounted ConfigMap volume"),
  validate: text("--validate <command>", "check the files in $ROLLOUT_STAGED_DIR before they go live"),
  reload: text("--reload <command>", "make the service load them"),
  probe: text("--probe <command|url>", "is the service well?"),
  before: text("--before <command>", "run before a change, to drain"),
  after: text("--after <command>", "run after it, to uncordon"),
  reboot: text("--reboot <command>", "reboot the machine, for a change whose layout needs that"),
  join: choice(
    "--join <policy>",
    "with no state and other files: apply (default), hold, or auto (apply only after a fresh boot)",
    ["apply", "hold", "auto"],
  ),
  drift: choice("--drift <policy>", "local edits (default: repair)", ["repair", "report"]),
  reportEvery: text("--report-every <duration>", "default: 30s"),
  idleReportEvery: text(
    "--idle-report-every <duration>",
    "while it has nothing new to say (default: as --report-every)",
  ),
  probeEvery: text("--probe-every <duration>", "default: 5s"),
  probeTimeout: text("--probe-timeout <duration>", "how long a failing probe is tried again (default: 10s)"),
  hookTimeout: text("--hook-timeout <duration>", "for validate and reload (default: 1m)"),
  drainTimeout: text(
    "--drain-timeout <duration>",
    "for before, after, a reboot, and a rollback's drain (default: 15m)",
  ),
  relistEvery: text("--relist-every <duration>", "read the record again even if no change was seen (default: 5m)"),
  listen: text("--listen <[host:]port>", "serve /healthz, /readyz and /metrics"),
  once: toggle("--once", "one pass: exit 0 on its side, 3 holding, 4 reverted"),
  boot: toggle("--boot", "one pass before the service starts: write the files, with no reload or probe"),
  firstRecord: text(
    "--first-record <name>",
    "in one pass with no --name: the record to take while the Node does not exist yet",
  ),
};

export const CONTROLLER = {
  watchNamespaces: repeated("--watch-namespace <namespace>", "drive this namespace's records (default: its own)"),
  allNamespaces: toggle("-A, --all-namespaces", "drive the records of every namespace"),
  listen: text("--listen <[host:]port>", "serve /healthz and /metrics"),
  notifyWebhook: text("--notify-webhook <url>", "is POSTed every event, whoever wrote it").env(
    "ROLLOUT_NOTIFY_WEBHOOK",
  ),
  clusterName: text("--cluster-name <name>", "for the webhook (default: the kubeconfig's context)"),
  require: repeated("--require <gate>", "wait rather than go on without this gate, such as workload"),
  leaseDuration: text("--lease-duration <duration>", "how long a dead leader holds up the next (default: 15s)"),
};

export const INSTALL = {
  image: text("--image <image>", "the image that you built and pushed"),
  agents: choice("--agents <how>", "api (default), mount, or host for no DaemonSet", ["api", "mount", "host"]),
  distribution,
  records: repeated("--record <[namespace/]name>", "another record, which every agent may read"),
  privateGroups: repeated(
    "--private <record[:label[=value]]>",
    "a group that only the agents of labelled Nodes may read",
  ),
  anyRecord: toggle("--any-record", "name no records in the roles, as --by-reference needs"),
  startupTaint: toggle("--startup-taint", "agents lift hashroll.io/unconfigured from their own Node"),
  roots: repeated("--root <preset>", "agents also manage this program's files: containerd or sysctl"),
  allowFields: repeated("--allow-field <path>", "a field that can hand over a node, and that agents accept"),
  prometheus: text("--prometheus <url>", "for the controller's gates"),
  prometheusTokenSecret: text("--prometheus-token-secret <name[:key]>", "a Secret with its bearer token (key: token)"),
  prometheusTokenFile: text(
    "--prometheus-token-file <path>",
    "or a file in the pod, such as its service account's token",
  ),
  webhookSecret: text(
    "--notify-webhook-secret <name[:key]>",
    "a Secret with the URL to send every event to (key: url)",
  ),
  clusterName: text("--cluster-name <name>", "what those events call this cluster"),
  testImage: text("--test-image <image>", "the controller's image for test pods"),
  controller: toggle("--no-controller", "leave it out"),
  operators: repeated("--operators <group>", "who may roll out (default: hashroll:operators)"),
  viewers: repeated("--viewers <group>", "who may look (default: hashroll:viewers)"),
};

export const UNINSTALL = {
  removeFiles: toggle("--remove-files", "first roll out an empty side, through the stages and gates"),
  force: toggle("--force", "go on although some nodes cannot be seen on the old side"),
  dryRun: WRITE.dryRun,
};

export const ASSIGN = {
  selector: text("-l, --selector <labels>", "also the Nodes that match"),
  file: text("--strategy <file>", "gates, in YAML, over the group's default strategy"),
  bake: text("--bake <duration>", "for each node (default: the group's, or 10m)"),
  deadline: text("--deadline <duration>", "how long a node may take (default: the group's, or 10m)"),
  dryRun: toggle("--dry-run", "say who would move, and write nothing"),
};

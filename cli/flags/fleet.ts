// The flags of the verbs that run on a fleet or set one up.
import { PRESET_NAMES } from "../../engine/index.js";
import { choice, repeated, text, toggle } from "./flag.js";

export const AGENT = {
  node: text("--node <name>", "this node (default: the host's name)"),
  target: text("--target <dir>", "where the files go"),
  state: text("--state <dir>", "where it keeps its cache and journal; must outlive a reboot"),
  config: text("--config <file>", "these settings in YAML, and a reload for each file pattern"),
  preset: choice(
    "--preset <name>",
    "kubelet: its directories and restart, its health, and a read-back of /configz",
    PRESET_NAMES,
  ),
  allowFields: repeated("--allow-field <path>", "with the preset: accept this field, which can hand over the node"),
  readBack: toggle("--no-read-back", "with the preset: do not read /configz"),
  liftTaint: toggle("--lift-taint", "once well on its side, take hashroll.io/unconfigured off the Node"),
  mount: text("--mount <dir>", "read a mounted ConfigMap volume"),
  validate: text("--validate <command>", "check the files in $ROLLOUT_STAGED_DIR before they go live"),
  reload: text("--reload <command>", "make the service load them"),
  probe: text("--probe <command|url>", "is the service well?"),
  before: text("--before <command>", "run before a change, to drain"),
  after: text("--after <command>", "run after it, to uncordon"),
  join: choice(
    "--join <policy>",
    "with no state and other files: apply (default), hold, or auto (apply only after a fresh boot)",
    ["apply", "hold", "auto"],
  ),
  drift: choice("--drift <policy>", "local edits (default: repair)", ["repair", "report"]),
  reportEvery: text("--report-every <duration>", "default: 30s"),
  probeEvery: text("--probe-every <duration>", "default: 5s"),
  probeTimeout: text("--probe-timeout <duration>", "how long a failing probe is tried again (default: 10s)"),
  hookTimeout: text("--hook-timeout <duration>", "for validate and reload (default: 1m)"),
  drainTimeout: text("--drain-timeout <duration>", "for before and after (default: 15m)"),
  relistEvery: text("--relist-every <duration>", "read the record again even if no change was seen (default: 5m)"),
  listen: text("--listen <[host:]port>", "serve /healthz and /metrics"),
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
  notifyWebhook: text("--notify-webhook <url>", "is POSTed each start, stage, pause, rollback and promotion").env(
    "ROLLOUT_NOTIFY_WEBHOOK",
  ),
  leaseDuration: text("--lease-duration <duration>", "how long a dead leader holds up the next (default: 15s)"),
};

export const INSTALL = {
  image: text("--image <image>", "your build of the Dockerfile"),
  agents: choice("--agents <how>", "api (default), mount, or host for no DaemonSet", ["api", "mount", "host"]),
  records: repeated("--record <[namespace/]name>", "another record, which every agent may read"),
  privateGroups: repeated(
    "--private <record[:label[=value]]>",
    "a group that only the agents of labelled Nodes may read",
  ),
  anyRecord: toggle("--any-record", "name no records in the roles, as --by-reference needs"),
  startupTaint: toggle("--startup-taint", "agents lift hashroll.io/unconfigured from their own Node"),
  allowFields: repeated("--allow-field <path>", "a field that can hand over a node, and that agents accept"),
  prometheus: text("--prometheus <url>", "for the controller's gates"),
  controller: toggle("--no-controller", "leave it out"),
  operators: repeated("--operators <group>", "who may roll out (default: hashroll:operators)"),
  viewers: repeated("--viewers <group>", "who may look (default: hashroll:viewers)"),
};

export const ASSIGN = {
  selector: text("-l, --selector <labels>", "also the Nodes that match"),
  file: text("--strategy <file>", "gates, in YAML, over the group's standing strategy"),
  bake: text("--bake <duration>", "for each node (default: the group's, or 10m)"),
  deadline: text("--deadline <duration>", "how long a node may take (default: the group's, or 10m)"),
  dryRun: toggle("--dry-run", "say who would move, and write nothing"),
};

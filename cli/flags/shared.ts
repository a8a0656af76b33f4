// Flags that several verbs share.
import { PRESET_NAMES } from "../../engine/index.js";
import { choice, repeated, text, toggle } from "./flag.js";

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

export const WRITE = {
  dryRun: toggle("--dry-run", "say what would happen, and write nothing"),
  expect: text("--expect <revision>", "refuse unless the candidate has this revision"),
};

export const SCOPE = {
  selector: text("-l, --selector <labels>", "count only the Nodes that match; stays in the record"),
  group: toggle("--group", "count only the Nodes that point to this record; stays in the record"),
};

export const CHECKS = {
  preset: choice(
    "--preset <name>",
    "kubelet: refuse what a kubelet would ignore, die of, or be stranded by",
    PRESET_NAMES,
  ),
  allow: repeated("--allow-field <path>", "a risky or unknown kubelet field that you mean to set"),
  schema: text("--schema <file>", "refuse files that break this JSON Schema"),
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

export const GATES = {
  ...PROMETHEUS,
  webhooks: repeated("--gate-webhook <url>", "a gate: is POSTed the stage, answers {outcome, reason}"),
  commands: repeated("--gate-command <command>", "a gate: exit 0 passes, 3 pauses, 4 fails, any other waits"),
};

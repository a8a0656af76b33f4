// Flags that several verbs share.
import { Option } from "commander";

export const flag = (flags: string, description: string) => new Option(flags, description);
export const repeated = (flags: string, description: string) =>
  flag(flags, `${description} (repeatable)`).argParser((value, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    value,
  ]);

export const GLOBAL = [
  flag("--name <name>", "the record (default: kubelet-default)").env("ROLLOUT_NAME"),
  flag("-n, --namespace <namespace>", "its namespace (default: kube-system)").env("ROLLOUT_NAMESPACE"),
  flag("--dir <dir>", "use a directory in place of a cluster").env("ROLLOUT_DIR"),
  flag("--kubeconfig <file>", "default: KUBECONFIG, ~/.kube/config, or the pod's credentials"),
  flag("--context <name>", "a context of the kubeconfig"),
  flag("--json", "print JSON"),
];

export const FLEET = flag("--fleet <file>", "the nodes: names, CSV, or what kubectl get nodes prints (- for stdin)");

export const WRITE = [
  flag("--dry-run", "say what would happen, and write nothing"),
  flag("--expect <revision>", "refuse unless the candidate has this revision"),
  FLEET,
];

export const SCOPE = [
  flag("-l, --selector <labels>", "count only the Nodes that match; stays in the record"),
  flag("--group", "count only the Nodes that point to this record; stays in the record"),
];

export const STRATEGY = [
  flag("--strategy <file>", "a strategy in YAML; the flags below override it"),
  flag("--stages <list>", "percentages or counts (default: 1,5,25,50,100)"),
  repeated("--approve <stage>", "pause before this stage until someone resumes"),
  flag("--bake <duration>", "how long each stage runs (default: 10m)"),
  flag("--deadline <duration>", "how long a stage may wait (default: 10m)"),
  flag("--max-in-flight <nodes>", "nodes unsettled at once: 3 or 10% (default for run: 10%)"),
  flag("--max-failures <nodes>", "failed nodes to tolerate: 3 or 1% (default: 0)"),
  flag("--max-missing <nodes>", "silent nodes to tolerate: 3 or 1% (default: 0)"),
  flag("--paced-rollback", "roll back in slices too"),
  repeated("--window <when>", 'when the percentage may rise: "Mon-Fri 09:00-17:00"'),
  flag("--time-zone <zone>", "of the windows (default: UTC)"),
  flag("--evidence <source>", "what proves a node runs the candidate: reports (default), metrics or none"),
  repeated("--spread <label>", "balance each stage over this node label (default: the zone)"),
];

export const PROMETHEUS = [
  flag("--prometheus <url>", "where the strategy's queries are sent"),
  flag("--prometheus-token-file <file>", "a bearer token for it"),
];

export const GATES = [
  ...PROMETHEUS,
  repeated("--gate-webhook <url>", "a gate: is POSTed the stage, answers {outcome, reason}"),
  repeated("--gate-command <command>", "a gate: exit 0 passes, 3 pauses, 4 fails, any other waits"),
];

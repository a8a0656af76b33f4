import { flag, repeated } from "./options.js";
import type { Verb } from "./verb.js";

const AGENT: Verb = {
  usage: "agent",
  summary: "keep one node on its side",
  details:
    "It reads its record from the cluster, a mount or a directory. On a cluster with no --name it follows its Node's group.",
  options: [
    flag("--node <name>", "this node (default: the host's name)"),
    flag("--target <dir>", "where the files go"),
    flag("--state <dir>", "where it keeps its cache and journal; must outlive a reboot"),
    flag("--config <file>", "these settings in YAML, and a reload for each file pattern"),
    flag("--preset <name>", "kubelet: its directories and restart, its health, and a read-back of /configz").choices([
      "kubelet",
    ]),
    repeated("--allow-field <path>", "with the preset: accept this field, which can hand over the node"),
    flag("--no-read-back", "with the preset: do not read /configz"),
    flag("--lift-taint", "once well on its side, take hashroll.io/unconfigured off the Node"),
    flag("--mount <dir>", "read a mounted ConfigMap volume"),
    flag("--validate <command>", "check the files in $ROLLOUT_STAGED_DIR before they go live"),
    flag("--reload <command>", "make the service load them"),
    flag("--probe <command|url>", "is the service well?"),
    flag("--before <command>", "run before a change, to drain"),
    flag("--after <command>", "run after it, to uncordon"),
    flag(
      "--join <policy>",
      "with no state and other files: apply (default), hold, or auto (apply only after a fresh boot)",
    ).choices(["apply", "hold", "auto"]),
    flag("--drift <policy>", "local edits (default: repair)").choices(["repair", "report"]),
    flag("--report-every <duration>", "default: 30s"),
    flag("--probe-every <duration>", "default: 5s"),
    flag("--probe-timeout <duration>", "how long a failing probe is tried again (default: 10s)"),
    flag("--hook-timeout <duration>", "for validate and reload (default: 1m)"),
    flag("--drain-timeout <duration>", "for before and after (default: 15m)"),
    flag("--relist-every <duration>", "read the record again even if no change was seen (default: 5m)"),
    flag("--listen <[host:]port>", "serve /healthz and /metrics"),
    flag("--once", "one pass: exit 0 on its side, 3 holding, 4 reverted"),
    flag("--boot", "one pass before the service starts: write the files, with no reload or probe"),
    flag("--first-record <name>", "in one pass with no --name: the record to take while the Node does not exist yet"),
  ],
  examples: [
    "rollout agent --name nginx --target /etc/nginx/conf.d --state /var/lib/hashroll \\\n    --reload 'nginx -s reload' --probe http://127.0.0.1/healthz",
    "rollout agent --preset kubelet --kubeconfig /etc/hashroll/kubeconfig",
    "rollout agent --config /etc/hashroll/agent.yaml",
  ],
  load: () => import("../verbs/agent.js"),
};

export const ON_NODES: readonly Verb[] = [AGENT];

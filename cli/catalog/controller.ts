import { flag, GATES, repeated } from "./options.js";
import type { Verb } from "./verb.js";

export const CONTROLLING: readonly Verb[] = [
  {
    usage: "controller",
    summary: "drive every record started with --auto, and start what Git asks for",
    details: "One of its replicas leads, by a Lease in its namespace. It logs JSON.",
    options: [
      repeated("--watch-namespace <namespace>", "drive this namespace's records (default: its own)"),
      flag("-A, --all-namespaces", "drive the records of every namespace"),
      flag("--listen <[host:]port>", "serve /healthz and /metrics"),
      flag("--notify-webhook <url>", "is POSTed each start, stage, pause, rollback and promotion").env(
        "ROLLOUT_NOTIFY_WEBHOOK",
      ),
      flag("--lease-duration <duration>", "how long a dead leader holds up the next (default: 15s)"),
      ...GATES,
    ],
    examples: ["rollout controller --listen :9464 --prometheus http://prometheus.monitoring:9090"],
    load: () => import("../verbs/controller.js"),
  },
];

// Checking config files before any node sees them.
import { flag, repeated } from "./options.js";
import type { Verb } from "./verb.js";

export const CHECKS = [
  flag("--preset <name>", "kubelet: refuse what a kubelet would ignore, die of, or be stranded by").choices([
    "kubelet",
  ]),
  repeated("--allow-field <path>", "a risky or unknown kubelet field that you mean to set"),
  flag("--schema <file>", "refuse files that break this JSON Schema"),
];

export const CHECKING: readonly Verb[] = [
  {
    usage: "lint <paths...>",
    summary: "check files as start would; needs no cluster",
    details: "A KubeletConfiguration is recognised by its kind. Any file is searched for credentials. Errors exit 2.",
    options: CHECKS,
    examples: ["rollout lint config/", "rollout lint --preset kubelet --allow-field featureGates config/"],
    load: () => import("../verbs/lint.js"),
  },
];

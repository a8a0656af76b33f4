import { flag, FLEET, GATES, repeated } from "./options.js";
import type { Verb } from "./verb.js";

export const SETTING_UP: readonly Verb[] = [
  {
    usage: "install",
    summary: "print the manifests for agents, the controller, roles and policies",
    details: "It touches no cluster. Applying them restarts no kubelet.",
    options: [
      flag("--image <image>", "your build of the Dockerfile"),
      flag("--agents <how>", "api (default), mount, or host for no DaemonSet").choices(["api", "mount", "host"]),
      repeated("--record <[namespace/]name>", "another record, which every agent may read"),
      repeated("--private <record[:label[=value]]>", "a group that only the agents of labelled Nodes may read"),
      flag("--any-record", "name no records in the roles, as --by-reference needs"),
      flag("--startup-taint", "agents lift hashroll.io/unconfigured from their own Node"),
      repeated("--allow-field <path>", "a field that can hand over a node, and that agents accept"),
      flag("--prometheus <url>", "for the controller's gates"),
      flag("--no-controller", "leave it out"),
      repeated("--operators <group>", "who may roll out (default: hashroll:operators)"),
      repeated("--viewers <group>", "who may look (default: hashroll:viewers)"),
    ],
    examples: [
      "rollout install --image registry.example/hashroll:0.1.0 | kubectl apply -f -",
      "rollout install --agents host --no-controller --record gpu --private control-plane",
    ],
    load: () => import("../verbs/install.js"),
  },
  {
    usage: "doctor",
    summary: "check rights, policies, agents and groups",
    details: "Each problem comes with its fix, and any problem exits 3.",
    options: [FLEET],
    examples: ["rollout doctor"],
    load: () => import("../verbs/doctor.js"),
  },
  {
    usage: "assign [nodes...]",
    summary: "move Nodes into the group that --name gives, one at a time",
    details: "Each must pass the gates. The first that does not is moved back, and the rest stay where they are.",
    options: [
      flag("-l, --selector <labels>", "also the Nodes that match"),
      flag("--strategy <file>", "gates, in YAML, over the group's standing strategy"),
      flag("--bake <duration>", "for each node (default: the group's, or 10m)"),
      flag("--deadline <duration>", "how long a node may take (default: the group's, or 10m)"),
      flag("--dry-run", "say who would move, and write nothing"),
      ...GATES,
    ],
    examples: [
      "rollout assign --name gpu --selector pool=gpu --bake 2m",
      "rollout assign --name kubelet-default gpu-7",
    ],
    load: () => import("../verbs/assign.js"),
  },
];

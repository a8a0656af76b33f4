import { flag, FLEET, repeated } from "./options.js";
import type { Verb } from "./verb.js";

const PORT = flag("--port <n>", "of the page; 0 takes any free one").default("8470");

export const SHOWING: readonly Verb[] = [
  {
    usage: "dashboard",
    summary: "serve a live, read-only page of the records and their nodes",
    options: [
      PORT,
      flag("--host <address>", "to listen on; the page has no login").default("127.0.0.1"),
      repeated("--allow-host <name>", "another name by which browsers may ask for the page"),
      flag("-A, --all-namespaces", "show the records of every namespace"),
      FLEET,
    ],
    examples: ["rollout dashboard", "rollout dashboard -A --port 9000"],
    load: () => import("../verbs/dashboard.js"),
  },
  {
    usage: "demo",
    summary: "see a good rollout promoted and a bad one undone; needs no cluster",
    details: "Real agents run on a temporary directory, which is removed at the end.",
    options: [flag("--dashboard", "a longer tour, to watch in a browser"), PORT],
    examples: ["rollout demo", "rollout demo --dashboard"],
    load: () => import("../verbs/demo.js"),
  },
  {
    usage: "completion <shell>",
    summary: "print a completion script for bash, zsh or fish",
    details: "In zsh, load it after compinit.",
    options: [],
    examples: ["source <(rollout completion bash)", "rollout completion fish | source"],
    load: () => import("../verbs/completion.js"),
  },
];

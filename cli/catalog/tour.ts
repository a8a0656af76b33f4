import type { Verb } from "./verb.js";

export const SHOWING: readonly Verb[] = [
  {
    usage: "demo",
    summary: "see a good rollout promoted and a bad one undone; needs no cluster",
    details: "Real agents run on a temporary directory, which is removed at the end.",
    options: [],
    examples: ["rollout demo"],
    load: () => import("../verbs/demo.js"),
  },
];

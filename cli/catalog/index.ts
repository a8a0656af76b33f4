import { ON_NODES } from "./agent.js";
import { CHECKING } from "./checks.js";
import { SETTING_UP } from "./cluster.js";
import { CONTROLLING } from "./controller.js";
import { LOOKING, MOVING } from "./records.js";
import { SHOWING } from "./tour.js";
import type { Verb } from "./verb.js";

/** Every verb, under the heading that `--help` shows it by. */
export const CATALOG: Readonly<Record<string, readonly Verb[]>> = {
  "Roll out": MOVING,
  Look: [...LOOKING, ...CHECKING, ...SHOWING],
  "Run on a fleet": [...ON_NODES, ...CONTROLLING, ...SETTING_UP],
};

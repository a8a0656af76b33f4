import { AGENT } from "./agent.js";
import { LOOKING, MOVING } from "./records.js";
import type { Verb } from "./verb.js";

/** Every verb, under the heading that `--help` shows it by. */
export const CATALOG: Readonly<Record<string, readonly Verb[]>> = {
  "Roll out": MOVING,
  Look: LOOKING,
  "Run on a fleet": [AGENT],
};

import { shortRevision } from "../../engine/format.js";
import { EXIT_CODES, shortfallOf, type Driven } from "../../engine/index.js";
import { green, red, yellow } from "./lines.js";
import type { Output } from "./output.js";
import { oldSideReach, renderStatus } from "./status.js";
import { nextStep } from "./terminal.js";

/** Says how a rollout ended, and returns the exit code for that. `more` goes into the JSON. */
export function showEnding(call: Output, driven: Driven, more: object = {}): number {
  const { out, err } = call;
  const { ending, status } = driven;
  const shortfall = shortfallOf(driven);
  err.erase();
  if (call.json) out.json({ ending, ...more, ...status });
  else if (out.live) out.page([...renderStatus({ ...status, reason: null }), ""]);
  if (!shortfall) {
    const revision = shortRevision(status.old.revision);
    const done = ending === "done" ? `${revision} is the old side` : `Promoted ${revision}`;
    const isLeftToController = status.phase === "progressing" && status.nodes?.total === 0;
    const lines = isLeftToController
      ? status.waits.map(({ message }) => [yellow(message)])
      : [[green(`${done}${oldSideReach(status)}.`)]];
    if (!call.json) out.print(lines);
    return 0;
  }
  const colour = ending === "rolled-back" ? red : yellow;
  err.print([[colour(shortfall.message)], nextStep(shortfall.next ?? "rollout status")]);
  return EXIT_CODES[shortfall.kind];
}

import { status } from "../../engine/operations/inspect.js";
import { watchStatus } from "../../engine/operations/watch.js";
import type { Invocation } from "../invocation.js";
import { renderStatus } from "../render/status.js";

export default async function (call: Invocation<{ watch?: boolean }>) {
  const { flags, out } = call;
  const target = await call.target();
  if (!flags.watch) return call.show(await call.busy("Reading the fleet", status(target)), renderStatus, "page");

  let last: string | undefined;
  await watchStatus(target, call.signal, (value) => {
    if (out.live && !flags.json) return out.draw(renderStatus(value));
    // A pipe gets each change, and not each tick of a clock.
    const { phase, percent, nodes, actual, reason, warnings, old, new: candidate, gates } = value;
    const gist = JSON.stringify([
      phase,
      percent,
      nodes,
      actual,
      reason,
      warnings,
      old,
      candidate,
      gates.map(({ outcome }) => outcome),
    ]);
    if (gist === last) return;
    if (flags.json) out.json(value, { compact: true });
    else out.page([...(last === undefined ? [] : [""]), ...renderStatus(value)]);
    last = gist;
  });
}

import { apply, start, type Written } from "../../engine/index.js";
import { readGivenConfig } from "../input/files.js";
import { readGates } from "../input/gates.js";
import type { Invocation } from "../input/invocation.js";
import { startRequest } from "../input/start-request.js";
import { showEnding } from "../render/ending.js";
import { showProgress } from "../render/progress.js";
import { warning } from "../render/terminal.js";
import { renderWritten, showWritten } from "../render/written.js";
import { requireDrivable } from "./plan.js";

export async function applyVerb(call: Invocation) {
  const given = await readGivenConfig(call);
  const { files } = given;
  const request = { ...(await startRequest(call, given)), ...readGates(call), ...showProgress(call) };
  const target = await call.target();
  if (request.dryRun) {
    const started = await start(target, files, { ...request, ifChanged: true });
    await requireDrivable(call, files, { ...request, ifChanged: true });
    showWritten(call, started);
    return 0;
  }

  function onStarted(started: Written) {
    call.out.erase();
    call.err.print(started.warnings.map(warning));
    if (!call.json) call.out.print(renderWritten(started));
  }
  const applied = await apply(target, files, { ...request, onStarted, signal: call.signal });
  return showEnding(call, applied, { changed: applied.started.changed });
}

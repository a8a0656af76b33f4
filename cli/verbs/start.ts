// The verbs that give a record its files.
import { init, start, undo } from "../../engine/index.js";
import { UNDO } from "../flags/sets.js";
import { readGivenConfig } from "../input/files.js";
import type { Invocation } from "../input/invocation.js";
import { initRequest, startRequest } from "../input/start-request.js";
import { showProgress } from "../render/progress.js";
import { showWritten } from "../render/written.js";
import { requireDrivable } from "./plan.js";

export async function initVerb(call: Invocation) {
  const given = await readGivenConfig(call);
  const request = await initRequest(call, given);
  showWritten(call, await call.busy("Creating the record", init(await call.target(), given.files, request)));
}

export async function startVerb(call: Invocation) {
  const given = await readGivenConfig(call);
  const request = { ...(await startRequest(call, given)), ...showProgress(call) };
  const starting = start(await call.target(), given.files, request);
  const started = await (request.replace ? starting : call.busy("Reading the fleet", starting));
  await requireDrivable(call, given.files, request);
  showWritten(call, started);
}

export async function undoVerb(call: Invocation) {
  const request = { ...(await startRequest(call)), ...call.read(UNDO), ...showProgress(call) };
  showWritten(call, await undo(await call.target(), request));
}

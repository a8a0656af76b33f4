// The verbs that make one change to a rollout that is under way.
import {
  advance,
  freeze,
  parseShare,
  pause,
  promote,
  restore,
  resume,
  retry,
  retryNodes,
  skip,
  unfreeze,
} from "../../engine/index.js";
import { ADVANCE, PAUSE, PROMOTE, WRITE } from "../flags/sets.js";
import { readGates } from "../input/gates.js";
import type { Invocation } from "../input/invocation.js";
import { showProgress } from "../render/progress.js";
import { showWritten } from "../render/written.js";

export async function advanceVerb(call: Invocation) {
  const request = { ...call.read(ADVANCE), ...call.read(WRITE) };
  // Bad input is reported as that, whether or not a cluster can be reached.
  if (request.to !== undefined) parseShare(request.to);
  const target = await call.target();
  const { metrics, testImage } = readGates(call);
  showWritten(call, await advance(target, { ...request, metrics, testImage, ...showProgress(call) }));
}

export async function pauseVerb(call: Invocation) {
  showWritten(call, await pause(await call.target(), { ...call.read(PAUSE), ...call.read(WRITE) }));
}

export async function resumeVerb(call: Invocation) {
  showWritten(call, await resume(await call.target(), call.read(WRITE)));
}

export async function retryVerb(call: Invocation) {
  const [target, request] = [await call.target(), call.read(WRITE)];
  showWritten(call, await (call.args.length > 0 ? retryNodes(target, call.args, request) : retry(target, request)));
}

export async function skipVerb(call: Invocation) {
  showWritten(call, await skip(await call.target(), call.args, call.read(WRITE)));
}

export async function freezeVerb(call: Invocation) {
  showWritten(call, await freeze(await call.target(), call.read(WRITE)));
}

export async function unfreezeVerb(call: Invocation) {
  showWritten(call, await unfreeze(await call.target(), call.read(WRITE)));
}

export async function promoteVerb(call: Invocation) {
  showWritten(call, await promote(await call.target(), { ...call.read(PROMOTE), ...call.read(WRITE) }));
}

export async function restoreVerb(call: Invocation) {
  showWritten(call, await restore(await call.target(), call.read(WRITE)));
}

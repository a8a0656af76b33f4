import { start } from "../../engine/operations/start.js";
import { candidateOptions, type CandidateFlags } from "../input/candidate.js";
import { readFiles, type CheckFlags } from "../input/files.js";
import type { Invocation } from "../invocation.js";
import { showWritten } from "../render/written.js";

export default async function (call: Invocation<CheckFlags & CandidateFlags>) {
  const files = await readFiles(call);
  const options = await candidateOptions(call);
  const starting = start(await call.target(), files, options);
  showWritten(call, await (options.replace ? starting : call.busy("Reading the fleet and choosing a salt", starting)));
}

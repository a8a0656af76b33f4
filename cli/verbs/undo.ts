import { undo } from "../../engine/operations/undo.js";
import { candidateOptions, type CandidateFlags } from "../input/candidate.js";
import type { Invocation } from "../invocation.js";
import { showWritten } from "../render/written.js";

export default async function (call: Invocation<CandidateFlags & { revision?: string }>) {
  const options = { ...(await candidateOptions(call)), revision: call.flags.revision };
  showWritten(call, await undo(await call.target(), options));
}

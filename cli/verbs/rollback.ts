import { rollback, type RollbackOptions } from "../../engine/operations/rollback.js";
import { messageOf } from "../../engine/base/errors.js";
import { parseShare } from "../../engine/record/share.js";
import type { Invocation } from "../invocation.js";
import { showProgress } from "../render/progress.js";
import { warning } from "../render/terminal.js";
import { showWritten } from "../render/written.js";

export default async function (call: Invocation<RollbackOptions & { now?: boolean }>) {
  const { flags } = call;
  const share = parseShare(String(flags.to ?? 0));
  // Not even a fleet file that cannot be read may stop a rollback, unless the target is a count of its nodes.
  const target = await call.target().catch((error: unknown) => {
    if (flags.fleet === undefined || "nodes" in share) throw error;
    call.err.print([warning(messageOf(error))]);
    return call.target({ fleet: false });
  });
  showWritten(
    call,
    await rollback(target, { ...flags, paced: flags.now ? false : flags.paced, ...showProgress(call) }),
  );
}

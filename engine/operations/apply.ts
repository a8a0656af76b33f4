// For a pipeline: one call that may be run again, killed, or run twice at once.
import { hasCode } from "../base/errors.js";
import type { Driven } from "../driver/reconcile.js";
import { revisionOf, type Files } from "../record/files.js";
import type { Target } from "../store/target.js";
import type { Written } from "./change.js";
import { withConfig } from "./config.js";
import { status } from "./inspect.js";
import { run, type RunOptions } from "./run.js";
import { start, type StartOptions } from "./start.js";
import { wait } from "./wait.js";

export interface ApplyOptions extends Omit<StartOptions, "ifChanged" | "reapply" | "dryRun" | "source">, RunOptions {
  /** Hears what the first half did, before the rollout is driven. */
  readonly onStarted?: ((started: Written) => void) | undefined;
}

export interface Applied extends Driven {
  readonly started: Written;
}

/** `run`, or with `auto` `wait`, for this revision alone. It is no error if someone else has just ended it. */
export async function finish(target: Target, revision: string, options: ApplyOptions): Promise<Driven> {
  try {
    return await (options.auto ? wait : run)(target, { ...options, expect: revision });
  } catch (error) {
    if (!hasCode(error, "no-candidate", "unexpected-revision", "superseded")) throw error;
    const now = await status(target);
    return { ending: now.old.revision === revision && now.reverts === null ? "promoted" : "superseded", status: now };
  }
}

/**
 * Starts these files unless they are the candidate or the old side already, and drives them to the end. With `auto`
 * the controller drives, and this waits. The ending is "done" if they were the old side from the start, or with `auto`
 * if the fleet is empty.
 */
export async function apply(target: Target, config: Files, given: ApplyOptions = {}): Promise<Applied> {
  const [files, options] = withConfig(config, given);
  const revision = revisionOf(files);
  const started = await start(target, files, { ...options, ifChanged: true });
  options.onStarted?.(started);
  if (started.new?.revision !== revision) return { ending: "done", status: await status(target), started };
  // A pool may stay at zero for weeks. No node lacks the files meanwhile, and the controller stages them when one joins.
  const isLeftToController =
    options.auto && started.auto && started.phase === "progressing" && started.nodes?.total === 0;
  if (isLeftToController) return { ending: "done", status: await status(target), started };
  // No controller would take a candidate that was started without `auto`.
  return { ...(await finish(target, revision, { ...options, auto: options.auto && started.auto })), started };
}

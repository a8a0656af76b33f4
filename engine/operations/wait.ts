// Waits for whoever drives a record, and writes nothing.
import { scoped, Wakeup } from "../base/clock.js";
import { refused } from "../base/errors.js";
import { endingOf, type Ending } from "../driver/ending.js";
import type { Driven, DriveOptions } from "../driver/reconcile.js";
import { attemptId, type RolloutRecord } from "../record/record.js";
import { isMoving } from "../record/state.js";
import { listDesired, readGit } from "../status/git.js";
import { keepLooking, patienceMsOf } from "../store/keep-looking.js";
import { liveConfigMaps } from "../store/live.js";
import { load, type Target } from "../store/target.js";
import { hasRevision, requireExpected, type WriteOptions } from "./change.js";
import { status } from "./inspect.js";
import { watchStatus } from "./watch.js";

export type WaitOptions = Pick<WriteOptions, "expect"> & Pick<DriveOptions, "signal" | "onStatus" | "onTrouble">;

const REREAD_MS = 5000;

/** A job that has just pushed a commit must not take the last rollout's end for its own. */
async function isGitPending(target: Target, record: RolloutRecord): Promise<boolean> {
  const git = await readGit(target, record, await listDesired(target.store, target.ref.namespace));
  if (git?.outcome === "refused") throw refused("git-refused", git.message, { next: "Fix the files in Git." });
  return git?.outcome === "pending";
}

async function untilEnd(target: Target, options: WaitOptions, signal: AbortSignal): Promise<Driven | undefined> {
  const { store, ref, clock } = target;
  let { record } = await load(target);
  let attempt: string | undefined;
  let ended: { ending: Ending; atMs: number } | undefined;

  async function readEnding(): Promise<Ending | undefined> {
    ({ record } = await load(target));
    if (attempt !== undefined) return endingOf(record, attempt);
    const isExpected = options.expect !== undefined && hasRevision(record, options.expect);
    if (!isMoving(record) && !isExpected && (await isGitPending(target, record))) return undefined;
    requireExpected(record, options.expect);
    attempt = attemptId(record);
    return attempt === undefined ? "promoted" : endingOf(record, attempt);
  }

  const wakeup = new Wakeup();
  void store.watch(ref, liveConfigMaps(wakeup.notify), signal);
  const patienceMs = () => patienceMsOf(record);
  return keepLooking({ clock, signal, patienceMs, onTrouble: options.onTrouble }, async () => {
    const ending = ended?.ending ?? (await readEnding());
    if (ending) {
      ended ??= { ending, atMs: clock.elapsedMs() };
      const seen = await status(target);
      // The attempt's driver has yet to finish its drains.
      const isDraining = seen.cordoned.length > 0 && seen.phase !== "progressing";
      if (!isDraining || clock.elapsedMs() - ended.atMs > patienceMs()) return { ending, status: seen };
    }
    await wakeup.wait(clock, REREAD_MS, signal);
    return undefined;
  });
}

/** Resolves as `run` would when the present attempt ends or pauses. With no candidate, the last one was promoted. */
export function wait(target: Target, options: WaitOptions = {}): Promise<Driven> {
  const { onStatus } = options;
  return scoped(options.signal, async (signal) => {
    // This only shows progress. A record that cannot be read is for `untilEnd` to report.
    if (onStatus) watchStatus(target, signal, onStatus).catch(() => undefined);
    return (await untilEnd(target, options, signal)) ?? { ending: "interrupted", status: await status(target) };
  });
}

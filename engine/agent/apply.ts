import type { Clock } from "../base/clock.js";
import { sameBytes, type Files } from "../record/files.js";
import type { Reason } from "../record/record.js";
import { discardPrepared, prepare, type StoredFile } from "./disk.js";
import { failureOf, settled, withFailure } from "./fallback.js";
import type { Problem, Service } from "../presets/service.js";
import { NO_STATE, originalOf, withCached, type Aim, type State } from "./state.js";
import type { Workspace } from "./workspace.js";

export interface Bench {
  readonly workspace: Workspace;
  readonly service: Service;
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** Differs after a reboot. */
  readonly bootId: string;
  /** The service has not started yet: write the files, and leave the probe to a later agent. */
  readonly boot: boolean;
  /** How long a failing probe is tried again. */
  readonly probeTimeoutMs: number;
  /** Looks at the record again, since validating and draining take time. */
  stillWanted(aim: Aim): Promise<boolean>;
  /** Called once there is real work to do. */
  onWork(changed: readonly string[]): void;
}

export type Applied =
  | { readonly outcome: "live"; readonly unhealthy: Problem }
  /** Remembered in the state, so that the next pass falls back. */
  | { readonly outcome: "failed" | "dropped" }
  /** To be tried again later. */
  | { readonly outcome: "stuck"; readonly reason: Reason };

const NEW_FILE = { mode: 0o644 };

/** Tries until it passes or the time is up. `onFailing` hears of each try that does not pass. */
export async function persist(
  bench: Bench,
  check: () => Promise<Problem> | undefined,
  onFailing?: (problem: string) => void,
): Promise<Problem> {
  const { clock, signal } = bench;
  const endsMs = clock.elapsedMs() + bench.probeTimeoutMs;
  for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 2, 1000)) {
    const problem = await check();
    signal.throwIfAborted();
    if (problem === undefined || clock.elapsedMs() >= endsMs) return problem;
    onFailing?.(problem);
    await clock.sleep(Math.min(pauseMs, endsMs - clock.elapsedMs()), signal);
  }
}

/** What must change on disk, and the state that owns those names and has kept what was there before. */
async function survey(
  workspace: Workspace,
  files: Files,
): Promise<{ replacements: Map<string, StoredFile | undefined>; adopt: (state: State) => State }> {
  const { state } = workspace;
  const managed = [...new Set([...state.managed, ...files.keys()])].sort();
  const present = await workspace.readTarget(managed);
  const replacements = new Map<string, StoredFile | undefined>();
  for (const [name, file] of present) {
    const bytes = files.get(name);
    const wanted = bytes
      ? { bytes, access: file?.access ?? originalOf(state, name)?.access ?? NEW_FILE }
      : originalOf(state, name);
    if (!sameBytes(file?.bytes, wanted?.bytes)) replacements.set(name, wanted);
  }
  const found = [...present].flatMap(([name, file]) =>
    file && !state.managed.includes(name) ? { name, ...file } : [],
  );
  return { replacements, adopt: (latest) => ({ ...latest, managed, originals: [...latest.originals, ...found] }) };
}

/**
 * Makes `aim` live.
 *
 * 1. Stage and validate. 2. Probe, to know whether the service was well before. 3. Run the before hook.
 * 4. Write the new files beside their places. Up to here a crash has changed nothing that the service reads.
 * 5. Journal. From here a crash is completed or reverted by the next start, with a reload either way: a file that
 *    matches is no proof that the service has loaded it.
 * 6. Rename the files into place. 7. Reload. 8. Probe. 9. Close the journal.
 */
export async function apply(bench: Bench, aim: Aim, files: Files): Promise<Applied> {
  const { workspace, service, signal, boot } = bench;
  const { pending, running, good } = workspace.state;
  const { replacements, adopt } = await survey(workspace, files);
  const changed = [...new Set([...replacements.keys(), ...(pending && !pending.loaded ? pending.changed : [])])].sort();
  const knownGood = aim.side === "old" && aim.revision === good;
  const fleeing = failureOf(workspace.state, pending ?? running);
  const fail = async (code: string, message: string, blameless = false) => {
    await workspace.note(withFailure(workspace.state, aim, { code, message }, blameless));
    return { outcome: "failed" } as const;
  };
  bench.onWork(changed);

  const mustValidate = changed.length > 0 && !knownGood;
  const stagedDir = mustValidate ? await workspace.stage(files) : workspace.targetDir;
  const change = { side: aim.side, revision: aim.revision, files, changed, stagedDir };
  const invalid = mustValidate ? await service.validate?.(change, signal) : undefined;
  signal.throwIfAborted();
  if (invalid !== undefined) return fail("validate-failed", invalid);

  // Before the service has started there is nothing to probe, and a new node's may not start for a long time. So only a
  // node that has run well gives up an old side, and a candidate is blamed only if it fails again on a well service.
  const wasWell = async () =>
    boot ? aim.side === "old" && good !== NO_STATE.good : (await service.probe?.(signal)) === undefined;
  const healthyBefore = fleeing ? !fleeing.blameless : (pending?.healthyBefore ?? (knownGood || (await wasWell())));
  const disrupts = changed.length > 0 && !boot && (service.disrupts?.(changed) ?? true);
  if (disrupts && (service.before ?? service.after) && !workspace.state.afterOwed)
    await workspace.note({ ...workspace.state, afterOwed: true });
  // A rescue waits for no drain, which may need the API server, and a rollback goes on even if the drain fails.
  const undrained = disrupts && !pending && !fleeing ? await service.before?.(change, signal) : undefined;
  signal.throwIfAborted();
  if (undrained !== undefined && !(running?.side === "new" && aim.side === "old")) {
    return { outcome: "stuck", reason: { code: "before-failed", message: undrained } };
  }
  if (!(await bench.stillWanted(aim))) return { outcome: "dropped" };

  const place = await prepare(workspace.disk, workspace.targetDir, replacements);
  const tries = pending?.key === aim.key ? pending.tries + 1 : 1;
  const journal = { ...aim, changed, boot: bench.bootId, tries, healthyBefore, loaded: false };
  await workspace
    .commit({ ...withCached(adopt(workspace.state), aim.revision, files), pending: journal })
    .catch(async (error: unknown) => {
      await discardPrepared(workspace.disk, workspace.targetDir);
      throw error;
    });
  await place();
  if (boot) {
    await workspace.commit({ ...workspace.state, pending: { ...journal, loaded: true } });
    return { outcome: "live", unhealthy: undefined };
  }

  const unloaded = changed.length > 0 ? await service.reload?.(change) : undefined;
  const touched = changed.length > 0 || pending !== undefined || aim.side === "new";
  const unhealthy = unloaded === undefined && touched ? await persist(bench, () => service.probe?.(signal)) : undefined;
  const untaken =
    (unloaded ?? unhealthy) === undefined && touched && !knownGood ? await service.verify?.(change, signal) : undefined;
  signal.throwIfAborted();
  const problem = unloaded ?? unhealthy ?? untaken;
  const code = unloaded !== undefined ? "reload-failed" : unhealthy !== undefined ? "probe-failed" : "verify-failed";

  // An old side is given up only for something better: files that ran well, on a service that was well.
  if (problem !== undefined && (aim.side === "new" || (!knownGood && healthyBefore))) {
    return healthyBefore || untaken !== undefined
      ? fail(code, problem)
      : fail("unhealthy-before", `The service was unhealthy before the change, and still is: ${problem}`, true);
  }
  if (unloaded !== undefined) {
    // If even these will not load, an old side that would not load either was not at fault.
    const failures = workspace.state.failures.map((each) =>
      each.side === "old" && each.code === code ? { ...each, blameless: true } : each,
    );
    await workspace.note({ ...workspace.state, failures });
    return { outcome: "stuck", reason: { code, message: unloaded } };
  }
  await workspace.note(settled(workspace.state, aim, problem === undefined));
  return { outcome: "live", unhealthy: problem };
}

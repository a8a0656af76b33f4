// What `uninstall` does to one record. Each step reads where the record is, so it can be killed and run again.
import { refused, unavailable } from "../base/errors.js";
import { listSome, plural } from "../base/text.js";
import { beginRollback } from "../driver/going-back.js";
import { NO_FILES, revisionOf, shortRevision } from "../record/files.js";
import { isReverting } from "../record/purpose.js";
import { formatRef, liveCutoff, RETIRED, type RolloutRecord } from "../record/record.js";
import { isRetired } from "../record/retirement.js";
import { isMoving } from "../record/state.js";
import { mergeStrategy, readableStrategy, resolveStrategy } from "../record/strategy.js";
import { amend, logged } from "../record/transitions.js";
import { load, type Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { change } from "./change.js";
import { requireArrived, unlessNodesBehind } from "./endings.js";
import { awaitNodes, nodesIn, type UninstallState } from "./leaving-nodes.js";
import { revert } from "./revert.js";
import { rollback } from "./rollback.js";
import { requireMetrics, run, type RunOptions } from "./run.js";
import { stage } from "./start.js";

export interface LeaveOptions extends Omit<RunOptions, "expect" | "message"> {
  /** Roll out an empty side first, through the stages and gates. By default nodes keep their files. */
  readonly removeFiles?: boolean | undefined;
  /** Go on although some nodes cannot be seen on the old side. */
  readonly force?: boolean | undefined;
  readonly onProgress?: ((message: string) => void) | undefined;
}

const EMPTY = revisionOf(NO_FILES);
const MESSAGE = "Uninstalling hashroll.";
/** A kubelet can take two minutes to update a mounted record. */
const RETIRING_MS = 180_000;

function deadlineMsOf(record: RolloutRecord, { strategy }: LeaveOptions): number {
  return resolveStrategy(mergeStrategy(readableStrategy(record)?.spec, strategy)).deadlineMs;
}

async function waitFor(
  target: Target,
  record: RolloutRecord,
  options: LeaveOptions,
  awaited: UninstallState[],
  what: string,
) {
  const limitMs = Math.min(deadlineMsOf(record, options), isRetired(record) ? RETIRING_MS : Infinity);
  let said = false;
  const onWait = (nodes: readonly string[]) => {
    if (!said)
      options.onProgress?.(`${formatRef(target.ref)}: waiting for ${plural(nodes.length, "node")} to ${what}.`);
    said = true;
  };
  const states = await awaitNodes(target, record, { awaited, limitMs, signal: options.signal, onWait });
  if (states) return states;
  throw unavailable("interrupted", "Interrupted.", { next: "Run the same command to go on." });
}

function requireNone({ ref }: Target, record: RolloutRecord, unsettled: readonly string[], { force }: LeaveOptions) {
  if (unsettled.length === 0 || force) return;
  const side = `the old side of ${formatRef(ref)} (${shortRevision(record.meta.old.revision)})`;
  throw refused(
    "not-settled",
    `${plural(unsettled.length, "node")} cannot be seen on ${side}: ${listSome(unsettled)}.`,
    {
      next: "To see how one is: rollout which NODE. To leave them as they are: rollout uninstall --force",
    },
  );
}

/** Takes any candidate off its nodes, in slices, and waits until they are all on the old side. */
async function settle(target: Target, options: LeaveOptions): Promise<RolloutRecord> {
  const { signal, onStatus, onTrouble } = options;
  const { record: before } = await load(target);
  const candidate = before.state.name === "rolled-back" ? undefined : before.meta.new;
  if (candidate) options.onProgress?.(`${formatRef(target.ref)}: rolling back ${shortRevision(candidate.revision)}.`);
  // With no candidate this still uncordons what a dead driver left. Nothing could, once hashroll has gone.
  const going = { paced: candidate !== undefined, reason: MESSAGE, signal, onStatus, onTrouble };
  await rollback(target, going).catch(unlessNodesBehind);
  const { record } = await load(target);
  const states = await waitFor(target, record, options, ["moving"], "reach the old side");
  requireNone(target, record, nodesIn(states, "moving", "stuck"), options);
  return record;
}

/** Refuses a removal of files that cannot be done, before anything has been changed for its sake. */
export function requireRemovable({ ref }: Target, record: RolloutRecord, options: LeaveOptions): void {
  if (!options.removeFiles || record.meta.old.revision === EMPTY) return;
  if (isRetired(record)) {
    const why = `An earlier uninstall has sent the agents of ${formatRef(ref)} away, so its files can no longer be removed.`;
    throw refused("retired", why, { next: "rollout uninstall" });
  }
  if (record.meta.new?.revision === EMPTY && record.state.name === "rolled-back") {
    const why = `Removing the files of ${formatRef(ref)} was rolled back. ${record.state.reason.message}`;
    throw refused("rolled-back", why.trim(), {
      next: `To keep the files: rollout uninstall. To try again, first: rollout retry -n ${ref.namespace} --name ${ref.name}`,
    });
  }
  requireMetrics(mergeStrategy(record.meta.standing, options.strategy), options.metrics, "uninstall --remove-files");
}

/** Removing a file restarts its service, so it is a rollout like any other: of a side with no files. */
async function removeFiles(target: Target, options: LeaveOptions): Promise<void> {
  const { strategy, metrics, gates, testImage, signal, onStatus, onTrouble } = options;
  const { record } = await load(target);
  if (record.meta.new?.revision !== EMPTY) {
    await settle(target, options);
    await stage(target, NO_FILES, { strategy, message: MESSAGE }, "start");
  }
  options.onProgress?.(`${formatRef(target.ref)}: removing its files, stage by stage.`);
  requireArrived(await run(target, { strategy, metrics, gates, testImage, signal, onStatus, onTrouble }));
}

/** A group that no node is in has no files anywhere, and nothing that could pass a stage. */
async function isFollowed({ store, ref }: Target, record: RolloutRecord, { strategy }: LeaveOptions): Promise<boolean> {
  const { evidence } = resolveStrategy(mergeStrategy(record.meta.standing, strategy));
  return evidence !== "reports" || (await store.reports(ref)).some(({ state }) => state !== "left");
}

/** Brings every node to one side, with or without files. Until `retire`, hashroll goes on working as before. */
export async function prepareToLeave(target: Target, options: LeaveOptions): Promise<RolloutRecord> {
  let { record } = await load(target);
  if (isRetired(record) && liveCutoff(record) === 0) return record;
  if (isReverting(record)) {
    // To roll it back would put every node on the config that is marked bad.
    const { signal, onStatus, onTrouble } = options;
    options.onProgress?.(`${formatRef(target.ref)}: finishing its revert.`);
    await revert(target, { message: MESSAGE, signal, onStatus, onTrouble }).catch(unlessNodesBehind);
    ({ record } = await load(target));
  }
  const hasFiles = record.meta.old.revision !== EMPTY;
  if (options.removeFiles && hasFiles && (await isFollowed(target, record, options)))
    await removeFiles(target, options);
  return settle(target, options);
}

/** Tells the agents to clean their hosts and stop, if the record is still as `prepareToLeave` left it. */
export async function retire(target: Target, settled: RolloutRecord): Promise<RolloutRecord> {
  const { after } = await change(writerFor(target), undefined, (found, stamp) => {
    if (isRetired(found)) return found;
    // A rollback leaves a hand-written record unsealed, with no way to say that its attempt is closed.
    const closing = { goal: 0, reason: { code: "rollback", message: MESSAGE }, pacedBy: undefined };
    const record = !found.sealed && found.cutoff === 0 ? beginRollback(found, closing, stamp) : found;
    if (isMoving(record) || liveCutoff(record) > 0 || record.meta.attempt !== settled.meta.attempt) {
      const why = `Another rollout of ${formatRef(target.ref)} began meanwhile.`;
      throw refused("superseded", why, { next: "Stop whatever starts them, and run this command again." });
    }
    return logged(amend(record, { requires: [...record.meta.requires, RETIRED] }), stamp, "retire");
  });
  return after;
}

/** Waits for the agents of a retired record. Resolves with the nodes whose hosts were not seen to be cleaned. */
export async function awaitAgents(target: Target, record: RolloutRecord, options: LeaveOptions): Promise<string[]> {
  // A node may have taken the candidate at the last moment, and only now be going back.
  const states = await waitFor(target, record, options, ["moving", "settled"], "remove the agent's state");
  requireNone(target, record, nodesIn(states, "moving"), options);
  return nodesIn(states, "moving", "settled", "agent-will-not-clean-up", "stuck");
}

// What the person may do in any state.
import * as commands from "../commands.js";
import { patch, syncFromGit } from "../edits.js";
import type { Command } from "../terminal.js";
import type { Session } from "./session.js";
import { config, START_OPTIONS } from "./states.js";

/** `killsNow` is asked after each write of a command. */
type Action = (session: Session, killsNow: () => boolean) => Promise<unknown>;

/** Time for a controller to read a desired ConfigMap and act on it. */
const SYNC_MS = 1000;

const typing =
  (command: Command): Action =>
  (session, killsNow) =>
    session.type(command, killsNow);

/** With no fault in the way, a way out that has begun is finished. */
const leavingBy =
  (command: Command): Action =>
  async (session, killsNow) => {
    const { error, line } = await session.type(command, killsNow);
    session.world.require(!error || line.recordWrites === 0, "done", () => `${command.verb} gave up: ${error.message}`);
  };

async function patchToZero(session: Session): Promise<void> {
  if (!session.record.current?.cutoff) return;
  patch(session.record, { percent: "0" });
  await session.settle();
}

async function syncOldSide(session: Session): Promise<void> {
  const { world, cluster, record } = session;
  if (!record.current) return;
  syncFromGit(record, world.sides.get(record.current.meta.old.revision));
  const stop = cluster.startController();
  await world.time.sleep(SYNC_MS);
  stop();
  await session.settle();
}

export const ACTIONS: Record<string, Action> = {
  start: (session, killsNow) =>
    session.type(commands.start(config(session, "good", 3), { ...START_OPTIONS, replace: true }), killsNow),
  run: typing(commands.run),
  advance: typing(commands.advance),
  promote: typing(commands.promote),
  pause: typing(commands.pause),
  resume: typing(commands.resume),
  freeze: typing(commands.freeze),
  unfreeze: typing(commands.unfreeze),
  retry: typing(commands.retry),
  skip: typing(commands.skip("node-0")),
  undo: typing(commands.undo(START_OPTIONS)),
  rollback: leavingBy(commands.rollback),
  "rollback --paced": leavingBy(commands.rollbackPaced),
  revert: leavingBy(commands.revert),
  "revert --now": leavingBy(commands.revertNow),
  uninstall: leavingBy(commands.uninstall),
  "patch to 0%": patchToZero,
  "sync the old side": syncOldSide,
};

/**
 * Any other action is the same done twice as once. Each `advance` is a stage, a second `resume` gives an approval that
 * a person's pause stood in front of, and a sync takes whatever is the old side by then.
 */
export const STEPS_FORWARD = ["advance", "resume", "sync the old side"];

// The verbs, as commands that a person can type.
import * as engine from "../../engine/index.js";
import type { Files } from "../../engine/record/files.js";
import type { Command } from "./terminal.js";

/** A verb of the engine that takes a target and options, with these options. */
function command(verb: string, operation, options = {}): Command {
  return { verb, run: (target, signal) => operation(target, { ...options, signal }) };
}

export const pause = command("pause", engine.pause);
export const resume = command("resume", engine.resume);
export const freeze = command("freeze", engine.freeze);
export const unfreeze = command("unfreeze", engine.unfreeze);
export const restore = command("restore", engine.restore);
export const retry = command("retry", engine.retry);
export const run = command("run", engine.run);
export const advance = command("advance", engine.advance);
export const advanceAndWait = command("advance --wait", engine.advance, { wait: true });
export const hurry = command("advance --to 100 --now --force", engine.advance, { to: "100", now: true, force: true });
export const promote = command("promote", engine.promote);
export const promoteByForce = command("promote --force", engine.promote, { force: true });
export const rollback = command("rollback", engine.rollback);
export const rollbackNow = command("rollback --now", engine.rollback, { paced: false });
export const rollbackPaced = command("rollback --paced", engine.rollback, { paced: true });
export const rollbackDryRun = command("rollback --dry-run", engine.rollback, { dryRun: true });
export const revert = command("revert", engine.revert);
export const revertNow = command("revert --now", engine.revert, { now: true });
export const uninstall = command("uninstall", engine.uninstall);
export const uninstallByForce = command("uninstall --force", engine.uninstall, { force: true });

export const rollbackTo = (to: number) => command(`rollback --to ${to}`, engine.rollback, { to });
export const revertTo = (revision: string) => command("revert --revision", engine.revert, { revision });
export const undo = (options) => command("undo", engine.undo, options);
export const assign = (node: string) => command(`assign ${node}`, engine.assign, { nodes: [node] });

const withArgument = (operation, argument) => (target, options) => operation(target, argument, options);
export const init = (files: Files, options) => command("init", withArgument(engine.init, files), options);
export const start = (files: Files, options) => command("start", withArgument(engine.start, files), options);
export const apply = (files: Files, options) => command("apply", withArgument(engine.apply, files), options);
export const skip = (node: string) => command(`skip ${node}`, withArgument(engine.skip, node));
export const retryNode = (node: string) => command(`retry ${node}`, withArgument(engine.retryNodes, node));

/** `plan`, and then the step that it showed. */
export function planAndAdvance(to: string): Command {
  async function run(target) {
    const plan = await engine.plan(target, to);
    return { plan, advanced: await engine.advance(target, { to, now: true }) };
  }
  return { verb: `advance --to ${to} --now`, run };
}

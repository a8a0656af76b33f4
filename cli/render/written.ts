import { formatRef, plural, shortRevision } from "../../engine/format.js";
import type { Written } from "../../engine/index.js";
import { advice, bold, count, dim, yellow, type Line } from "./lines.js";
import type { Output } from "./output.js";
import { nextStep, warning } from "./terminal.js";

function whyUnchanged({ action, percent, phase, old, new: candidate }: Written): string {
  const texts: Record<string, string> = {
    revert: `the revert is done, and ${shortRevision(old.revision)} is the old side`,
    freeze: "it is frozen already",
    unfreeze: "it is not frozen",
    restore: "the record exists",
    skip: "already skipped",
    "retry-node": "no node has a failure to forget",
  };
  const state = phase === "progressing" ? "" : `${phase} `;
  const position = candidate && `${shortRevision(candidate.revision)} is already ${state}at ${percent}%`;
  return texts[action] ?? position ?? "the record is stable";
}

export function headline(result: Written): string {
  const { action, changed, from, percent, old, new: candidate } = result;
  const revision = shortRevision((candidate ?? old).revision);
  if (!changed) return `Nothing to do: ${whyUnchanged(result)}.`;
  const texts: Record<string, string> = {
    init: `Created, with ${revision} as the old side.`,
    advance: `Advanced ${revision} from ${from}% to ${percent}%.`,
    pause: `Paused ${revision} at ${percent}%.`,
    resume: `Resumed ${revision} at ${percent}%.`,
    rollback: `Rolled ${revision} back from ${from}% to ${percent}%.`,
    retry: `Started ${revision} again, at 0%.`,
    promote: `Promoted ${revision}: it is the old side now.`,
    revert: `Reverted to ${revision}: it is the old side now.`,
    freeze: "Frozen: nothing starts or rises. rollback and revert still work.",
    unfreeze: "Unfrozen.",
    restore: "Restored, as it was before it was deleted.",
    skip: `Skipping, for ${revision}.`,
    "retry-node": "The record now lets these nodes forget their failure.",
  };
  return texts[action] ?? `Started candidate ${revision} at 0%.`;
}

function nextOf({ phase, percent, action, auto, frozen, reverts }: Written): string | undefined {
  if (action === "retry-node" || action === "restore") return "rollout status";
  if (action === "rollback" && phase === "stable") return "If the promoted config is bad: rollout revert";
  if (reverts !== null) return `To leave ${reverts}, which is marked bad: rollout revert`;
  if (frozen) return "When the trouble is over: rollout unfreeze";
  if (action === "skip" && phase === "rolled-back") return "rollout retry && rollout run";
  if (phase === "stable") return action === "init" ? "rollout start PATH" : undefined;
  if (phase === "rolled-back") return "Fix the files and rollout start PATH, or rollout retry";
  if (phase === "paused") return "rollout resume, or rollout rollback";
  if (auto) return "rollout status --watch";
  if (percent === 100) return "rollout promote";
  if (percent === 0) return "rollout plan, then rollout run";
  return ["resume", "unfreeze"].includes(action) ? "rollout run" : "rollout status";
}

/** Every write says where it went and, if it is known to move nodes, how many. */
export function renderWritten(result: Written): Line[] {
  const { nodes, moved, dryRun } = result;
  const sides = nodes && `${count(nodes.new)} of ${count(nodes.total)} on new, ${count(nodes.old)} on old`;
  return [
    [bold(formatRef(result)), dim(` in ${result.location}`)],
    [dryRun ? yellow("Dry run, nothing written. ") : "", headline(result)],
    ...(sides && moved ? [`${dryRun ? "Would move" : "Moves"} ${plural(moved, "node")}: ${sides}.`] : []),
    ...result.notes.map((note) => [advice(note)]),
  ];
}

export function showWritten(call: Output, result: Written): void {
  const next = result.dryRun ? undefined : nextOf(result);
  call.out.erase();
  call.err.print(result.warnings.map(warning));
  call.show(result, () => [...renderWritten(result), ...(next === undefined ? [] : [nextStep(next)])]);
}

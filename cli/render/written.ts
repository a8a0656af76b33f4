import { formatRef, plural, shortRevision } from "../../engine/format.js";
import type { Written } from "../../engine/index.js";
import { bold, count, dim, yellow, type Line } from "./lines.js";
import type { Output } from "./output.js";
import { warning } from "./terminal.js";

function headline({ action, changed, from, percent, phase, salt, old, new: candidate }: Written): string {
  const revision = shortRevision((candidate ?? old).revision);
  if (!changed)
    return `Nothing to do: ${candidate ? `${revision} is already ${phase === "progressing" ? "" : `${phase} `}at ${percent}%` : "the record is stable"}.`;
  const texts: Record<string, string> = {
    init: `Created, with ${revision} as the old side.`,
    advance: `Advanced ${revision} from ${from}% to ${percent}%.`,
    pause: `Paused ${revision} at ${percent}%.`,
    resume: `Resumed ${revision} at ${percent}%.`,
    rollback: `Rolled ${revision} back from ${from}% to ${percent}%.`,
    retry: `Started ${revision} again, at 0%.`,
    promote: `Promoted ${revision}: it is the old side now.`,
  };
  return texts[action] ?? `Started candidate ${revision} at 0%, with salt ${salt}.`;
}

function nextOf({ phase, percent, action, auto }: Written): string | undefined {
  if (phase === "stable") return action === "init" ? "rollout start PATH" : undefined;
  if (phase === "rolled-back") return "rollout start PATH with a fix, or rollout retry";
  if (phase === "paused") return "rollout resume, or rollout rollback";
  if (auto) return "rollout status --watch";
  if (percent === 100) return "rollout promote";
  if (percent === 0) return "rollout plan, then rollout run";
  return action === "resume" ? "rollout run" : "rollout status";
}

/** Every write says where it went and, where the fleet is known, how many nodes it moves. */
export function showWritten(call: Output, result: Written): void {
  const { nodes, moved, dryRun } = result;
  const sides = nodes && `${count(nodes.new)} of ${count(nodes.total)} on new, ${count(nodes.old)} on old`;
  const next = dryRun ? undefined : nextOf(result);
  call.out.erase();
  call.err.print(result.warnings.map(warning));
  call.show(result, (): Line[] => [
    [bold(formatRef(result)), dim(` in ${result.location}`)],
    [dryRun ? yellow("Dry run, nothing written. ") : "", headline(result)],
    ...(sides ? [`${dryRun ? "Would move" : "Moves"} ${plural(moved ?? 0, "node")}: ${sides}.`] : []),
    ...result.notes,
    ...(next === undefined ? [] : [call.suggest(next)]),
  ]);
}

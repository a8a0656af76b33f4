// The words for an event. The terminal and the page share them, so this imports nothing of Node.js.
import { listSome } from "../../engine/format.js";
import type { RolloutEvent } from "../../engine/index.js";

const WITHOUT_PERCENT = ["init", "promote", "freeze", "unfreeze", "restore", "skip", "retry-node"];

/** Empty for an action that has nothing to do with the percentage. */
export function percentAfter({ action, percent }: RolloutEvent): string {
  return WITHOUT_PERCENT.includes(action) ? "" : `${percent}%`;
}

/** Its marks in brackets, and then its message. */
export function remarksOn({ forced, skipped, failed, nodes, reverts, message }: RolloutEvent): string {
  const marks = [
    nodes?.join(", "),
    reverts && `[marked bad: ${reverts}]`,
    forced && "[forced]",
    skipped && `[skipped: ${skipped.join(", ")}]`,
    failed && `[failed: ${listSome(failed)}]`,
  ];
  return [...marks, message].filter(Boolean).join(" ");
}

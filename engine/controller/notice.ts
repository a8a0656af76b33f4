import type { RolloutEvent, Ref } from "../record/record.js";

/** Something that happened to a record, or that the controller ran into. */
export interface Notice {
  readonly level: "info" | "warn";
  /** An action of a record's history, or: patched, refused, trouble, leading, standby. */
  readonly event: string;
  readonly message: string;
  /** The ConfigMap that it is about. */
  readonly about?: (Ref & { readonly uid?: string | undefined }) | undefined;
  readonly revision?: string | undefined;
  readonly percent?: number | undefined;
}

export type Notify = (notice: Notice) => void;

const WARNINGS = ["pause", "rollback", "rolled-back", "revert"];

function headlineOf({ action, percent, revision = "" }: RolloutEvent): string {
  const headlines = new Map([
    ["init", `Created, with ${revision} as the old side.`],
    ["start", `Started ${revision}.`],
    ["undo", `Started the earlier revision ${revision}.`],
    ["retry", `Started ${revision} again.`],
    ["advance", `Advancing ${revision} to ${percent}%.`],
    ["pause", `Paused ${revision} at ${percent}%.`],
    ["resume", `Resumed ${revision} at ${percent}%.`],
    ["promote", `Promoted ${revision}.`],
    ["rollback", `Rolling ${revision} back to ${percent}%.`],
    ["rolled-back", `Rolled ${revision} back to ${percent}%.`],
    ["revert", `Reverting to ${revision}.`],
    ["freeze", "Frozen: nothing starts or rises."],
    ["unfreeze", "No longer frozen."],
    ["restore", "Restored, as it was before it was deleted."],
    ["retire", `hashroll is being uninstalled. Nodes keep ${revision}.`],
  ]);
  return headlines.get(action) ?? `${action}: ${revision} is at ${percent}%.`;
}

export function noticeOf(about: Notice["about"], event: RolloutEvent): Notice {
  const { action, percent, revision = "", message = "" } = event;
  return {
    level: WARNINGS.includes(action) ? "warn" : "info",
    event: action,
    message: `${headlineOf(event)} ${message}`.trim(),
    about,
    revision,
    percent,
  };
}

import type { RolloutEvent, Ref } from "../record/record.js";

/** Something that the controller did or ran into. It is logged, and sent to Kubernetes and the webhook. */
export interface Notice {
  readonly level: "info" | "warn";
  /** A record's event (start, advance, pause, rollback, promote), or: refused, trouble, leading, standby. */
  readonly event: string;
  readonly message: string;
  /** The ConfigMap that it is about. */
  readonly about?: (Ref & { readonly uid?: string | undefined }) | undefined;
  readonly revision?: string | undefined;
  readonly percent?: number | undefined;
}

export type Notify = (notice: Notice) => void;

export function noticeOf(about: Notice["about"], { action, percent, revision = "", message }: RolloutEvent): Notice {
  const texts: Record<string, string> = {
    advance: `Advancing ${revision} to ${percent}%.`,
    pause: `Paused ${revision} at ${percent}%.`,
    promote: `Promoted ${revision}.`,
    rollback: `Rolling ${revision} back to ${percent}%.`,
  };
  return {
    level: action === "pause" || action === "rollback" ? "warn" : "info",
    event: action,
    message: `${texts[action] ?? `${revision} is at ${percent}%.`} ${message ?? ""}`.trim(),
    about,
    revision,
    percent,
  };
}

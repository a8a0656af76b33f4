import type { NodeState, SideName } from "../../../engine/index.js";
import type { Condition } from "../board.js";

/** What a cell can show. Each has a colour of the same name in the style sheet, and a mark for those who see none. */
export const MARKS = {
  old: "",
  new: "✓",
  pending: "…",
  skipped: "–",
  silent: "?",
  drifted: "≠",
  holding: "=",
  unhealthy: "!",
  reverted: "↩",
  failed: "✕",
} as const;
export type Kind = keyof typeof MARKS;

/** The states of the status, best first. */
export const STATES: readonly NodeState[] = [
  "updated",
  ...(Object.keys(MARKS) as Kind[]).filter((kind) => kind !== "old" && kind !== "new" && kind !== "reverted"),
];

/** The indexes at which each kind occurs. The worst kind is last, so that it is painted on top. */
export function groupByKind(kinds: readonly Kind[]): [Kind, number[]][] {
  const groups = new Map(Object.keys(MARKS).map((kind): [Kind, number[]] => [kind as Kind, []]));
  kinds.forEach((kind, index) => groups.get(kind)?.push(index));
  return [...groups].filter(([, indexes]) => indexes.length > 0);
}

export const isTrouble = (kind: Kind) => kind !== "new" && kind !== "old" && kind !== "pending";

/** With no reports at all, a cell shows where its node should be. */
export function kindOf(condition: Condition | undefined, side: SideName): Kind {
  if (condition && condition.state !== "updated") return condition.state;
  return condition?.failure === undefined ? side : "reverted";
}

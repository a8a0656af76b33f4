// Unpacks the board's fleet. A node is its index among the members.
import type { NodeState, Pin, SideName, Status } from "../../../engine/index.js";
import type { Condition, Conditions, Members } from "../board.js";
import { groupByKind, kindOf, type Kind } from "./kinds.js";

export interface Row {
  readonly index: number;
  readonly name: string;
  readonly zone: string;
  readonly side: SideName;
  /** Undefined when no agent of the fleet has reported. */
  readonly state: NodeState | undefined;
  readonly kind: Kind;
  /** It has failed, now or before the candidate was taken from it. */
  readonly hasFailed: boolean;
  readonly message: string;
  readonly selectedAt: number;
  readonly pin: Pin | undefined;
}

function describe({ message, failure }: Condition): string {
  if (failure === undefined) return message;
  const now = message === "" || message === failure ? "" : `${message} · `;
  return `${now}Failed on the candidate: ${failure}`;
}

export function rowsOf(members: Members, conditions: Conditions | undefined, { nodes, pins }: Status): Row[] {
  const pinned = new Map<string, Pin>();
  for (const pin of ["first", "last"] as const) for (const name of pins?.[pin] ?? []) pinned.set(name, pin);
  return members.names.map((name, index) => {
    const condition = conditions?.distinct[conditions.of[index] ?? -1];
    const side = index < (nodes?.new ?? 0) ? "new" : "old";
    return {
      index,
      name,
      zone: members.zones[members.zoneOf[index] ?? -1] ?? "",
      side,
      state: condition?.state,
      kind: kindOf(condition, side),
      hasFailed: condition?.state === "failed" || condition?.failure !== undefined,
      message: condition ? describe(condition) : "",
      selectedAt: members.selectedAt[index] ?? 0,
      pin: pinned.get(name),
    };
  });
}

/** Nodes that failed and are not well again, and then the rest by their kind. */
export function worstFirst(rows: readonly Row[]): Row[] {
  const groups = groupByKind(rows.map(({ kind }) => kind)).reverse();
  const byKind = groups.flatMap(([, nodes]) => nodes.flatMap((node) => rows[node] ?? []));
  const isStillDown = ({ hasFailed, state }: Row) => hasFailed && state !== "updated";
  return [...byKind.filter(isStillDown), ...byKind.filter((row) => !isStillDown(row))];
}

/** An empty or missing field lets every node through. */
export interface Filter {
  readonly text?: string;
  readonly state?: string;
  readonly side?: string;
  readonly zone?: string;
}

export const zoneName = (zone: string) => zone || "no zone";

/** In the order given, but a node of just that name comes first. */
export function matching(rows: readonly Row[], { text = "", state, side, zone }: Filter): Row[] {
  const sought = text.trim().toLowerCase();
  const has = (words: string) => words.toLowerCase().includes(sought);
  const found = rows
    .filter((row) => !state || row.state === state || (state === "failed" && row.hasFailed))
    .filter((row) => !side || row.side === side)
    .filter((row) => !zone || zoneName(row.zone) === zone)
    .filter((row) => sought === "" || has(row.name) || has(row.message) || row.state === sought);
  const exact = found.find(({ name }) => name === sought);
  return exact ? [exact, ...found.filter((row) => row !== exact)] : found;
}

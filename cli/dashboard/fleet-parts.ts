// Packs a fleet for the page, so that 50,000 nodes are not sent again for each one that changes.
import type { Details, NodeFailure, PlacedNode } from "../../engine/index.js";
import { inert } from "../render/inert.js";
import type { Board, Condition, Conditions, Members } from "./board.js";

/** Bounds a message to the page when every node has a long error of its own. */
const MESSAGE_CHARACTERS = 1_000_000;
const LEFT_OUT = "Too many messages to show them all. For one node: rollout which NODE";

function membersOf(nodes: readonly PlacedNode[]): Members {
  const zones = [...new Set(nodes.map(({ zone }) => zone ?? ""))].sort();
  const indexes = new Map(zones.map((zone, index) => [zone, index]));
  return {
    names: nodes.map(({ node }) => node),
    zones: zones.map(inert),
    zoneOf: nodes.map(({ zone }) => indexes.get(zone ?? "") ?? 0),
    selectedAt: nodes.map(({ selectedAt }) => selectedAt),
  };
}

function conditionsOf(nodes: readonly PlacedNode[], failures: readonly NodeFailure[]): Conditions {
  const distinct: Condition[] = [];
  const indexes = new Map<string, number>();
  let characters = 0;
  const indexOf = (condition: Condition): number => {
    const { state, message, failure } = condition;
    const key = `${state} ${message}${failure === undefined ? "" : `\0${failure}`}`;
    const known = indexes.get(key);
    if (known !== undefined) return known;
    if (characters > MESSAGE_CHARACTERS && message !== LEFT_OUT)
      return indexOf({ state, message: LEFT_OUT, failure: failure === undefined ? undefined : "" });
    characters += key.length;
    indexes.set(key, distinct.length);
    return distinct.push(condition) - 1;
  };
  const errors = new Map(failures.map(({ node, message }) => [node, message]));
  const of = nodes.map(({ node, side, state, message }) =>
    indexOf({ state, message, failure: side === "old" ? errors.get(node) : undefined }),
  );
  return { distinct, of };
}

export function fleetParts(details: Details): Pick<Board, "members" | "conditions"> {
  const nodes = details.nodes();
  return { members: nodes && membersOf(nodes), conditions: nodes && conditionsOf(nodes, details.status.failures) };
}

import { ZONE_LABEL } from "../../engine/fleet/node.js";
import type { Watched } from "../../engine/operations/watch.js";
import type { FleetHealth } from "../../engine/health/fleet-health.js";
import { detailOf, type NodeHealth } from "../../engine/health/node-health.js";
import { inert } from "../render/inert.js";
import type { Board, Condition, Conditions, Members } from "./board.js";

/** Bounds a message to the page when every node has a long error of its own. */
const MESSAGE_CHARACTERS = 1_000_000;
const ZONES_SHOWN = 24;
const LEFT_OUT = "Too many messages to show them all: ask rollout which.";

function membersOf(nodes: readonly NodeHealth[]): Members {
  const zoneOf = ({ node }: NodeHealth) => node.labels[ZONE_LABEL] ?? "";
  const all = [...new Set(nodes.map(zoneOf))].sort();
  const zones = all.length > ZONES_SHOWN ? [...all.slice(0, ZONES_SHOWN), "other zones"] : all;
  const indexes = new Map(all.map((zone, index) => [zone, Math.min(index, ZONES_SHOWN)]));
  return {
    names: nodes.map(({ node }) => node.name),
    zones: zones.map(inert),
    zoneOf: nodes.map((health) => indexes.get(zoneOf(health)) ?? 0),
  };
}

/** Turns each look at one record's fleet into the map's parts of the board. */
export class FleetParts {
  private known: { placement: FleetHealth["placement"]; members: Members } | undefined;

  of({ health, failures, status }: Watched): Pick<Board, "members" | "conditions"> {
    if (!health) return { members: null, conditions: null };
    const { placement, nodes } = health;
    if (this.known?.placement !== placement) this.known = { placement, members: membersOf(nodes) };
    const errors = new Map(failures.map(({ node, message }) => [node, message]));
    const nowMs = Date.parse(status.at);
    const conditions = nodes.map((each): Condition => {
      const error = each.side === "old" && each.state === "updated" ? errors.get(each.node.name) : undefined;
      return error === undefined
        ? { state: each.state, message: detailOf(each, nowMs) }
        : { state: "reverted", message: error };
    });
    return { members: this.known.members, conditions: this.shared(conditions) };
  }

  private shared(conditions: readonly Condition[]): Conditions {
    const distinct: Condition[] = [];
    const indexes = new Map<string, number>();
    let characters = 0;
    const indexOf = ({ state, message }: Condition): number => {
      const key = state + message;
      const known = indexes.get(key);
      if (known !== undefined) return known;
      if (characters > MESSAGE_CHARACTERS && message !== LEFT_OUT) return indexOf({ state, message: LEFT_OUT });
      characters += key.length;
      indexes.set(key, distinct.length);
      return distinct.push({ state, message }) - 1;
    };
    return { distinct, of: conditions.map(indexOf) };
  }
}

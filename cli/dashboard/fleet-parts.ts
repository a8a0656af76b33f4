import { ZONE_LABEL } from "../../engine/fleet/node.js";
import { attemptId, type RolloutRecord } from "../../engine/record/record.js";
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
  private attempt: string | undefined;
  /** A rollback clears a node's failure within moments, just when someone comes to look for it. */
  private readonly failures = new Map<string, string>();

  of(record: RolloutRecord, fleet: FleetHealth | undefined, nowMs: number): Pick<Board, "members" | "conditions"> {
    if (!fleet) return { members: null, conditions: null };
    if (this.attempt !== attemptId(record)) this.failures.clear();
    this.attempt = attemptId(record);
    const { placement, nodes } = fleet;
    if (this.known?.placement !== placement) this.known = { placement, members: membersOf(nodes) };
    return { members: this.known.members, conditions: this.conditionsOf(nodes, nowMs) };
  }

  private conditionOf(health: NodeHealth, nowMs: number): Condition {
    const { node, side, state, report } = health;
    if (report?.state === "failed" && this.attempt !== undefined && report.attempt === this.attempt)
      this.failures.set(node.name, report.message ?? "");
    const failure = side === "old" && state === "updated" ? this.failures.get(node.name) : undefined;
    return failure === undefined
      ? { state, message: detailOf(health, nowMs) }
      : { state: "reverted", message: failure };
  }

  private conditionsOf(nodes: readonly NodeHealth[], nowMs: number): Conditions {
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
    return { distinct, of: nodes.map((health) => indexOf(this.conditionOf(health, nowMs))) };
  }
}

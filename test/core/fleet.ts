// A fleet as plain values, for tables and transcripts of the driver's pure core.
import { Placement } from "../../engine/fleet/placement.js";
import { fleetHealth } from "../../engine/health/fleet-health.js";
import { attemptId, handWritten } from "../../engine/record/record.js";
import { isMoving } from "../../engine/record/state.js";
import { beginAttempt } from "../../engine/record/transitions.js";

export const EPOCH_MS = Date.parse("2030-01-07T00:00:00Z");
export const stampAt = (seconds: number) => ({ by: "test", nowMs: EPOCH_MS + seconds * 1000 });
const side = (text: string) => new Map([["a", Buffer.from(text)]]);

/** A candidate at 0%, started at second 0. */
export function started(strategy = {}) {
  return beginAttempt(handWritten(0, { old: side("old"), new: side("new") }), { strategy }, stampAt(0));
}

/** The record's state, with "paused" for one that a hold stops. */
export const stateOf = (record) =>
  record.state.name === "progressing" && !isMoving(record) ? "paused" : record.state.name;

/** Nodes a, b, c… in that order, evenly spread: of four, a is selected at 25%, b at 50%, and so on. */
export function evenPlacement(size: number, traits = {}) {
  const names = [..."abcdefghij".slice(0, size)];
  const nodes = names.map((name) => ({ name, labels: {}, ready: true, ...traits[name] }));
  const buckets = Uint32Array.from(names, (_, index) => ((index + 1) * 1_000_000) / size - 1);
  return Object.assign(new Placement([], { salt: 0 }), { nodes, buckets });
}

/** What an agent sends at `seconds`, when it was told to take this side. */
export function reportOn(record, node: string, onSide: "old" | "new", seconds: number, more = {}) {
  const attempt = onSide === "new" ? attemptId(record) : undefined;
  const about = { side: onSide, attempt, state: "ready", revision: record.meta[onSide].revision };
  return { format: 1, node, version: "0", everyMs: 30_000, heardMs: stampAt(seconds).nowMs, ...about, ...more };
}

export function healthAt(seconds: number, record, placement, reports, more = {}) {
  const byNode = new Map(reports.map((report) => [report.node, report]));
  return fleetHealth(record, { nowMs: stampAt(seconds).nowMs, placement, reports: byNode, ...more });
}

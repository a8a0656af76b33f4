// How far each node is from leaving hashroll, once its record selects nobody.
import { scoped } from "../base/clock.js";
import { DEFAULT_RECORD, groupOf, sameRef } from "../fleet/group.js";
import type { FleetNode } from "../fleet/node.js";
import { FleetCache } from "../health/fleet-cache.js";
import type { Ref, RolloutRecord } from "../record/record.js";
import { isFresh, type HeardReport } from "../record/report.js";
import { keepLooking, patienceMsOf } from "../store/keep-looking.js";
import type { Target } from "../store/target.js";

/**
 * - `moving`: on its way to the old side.
 * - `settled`: there, with an agent that will clean its host when the record is retired.
 * - `agent-will-not-clean-up`: there, with an agent that will not, being stopped or of an earlier release.
 * - `stuck`: silent, or holding other files. Waiting would not help.
 * - `left`: its agent has cleaned its host, or follows another record.
 */
export type UninstallState = "moving" | "settled" | "agent-will-not-clean-up" | "stuck" | "left";
export type UninstallStates = ReadonlyMap<string, UninstallState>;

/** An agent says that it has stopped just before it cleans its host, and that it has left just after. */
const CLEANING_MS = 10_000;

export function uninstallStateOf({ meta }: RolloutRecord, report: HeardReport, nowMs: number): UninstallState {
  if (report.state === "left") return "left";
  if (!isFresh(report, nowMs)) return "stuck";
  // A node that is still joining has its own files, which hashroll has never changed.
  const hasOldFiles = report.revision === meta.old.revision || report.reason === "joining";
  if (hasOldFiles && report.state !== "applying") {
    const hasExited = report.stopped === true && nowMs - report.heardMs > CLEANING_MS;
    return hasExited || report.reason === "too-new" ? "agent-will-not-clean-up" : "settled";
  }
  const hasYetToHear = report.side === "new";
  const isWorking = hasYetToHear || report.state === "applying" || report.state === "ready";
  return isWorking && !report.stopped ? "moving" : "stuck";
}

export function nodesIn(states: UninstallStates, ...wanted: UninstallState[]): string[] {
  return [...states].flatMap(([node, state]) => (wanted.includes(state) ? node : [])).sort();
}

/** A record that Nodes point to is a group, even if it was written by hand and does not say so. */
function expectedNodes(ref: Ref, { meta }: RolloutRecord, fleet: FleetCache): readonly FleetNode[] {
  const members = fleet.members(meta) ?? [];
  const pointing = members.filter((node) => sameRef(groupOf(node) ?? DEFAULT_RECORD, ref));
  return pointing.length > 0 ? pointing : members;
}

function statesOf({ ref, store }: Target, record: RolloutRecord, fleet: FleetCache): UninstallStates {
  const nowMs = store.now();
  const states = new Map<string, UninstallState>();
  // A node that has never reported has no agent, or one that cannot report. That one may still run a candidate.
  if (record.meta.new) for (const { name } of expectedNodes(ref, record, fleet)) states.set(name, "stuck");
  for (const report of fleet.reports.items.values()) {
    const nodeIsGone = report.owned === true && !fleet.cluster.nodes.items.has(report.node);
    if (!nodeIsGone) states.set(report.node, uninstallStateOf(record, report, nowMs));
  }
  return states;
}

export interface Waiting {
  readonly awaited: readonly UninstallState[];
  readonly limitMs: number;
  readonly signal: AbortSignal | undefined;
  readonly onWait: (nodes: readonly string[]) => void;
}

/** Resolves when no node has an awaited state, or the time is up. Undefined if the signal aborted first. */
export function awaitNodes(
  target: Target,
  record: RolloutRecord,
  waiting: Waiting,
): Promise<UninstallStates | undefined> {
  const { clock } = target;
  const endMs = clock.elapsedMs() + waiting.limitMs;
  return scoped(waiting.signal, (signal) => {
    const fleet = new FleetCache(target);
    void fleet.watch(signal);
    return keepLooking({ clock, signal, patienceMs: () => patienceMsOf(record) }, async () => {
      if (fleet.behind) return fleet.waitForWatches(signal);
      const states = statesOf(target, record, fleet);
      const awaited = nodesIn(states, ...waiting.awaited);
      if (awaited.length === 0 || clock.elapsedMs() >= endMs) return states;
      waiting.onWait(awaited);
      await clock.sleep(250 + states.size / 5, signal);
      return undefined;
    });
  });
}

// For `plan`: the first canaries that are in no state to test anything.
import { HashrollError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { listSome } from "../base/text.js";
import type { FleetNode } from "../fleet/node.js";
import type { Placement } from "../fleet/placement.js";
import { nextStage } from "../fleet/stages.js";
import { pinOf } from "../record/pins.js";
import type { RolloutRecord } from "../record/record.js";
import { isFresh, type HeardReport } from "../record/report.js";
import { candidateSinceMs } from "../record/state.js";
import { strategyOf } from "../record/strategy.js";
import type { Target } from "../store/target.js";

/** How many nodes of a large first stage `plan` names and looks at. Each costs two reads. */
export const FIRST_CANARIES = 10;

/** The first nodes of the first stage and those pinned first, if the candidate has yet to reach them. */
function waitingCanaries(record: RolloutRecord, placement: Placement): FleetNode[] {
  const inFirstStage = placement.countAt(nextStage(strategyOf(record), -1, 0, placement).goal);
  return placement.nodes
    .slice(0, LIMITS.pins)
    .filter(
      ({ name }, index) => index < Math.min(inFirstStage, FIRST_CANARIES) || pinOf(name, record.meta.pins) === "first",
    )
    .slice(placement.countAt(record.cutoff));
}

/** One at a time: reads side by side would each open a connection, which costs several times as much as a read. */
async function notReadyAmong({ store }: Target, canaries: readonly FleetNode[]): Promise<string[]> {
  const notReady: string[] = [];
  for (const canary of canaries) {
    const { name, ready } = (await store.nodes?.get(canary.name)) ?? canary;
    if (ready === false) notReady.push(name);
  }
  return notReady;
}

async function silentAmong({ store, ref }: Target, record: RolloutRecord, canaries: readonly FleetNode[]) {
  if (canaries.length === 0 || strategyOf(record).evidence !== "reports") return [];
  const isLive = (report: HeardReport | undefined) =>
    report && report.state !== "left" && !report.stopped && isFresh(report, store.now(), candidateSinceMs(record));
  const silent: string[] = [];
  for (const { name } of canaries) if (!isLive(await store.report(ref, name))) silent.push(name);
  const hasAgents = silent.length < canaries.length || (await store.reports(ref)).length > 0;
  // Where no agent has ever reported, as with a fleet file alone, only a node that someone chose is worth a word.
  return hasAgents ? silent : silent.filter((name) => pinOf(name, record.meta.pins));
}

export async function canaryWarnings(target: Target, record: RolloutRecord, placement: Placement): Promise<string[]> {
  const canaries = waitingCanaries(record, placement);
  const warnings: string[] = [];
  try {
    const notReady = await notReadyAmong(target, canaries);
    if (notReady.length > 0)
      warnings.push(`A first canary that is NotReady already cannot test the candidate: ${listSome(notReady)}.`);
    const others = canaries.filter(({ name }) => !notReady.includes(name));
    const silent = await silentAmong(target, record, others);
    if (silent.length > 0)
      warnings.push(`A first canary that is silent already would hold up the rollout: ${listSome(silent)}.`);
  } catch (error) {
    if (!(error instanceof HashrollError)) throw error;
    warnings.push(`The first canaries could not be checked: ${error.message}`);
  }
  return warnings;
}

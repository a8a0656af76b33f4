// For `plan`: the first canaries that are in no state to test anything.
import { HashrollError } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { listSome } from "../base/text.js";
import { nextStage } from "../fleet/stages.js";
import type { Look } from "../gates/look.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { namesOf } from "../health/node-health.js";
import { pinOf } from "../record/pins.js";

/** How many nodes of a large first stage `plan` names and looks at. Each costs a read. */
export const FIRST_CANARIES = 10;

export async function canaryWarnings({ record, strategy, health }: Look, fleet: FleetCache): Promise<string[]> {
  const { nodes, placement } = health;
  const inFirstStage = Math.min(placement.countAt(nextStage(strategy, -1, 0, placement).goal), FIRST_CANARIES);
  const pinOn = (name: string) => pinOf(name, record.meta.pins);
  const canaries = nodes
    .slice(0, LIMITS.pins)
    .filter(({ node }, index) => index < inFirstStage || pinOn(node.name) === "first")
    .slice(placement.countAt(record.cutoff));

  let notReady: string[];
  try {
    const whole = await fleet.wholeNodes(namesOf(canaries));
    notReady = namesOf(canaries.filter(({ node }) => (whole.get(node.name) ?? node).ready === false));
  } catch (error) {
    if (!(error instanceof HashrollError)) throw error;
    return [`The first canaries could not be checked: ${error.message}`];
  }
  const unheard = namesOf(canaries.filter(({ state, report }) => state === "silent" || report?.stopped));
  // Where no agent has ever reported, as with a fleet file alone, only a node that someone chose is worth a word.
  const silent = unheard.filter((name) => !notReady.includes(name) && (fleet.reports.items.size > 0 || pinOn(name)));

  const warnings: string[] = [];
  if (notReady.length > 0)
    warnings.push(`A first canary that is NotReady already cannot test the candidate: ${listSome(notReady)}.`);
  if (silent.length > 0 && strategy.evidence === "reports")
    warnings.push(`A first canary that is silent already would hold up the rollout: ${listSome(silent)}.`);
  return warnings;
}

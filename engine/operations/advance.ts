import { refused } from "../base/errors.js";
import { plural } from "../base/text.js";
import { reconcile, type DriveOptions } from "../driver/reconcile.js";
import type { Placement } from "../fleet/placement.js";
import { cutoffOf, nextStage, progressOf, stageAt } from "../fleet/stages.js";
import { lookAt } from "../gates/look.js";
import { emptyFleet } from "../health/fleet-health.js";
import { usesDrain } from "../record/disruption.js";
import { attemptId, type RolloutRecord } from "../record/record.js";
import { formatPercent, FULL, parseShare } from "../record/share.js";
import { isMoving, storedProgress } from "../record/state.js";
import { strategyOf } from "../record/strategy.js";
import { enterStage, requireCandidate, requireMovable } from "../record/transitions.js";
import type { Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { admitOnce, fleetWarnings, requireAdmitted, withStepDetails } from "./by-hand.js";
import { change, written, type WriteOptions, type Written } from "./change.js";
import { requireArrived } from "./endings.js";
import { observe } from "./observe.js";

export interface AdvanceOptions
  extends WriteOptions, Pick<DriveOptions, "metrics" | "testImage" | "signal" | "onStatus" | "onTrouble"> {
  /** A percentage (25, "25%") or a count ("3nodes"). By default, the next stage. */
  readonly to?: string | number | undefined;
  /** Go on whatever the gates say, and through a pause. The history names the gates that it overrode. */
  readonly force?: boolean | undefined;
  /** Return only when the stage has settled. */
  readonly wait?: boolean | undefined;
  /** One write, although the strategy sets `maxInFlight`. */
  readonly now?: boolean | undefined;
}

/** Where `advance` and `plan` would go. */
export function destination(
  record: RolloutRecord,
  to: string | number | undefined,
  placement: Placement | undefined,
  nowMs: number,
): { stage: number; goal: number } {
  const strategy = strategyOf(record);
  const progress = progressOf(record, strategy, placement, nowMs);
  if (to === undefined) {
    return record.cutoff < progress.goal || record.cutoff === FULL
      ? progress
      : nextStage(strategy, progress.stage, record.cutoff, placement);
  }
  const share = parseShare(String(to));
  const wanted = cutoffOf(share, placement);
  const sameNodes = "nodes" in share && placement?.between(wanted, record.cutoff).length === 0;
  const goal = sameNodes && wanted < record.cutoff ? record.cutoff : wanted;
  return { goal, stage: stageAt(strategy, goal, placement) };
}

/** Says so when a percentage selects nobody. */
export function remarksOn(goal: number, placement: Placement | undefined): string[] {
  if (!placement || goal === 0 || placement.countAt(goal) > 0) return [];
  const first = placement.nextCutoff(0);
  const way = first === undefined ? "" : ` The first percentage that selects one is ${formatPercent(first)}.`;
  return [`${formatPercent(goal)} selects 0 of ${plural(placement.nodes.length, "node")}, so it proves nothing.${way}`];
}

/** How a step is taken: whether a driver takes it in slices, and whether that then waits for the nodes. */
function paceOf({ store }: Target, record: RolloutRecord, { now, wait }: AdvanceOptions) {
  // Nodes wait for their drains, and only a driver makes those.
  const drains = usesDrain(record.meta.new) && store.drains !== undefined && !now;
  const inSlices = drains || (strategyOf(record).maxInFlight !== undefined && !now);
  return { drains, inSlices, waits: drains || wait === true };
}

/** Raises the percentage: in one write, or in slices where the strategy sets `maxInFlight`. */
export async function advance(target: Target, options: AdvanceOptions = {}): Promise<Written> {
  if (options.to !== undefined) parseShare(String(options.to));
  const writer = writerFor(target, options);
  const { force, metrics, testImage, signal, onStatus, onTrouble } = options;
  let seen: Awaited<ReturnType<typeof observe>> | undefined;
  let [warnings, notes]: [string[], string[]] = [[], []];

  const outcome = await change(writer, options.expect, async (record, stamp) => {
    requireCandidate(record);
    const { drains, inSlices, waits } = paceOf(writer, record, options);
    const use = (inSlices || waits) && !writer.dryRun && !force ? "step" : "glance";
    // The record comes first, so that a rollback or a new candidate that lands while the fleet is read is noticed.
    const need = use === "step" ? "kubelets" : "reports";
    const { fleet, ledger } = (seen ??= await observe(writer, record, { need, tolerant: force }));
    const health = fleet.health(record, { down: ledger?.down });
    const { stage, goal } = destination(record, options.to, health?.placement, stamp.nowMs);
    [warnings, notes] = [[], remarksOn(goal, health?.placement)];
    if (goal === record.cutoff) return record;
    if (goal < record.cutoff) {
      const lower = formatPercent(goal);
      const why = `The candidate is at ${formatPercent(record.cutoff)}, and advance never lowers it to ${lower}.`;
      throw refused("lower", why, { next: `rollout rollback --to ${lower}` });
    }
    requireMovable(record, force);

    const look = lookAt(record, health ?? emptyFleet(record), stamp.nowMs, ledger);
    const entering = look.health.placement.between(record.cutoff, goal);
    const rulings = await admitOnce({ target: writer, fleet, use, testImage, onTrouble }, look, entering, signal);
    warnings = [...requireAdmitted(rulings, "rollout advance --force", force), ...fleetWarnings(look)];
    if (inSlices && look.strategy.evidence === "reports" && !look.health.nodes.some(({ report }) => report)) {
      const why = `${drains ? "The change needs drains" : "The strategy sets maxInFlight"}, but no agent has reported, so there is nothing to pace by.`;
      throw refused("no-evidence", why, { next: "Start the agents, or move in one write: rollout advance --now" });
    }
    if (!record.sealed && !waits) return { ...record, cutoff: goal };
    // A test pod runs on a node before its slice, so a step that waits leaves its slices to the driver.
    const isTested = waits && !options.now && rulings.some(({ gate }) => gate === "test-pod");
    const isPaced = (inSlices || isTested) && !writer.dryRun;
    if (isPaced && storedProgress(record)?.goal === goal && isMoving(record)) return record;
    const entered = enterStage(record, { stage, goal }, isPaced ? record.cutoff : goal, stamp);
    return withStepDetails(entered, look, { goal, rulings, force });
  });

  let { after } = outcome;
  const { inSlices, waits } = paceOf(writer, after, options);
  if (!writer.dryRun && (waits || (inSlices && after.cutoff < (storedProgress(after)?.goal ?? 0)))) {
    const driving = { attempt: attemptId(after), force, metrics, testImage, signal, onStatus, onTrouble };
    const { driven, record } = await reconcile(writer, { ...driving, until: waits ? "settled" : "reached" });
    requireArrived(driven);
    after = record;
    if (waits) notes.push("The stage has settled.");
  }
  return written(writer, "advance", { ...outcome, after, warnings }, seen?.fleet, notes);
}

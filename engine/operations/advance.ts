import { plural } from "../base/text.js";
import { drive, type DriveOptions } from "../driver/drive.js";
import { refused } from "../base/errors.js";
import { attemptId, phaseOf, type RolloutRecord } from "../record/record.js";
import { formatPercent, FULL, parseShare } from "../record/share.js";
import { countBelow, cutoffOf, nextCutoff, nextStage, progressOf, stageAt, type Ladder } from "../fleet/stages.js";
import { strategyOf } from "../record/strategy.js";
import { enterStage, requireCandidate, requireMovable } from "../record/transitions.js";
import { withinWindows } from "../record/window.js";
import { surveyFrom, takeHeadcount } from "../health/census.js";
import { load, type Target } from "../store/target.js";
import { change, written, type WriteOptions, type Written } from "./change.js";
import { requireArrived } from "./endings.js";
import { guardFleet } from "./guard.js";

export interface AdvanceOptions
  extends WriteOptions, Pick<DriveOptions, "metrics" | "signal" | "onStatus" | "onTrouble"> {
  /** A percentage (25, "25%") or a count ("3nodes"). By default, the next stage. */
  readonly to?: string | number | undefined;
  /** Go on over failed nodes, outside agents, a pause or a closed time window. */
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
  ladder: Ladder,
  nowMs: number,
): { stage: number; goal: number } {
  const strategy = strategyOf(record);
  const progress = progressOf(record, strategy, ladder, nowMs);
  if (to === undefined) {
    return record.cutoff < progress.goal || record.cutoff === FULL
      ? progress
      : nextStage(strategy, progress.stage, record.cutoff, ladder);
  }
  const share = parseShare(String(to));
  const wanted = cutoffOf(share, ladder);
  const sameNodes = "nodes" in share && ladder && countBelow(ladder, wanted) === countBelow(ladder, record.cutoff);
  const goal = sameNodes && wanted < record.cutoff ? record.cutoff : wanted;
  return { goal, stage: stageAt(strategy, goal, ladder) };
}

/** Says so when a percentage selects nobody. */
export function remarksOn(goal: number, ladder: Ladder): string[] {
  if (!ladder || goal === 0 || countBelow(ladder, goal) > 0) return [];
  const first = nextCutoff(ladder, 0);
  const way = first === undefined ? "" : ` The first percentage that selects one is ${formatPercent(first)}.`;
  return [`${formatPercent(goal)} selects 0 of ${plural(ladder.length, "node")}, so it proves nothing.${way}`];
}

/** Raises the percentage: in one write, or in slices where the strategy sets `maxInFlight`. */
export async function advance(target: Target, options: AdvanceOptions = {}): Promise<Written> {
  if (options.to !== undefined) parseShare(String(options.to));
  const unread: string[] = [];
  // The record comes first, so that a rollback or a new candidate that lands while the fleet is read is noticed.
  let counting: ReturnType<typeof takeHeadcount> | undefined;
  const headcount = () =>
    (counting ??= takeHeadcount(target, { reports: true, warnings: options.force ? unread : undefined }));
  let plan = { paced: false, goal: 0, warnings: [] as string[], notes: [] as string[] };

  const outcome = await change(target, options, async (record, stamp) => {
    requireCandidate(record);
    const survey = surveyFrom(target, record, await headcount());
    const strategy = strategyOf(record);
    const { stage, goal } = destination(record, options.to, survey?.buckets, stamp.nowMs);
    plan = { paced: false, goal, warnings: [], notes: remarksOn(goal, survey?.buckets) };
    if (goal === record.cutoff) return record;
    if (goal < record.cutoff) {
      const lower = formatPercent(goal);
      throw refused(
        "lower",
        `The candidate is at ${formatPercent(record.cutoff)}, and advance never lowers it to ${lower}.`,
        { next: `rollout rollback --to ${lower}` },
      );
    }
    requireMovable(record, options.force);
    plan.warnings = guardFleet(survey, strategy, "advance", options.force);
    if (!options.force && !withinWindows(strategy.windows, strategy.timeZone, stamp.nowMs)) {
      const windows = `${strategy.spec.windows?.join(", ") ?? ""} (${strategy.timeZone})`;
      throw refused("window", `It is outside the strategy's time windows: ${windows}.`, {
        next: "Wait, or: rollout advance --force",
      });
    }
    plan.paced = strategy.maxInFlight !== undefined && !options.now && !options.dryRun;
    if (plan.paced && strategy.evidence === "reports" && !survey?.standings.some(({ report }) => report)) {
      throw refused(
        "no-evidence",
        "The strategy sets maxInFlight, but no agent has reported, so there is nothing to pace by.",
        {
          next: "Start the agents, or move in one write: rollout advance --now",
        },
      );
    }
    if (!record.sealed && !options.wait) return { ...record, cutoff: goal };
    const underWay = plan.paced && record.meta.progress?.goal === goal && phaseOf(record) === "progressing";
    return underWay ? record : enterStage(record, { stage, goal }, plan.paced ? record.cutoff : goal, stamp);
  });

  let { after } = outcome;
  if (!options.dryRun && (plan.paced || options.wait)) {
    const driven = await drive(target, {
      ...options,
      until: options.wait ? "settled" : "reached",
      attempt: attemptId(after) ?? "",
    });
    requireArrived(driven);
    if (plan.paced) after = (await load(target)).record;
    if (options.wait) plan.notes.push("The stage has settled.");
  }
  const remarks = { notes: plan.notes, warnings: [...unread, ...plan.warnings] };
  return written(target, "advance", options, { ...outcome, after }, await headcount(), remarks);
}

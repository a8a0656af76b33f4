import { plural } from "../base/text.js";
import { assessBalance } from "../fleet/balance.js";
import { lineupOf, type Lineup } from "../fleet/placement.js";
import { isControlPlane, ZONE_LABEL } from "../fleet/node.js";
import { refused } from "../base/errors.js";
import type { RolloutRecord } from "../record/record.js";
import { FULL, parseShare, percentOf } from "../record/share.js";
import { countBelow } from "../fleet/stages.js";
import { allowed, DEFAULT_IN_FLIGHT, mergeStrategy, strategyOf } from "../record/strategy.js";
import { requireCandidate } from "../record/transitions.js";
import type { FileDiff } from "../status/diff.js";
import { stageViews, type StageView } from "../status/stages.js";
import { fleetOf, takeHeadcount } from "../health/census.js";
import { load, type Target } from "../store/target.js";
import { destination, remarksOn } from "./advance.js";
import { requireExpected } from "./change.js";
import { diffSides } from "./inspect.js";
import type { RunOptions } from "./run.js";

/** Who would change side between two percentages. */
export interface Plan {
  readonly from: number;
  readonly to: number;
  /** In the order that they would move. */
  readonly changing: readonly string[];
  readonly total: number;
  readonly warnings: readonly string[];
}

export interface PlannedStage extends StageView {
  /** The nodes that this stage adds: in all, in each zone, and of the control plane. */
  readonly adds: number;
  readonly zones: Readonly<Record<string, number>>;
  readonly controlPlane: number;
  /** How many slices pacing needs for them. */
  readonly slices: number;
}

/** The whole rollout from here. `changing` lists every node still to move. */
export interface FullPlan extends Plan {
  readonly stages: readonly PlannedStage[];
  readonly canaries: readonly string[];
  readonly diff: readonly FileDiff[];
  /** The bakes still to come, and SLICE_MS for each slice. Approvals and time windows come on top. */
  readonly expectedMs: number;
}

/** A guess at how long a slice takes to apply and report. */
const SLICE_MS = 15_000;
const CANARIES_SHOWN = 10;

async function lineUp(target: Target): Promise<{ record: RolloutRecord; lineup: Lineup }> {
  const [{ record }, count] = await Promise.all([load(target), takeHeadcount(target, { reports: false })]);
  requireCandidate(record);
  const fleet = fleetOf(target, record.meta, count);
  if (fleet) return { record, lineup: lineupOf(fleet, record.meta.salt) };
  throw refused("no-fleet", `No agent has reported to ${target.store.location}, so the fleet is not known.`, {
    next: "rollout plan --fleet FILE",
  });
}

function between({ nodes, buckets }: Lineup, from: number, to: number) {
  const [low, high] = [countBelow(buckets, Math.min(from, to)), countBelow(buckets, Math.max(from, to))];
  return to < from ? nodes.slice(low, high).reverse() : nodes.slice(low, high);
}

function planOf(record: RolloutRecord, lineup: Lineup, goal: number, warnings: string[]): Plan {
  const changing = between(lineup, record.cutoff, goal).map(({ name }) => name);
  return { from: percentOf(record.cutoff), to: percentOf(goal), changing, total: lineup.nodes.length, warnings };
}

export async function plan(target: Target, to: string | number): Promise<Plan> {
  parseShare(String(to));
  const { record, lineup } = await lineUp(target);
  const { goal } = destination(record, to, lineup.buckets, target.store.now());
  return planOf(record, lineup, goal, remarksOn(goal, lineup.buckets));
}

/** With `strategy`, the plan as it would be if `run` were given that. */
export async function planAll(
  target: Target,
  options: Pick<RunOptions, "strategy" | "expect"> = {},
): Promise<FullPlan> {
  const { record: stored, lineup } = await lineUp(target);
  requireExpected(stored, options.expect);
  const record = {
    ...stored,
    meta: { ...stored.meta, strategy: mergeStrategy(strategyOf(stored).spec, options.strategy) },
  };
  const strategy = strategyOf(record);
  const inFlight = Math.max(1, allowed(strategy.maxInFlight ?? DEFAULT_IN_FLIGHT, lineup.nodes.length));
  const cutoffOf = (view: StageView | undefined) => Math.round((view?.percent ?? 0) * 10_000);
  const stages = stageViews(record, lineup.buckets, target.store.now()).map((view, index, views): PlannedStage => {
    const added = between(lineup, cutoffOf(views[index - 1]), cutoffOf(view));
    const zones = new Map<string, number>();
    for (const zone of added.flatMap(({ labels }) => labels[ZONE_LABEL] ?? []).sort())
      zones.set(zone, (zones.get(zone) ?? 0) + 1);
    const controlPlane = added.filter(isControlPlane).length;
    const slices = Math.max(Math.ceil(added.length / inFlight), controlPlane);
    return { ...view, adds: added.length, zones: Object.fromEntries(zones), controlPlane, slices };
  });
  const timeOf = ({ state, bakeMs, bakeLeftMs, slices }: PlannedStage) =>
    state === "done" ? 0 : (bakeLeftMs ?? bakeMs + slices * SLICE_MS);

  const { unmet } = assessBalance(
    lineup.nodes,
    record.meta.salt,
    strategy.stages.map(({ share }) => share),
    strategy.spread,
  );
  const warnings = unmet.map(({ message }) => message);
  if (unmet.some(({ wish }) => wish === "spread")) {
    const way = record.cutoff === 0 ? " Starting the candidate again chooses a salt for the fleet as it is now." : "";
    warnings.push(
      `The salt does not balance today's ${plural(lineup.nodes.length, "node")}: the fleet may have drifted since start.${way}`,
    );
  }
  return {
    ...planOf(record, lineup, FULL, warnings),
    stages,
    canaries: lineup.nodes.slice(0, Math.min(stages[0]?.adds ?? 0, CANARIES_SHOWN)).map(({ name }) => name),
    diff: await diffSides(target, record),
    expectedMs: stages.reduce((sum, stage) => sum + timeOf(stage), 0),
  };
}

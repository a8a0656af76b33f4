import { plural } from "../base/text.js";
import { verdictsOf } from "../driver/admit.js";
import { resizingBy } from "../driver/fit/check-fit.js";
import { assessBalance } from "../fleet/balance.js";
import { Placement } from "../fleet/placement.js";
import { isControlPlane, ZONE_LABEL } from "../fleet/node.js";
import { refused } from "../base/errors.js";
import { liveCutoff, type RolloutRecord } from "../record/record.js";
import { cutoffAt, formatPercent, FULL, parseShare, percentOf } from "../record/share.js";
import { inFlightLimit, mergeStrategy, strategyOf } from "../record/strategy.js";
import { requireCandidate } from "../record/transitions.js";
import { sameOnEveryNode } from "../layout/kinds.js";
import { changesOnNode } from "../presets/changes.js";
import type { Files } from "../record/files.js";
import { nodesByDisruption } from "../presets/disruption.js";
import type { Disruption } from "../record/disruption.js";
import type { FieldChange } from "../presets/preset.js";
import { filesOf, knownFiles } from "../store/archive.js";
import { diffFiles, type FileDiff } from "../status/diff.js";
import { stageViews, type StageView } from "../status/stages.js";
import { describeEffect, doubtsOf, type Fit } from "../gates/fit.js";
import { lookAt, type Finding } from "../gates/look.js";
import type { Verdict } from "../gates/verdict.js";
import { readFleet, type FleetCache } from "../health/fleet-cache.js";
import { emptyFleet } from "../health/fleet-health.js";
import { load, type Target } from "../store/target.js";
import { destination, remarksOn } from "./advance.js";
import { admitOnce, stopsPerson } from "./by-hand.js";
import { blockedDrainWarnings } from "./blocked-drains.js";
import { canaryWarnings, FIRST_CANARIES } from "./canaries.js";
import { requireExpected } from "./change.js";
import { idleStageWarnings } from "./idle-stages.js";
import { rootsOfNodes } from "./inventory.js";
import { withPresentValues } from "./present-values.js";
import { fleetKinds, hasLayout, kindWarnings, planKinds, type PlannedKind } from "./kinds.js";
import { observe } from "./observe.js";
import { requireSamePins } from "./pinning.js";
import type { RunOptions } from "./run.js";

/** Who would change side between two percentages. */
export interface Plan {
  readonly from: number;
  readonly to: number;
  /** In the order that they would move. */
  readonly changing: readonly string[];
  readonly total: number;
  /** Whether the pods of those nodes would still fit. Null if no node that takes the candidate changes its size. */
  readonly fit: Fit | null;
  /** What the gates say now. */
  readonly gates: readonly Verdict[];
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
  /** As `diff` gives them, but a field that leaves some nodes too small says how many. */
  readonly fields: readonly FieldChange[];
  /** The kinds of node that a layout makes, the largest first. Empty if neither side has one. */
  readonly kinds: readonly PlannedKind[];
  /** The bakes still to come, and SLICE_MS for each slice. Approvals and time windows come on top. */
  readonly expectedMs: number;
  /** How many of the nodes still to move need each of these, as far as the two sides tell. */
  readonly disruptions: Readonly<Record<Disruption, number>>;
}

/** Why `start` or a driver would not go on. */
export interface Refusal {
  readonly code: string;
  readonly message: string;
  readonly next?: string | undefined;
}

/** A guess at how long a slice takes to apply and report. */
const SLICE_MS = 15_000;

interface Placed {
  readonly record: RolloutRecord;
  readonly fleet: FleetCache;
  readonly placement: Placement;
}

async function loadPlaced(target: Target): Promise<Placed> {
  const [{ record }, fleet] = await Promise.all([load(target), readFleet(target, { need: "members" })]);
  requireCandidate(record);
  const placement = fleet.placement(record);
  if (placement) return { record, fleet, placement };
  throw refused("no-fleet", `No agent has reported to ${target.store.location}, so the fleet is not known.`, {
    next: "rollout plan --fleet FILE",
  });
}

/** The part of a plan that comes from the gates. It reads more of the fleet only if they have something to judge. */
async function planOf(target: Target, { record, placement, ...placed }: Placed, goal: number, warnings: string[]) {
  const changing = placement.between(record.cutoff, goal);
  const isJudged = liveCutoff(record) > 0 || (await resizingBy(target, record)) !== undefined;
  const seen = isJudged ? await observe(target, record, { need: "kubelets", tolerant: true }) : undefined;
  const look = lookAt(record, seen?.health ?? emptyFleet(record), target.store.now(), seen?.ledger);
  const context = { target, fleet: seen?.fleet ?? placed.fleet, use: "glance" } as const;
  const rulings = await admitOnce(context, look, goal > record.cutoff ? changing : []);
  const checked = rulings.find(({ fit }) => fit)?.fit;
  const stops = rulings.filter(stopsPerson);
  const remarks = stops.filter(({ fit }) => !fit).map(({ message }) => message);
  const plan: Plan = {
    from: percentOf(record.cutoff),
    to: percentOf(goal),
    changing: changing.map(({ name }) => name),
    total: placement.nodes.length,
    fit: checked ? { misfits: checked.misfits, unknown: checked.unknown, unchecked: checked.unchecked } : null,
    gates: verdictsOf(look, rulings),
    warnings: [...warnings, ...remarks, ...(checked ? doubtsOf(checked) : [])],
  };
  return { plan, checked, seen, stops };
}

function withEffectOnFleet(change: FieldChange, checked: Finding["fit"]): FieldChange {
  const resource = checked?.fields.get(change.field);
  const effect = checked && resource !== undefined ? describeEffect(resource, checked) : undefined;
  return effect === undefined ? change : { ...change, effect };
}

/** The fields that change on every node, with what these nodes have now. It reads the reports, unless `fleet` has them. */
async function fieldsOnNodes(
  target: Target,
  sides: readonly [Files, Files],
  nodes: readonly string[],
  fleet?: FleetCache,
) {
  const shared = sameOnEveryNode(...sides);
  const changes = changesOnNode(...shared);
  if (changes.length === 0) return changes;
  const heard = fleet ?? (await readFleet({ ...target, fleet: [] }, { need: "reports", tolerant: true }));
  return withPresentValues(changes, shared, rootsOfNodes(heard, nodes, target.store.now()).roots);
}

/** Reads nothing unless a side has a layout. */
async function readKinds(target: Target, record: RolloutRecord) {
  const [old, candidate] = [await knownFiles(target, record, "old"), await knownFiles(target, record, "new")];
  if (!hasLayout(old, candidate)) return { found: undefined, kinds: [], warnings: [] };
  const fleet = await readFleet(target, { need: "reports", tolerant: true });
  const found = fleetKinds(fleet, record.meta, old, candidate);
  return {
    found,
    kinds: found ? planKinds(record, fleet, found, candidate, target.store.now()) : [],
    warnings: kindWarnings(record, fleet, found, candidate),
  };
}

export async function plan(target: Target, to: string | number): Promise<Plan> {
  parseShare(String(to));
  const placed = await loadPlaced(target);
  const { record, placement } = placed;
  const { goal } = destination(record, to, placement, target.store.now());
  const nodes = goal > record.cutoff ? placement.between(record.cutoff, goal) : [];
  const canaries = nodes.length > 0 ? await canaryWarnings(target, record, placement) : [];
  const idle = await idleStageWarnings(target, record, [{ stage: formatPercent(goal), nodes }]);
  const { warnings } = await readKinds(target, record);
  return (await planOf(target, placed, goal, [...remarksOn(goal, placement), ...canaries, ...idle, ...warnings])).plan;
}

/** With `strategy`, the plan as it would be if `run` were given that. */
export async function planAll(
  target: Target,
  options: Pick<RunOptions, "strategy" | "expect"> = {},
): Promise<FullPlan> {
  const { record: stored, fleet } = await loadPlaced(target);
  requireExpected(stored, options.expect);
  const spec = mergeStrategy(strategyOf(stored).spec, options.strategy);
  requireSamePins(strategyOf(stored).spec, spec);
  return (await planRecord(target, { ...stored, meta: { ...stored.meta, strategy: spec } }, fleet)).plan;
}

/** Lays out a record that need not be stored. `stops` are the gates that would not let its driver through now. */
export async function planRecord(target: Target, record: RolloutRecord, fleet: FleetCache) {
  const placement = fleet.placement(record) ?? new Placement([], record.meta);
  const strategy = strategyOf(record);
  const inFlight = inFlightLimit(strategy, placement.nodes.length);
  const stages = stageViews(record, placement, target.store.now()).map((view, index, views): PlannedStage => {
    const added = placement.between(cutoffAt(views[index - 1]?.percent ?? 0), cutoffAt(view.percent));
    const zones = new Map<string, number>();
    for (const zone of added.flatMap(({ labels }) => labels[ZONE_LABEL] ?? []).sort())
      zones.set(zone, (zones.get(zone) ?? 0) + 1);
    const controlPlane = added.filter(isControlPlane).length;
    const slices = Math.max(Math.ceil(added.length / inFlight), controlPlane);
    return { ...view, adds: added.length, zones: Object.fromEntries(zones), controlPlane, slices };
  });
  const timeOf = ({ state, bakeMs, bakeLeftMs, slices }: PlannedStage) =>
    state === "done" ? 0 : (bakeLeftMs ?? bakeMs + slices * SLICE_MS);

  const shares = strategy.stages.map(({ share }) => share);
  const { unmet } = assessBalance(placement.nodes, record.meta.salt, shares, strategy.spread, record.meta.pins);
  const warnings = unmet.map(({ message }) => message);
  if (placement.nodes.length === 0) warnings.push("No node is known to follow this record, so no stage could pass.");
  if (unmet.some(({ wish }) => wish === "spread")) {
    const way = record.cutoff === 0 ? " Starting the candidate again chooses a salt for the fleet as it is now." : "";
    warnings.push(
      `The salt does not balance today's ${plural(placement.nodes.length, "node")}: the fleet may have drifted since start.${way}`,
    );
  }
  const ahead = stages.flatMap(({ stage, state, percent }, index) => {
    const nodes = placement.between(cutoffAt(stages[index - 1]?.percent ?? 0), cutoffAt(percent));
    return state === "done" ? [] : { stage, nodes };
  });
  const aboutNodes = [canaryWarnings(target, record, placement), idleStageWarnings(target, record, ahead)];
  warnings.push(...(await Promise.all(aboutNodes)).flat());
  const { found, kinds, warnings: kindRemarks } = await readKinds(target, record);
  warnings.push(...kindRemarks);
  const { plan: rest, checked, seen, stops } = await planOf(target, { record, fleet, placement }, FULL, warnings);
  const sides = [await filesOf(target, record, "old"), await filesOf(target, record, "new")] as const;
  const fields = await fieldsOnNodes(target, sides, rest.changing, seen?.fleet);
  const { restart, drain, reboot } = nodesByDisruption(...sides, found?.kinds, rest.changing);
  const blocked = await blockedDrainWarnings(target, [...drain, ...reboot], strategy.spec);
  const plan: FullPlan = {
    ...rest,
    stages,
    canaries: placement.nodes.slice(0, Math.min(stages[0]?.adds ?? 0, FIRST_CANARIES)).map(({ name }) => name),
    diff: diffFiles(...sides),
    fields: fields.map((change) => withEffectOnFleet(change, checked)),
    kinds,
    expectedMs: stages.reduce((sum, stage) => sum + timeOf(stage), 0),
    disruptions: { restart: restart.length, drain: drain.length, reboot: reboot.length },
    warnings: [...rest.warnings, ...blocked],
  };
  // A driver waits for a window to open.
  const lasting = stops.filter(({ holds }) => holds !== "schedule");
  return { plan, stops: lasting.map(({ refusal: [code], message }): Refusal => ({ code, message })) };
}

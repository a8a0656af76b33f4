import { plural } from "../base/text.js";
import { verdictsOf } from "../driver/admit.js";
import { assessBalance } from "../fleet/balance.js";
import { isControlPlane, ZONE_LABEL } from "../fleet/node.js";
import { refused } from "../base/errors.js";
import { liveCutoff, type RolloutRecord } from "../record/record.js";
import { cutoffAt, formatPercent, FULL, parseShare, percentOf } from "../record/share.js";
import { inFlightLimit, mergeStrategy, strategyOf } from "../record/strategy.js";
import { requireCandidate } from "../record/transitions.js";
import { sameOnEveryNode } from "../layout/kinds.js";
import { changesOnNode } from "../presets/changes.js";
import { nodesByDisruption } from "../presets/disruption.js";
import type { Disruption } from "../record/disruption.js";
import type { FieldChange } from "../presets/preset.js";
import { filesOf, knownFiles } from "../store/archive.js";
import { diffFiles, type FileDiff } from "../status/diff.js";
import { stageViews, type StageView } from "../status/stages.js";
import { describeEffect, doubtsOf, type Fit } from "../gates/fit.js";
import { lookAt, type Finding, type Look } from "../gates/look.js";
import type { Verdict } from "../gates/verdict.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { emptyFleet } from "../health/fleet-health.js";
import { load, type Target } from "../store/target.js";
import { destination, remarksOn } from "./advance.js";
import { admitOnce, stopsPerson } from "./by-hand.js";
import { blockedDrainWarnings } from "./blocked-drains.js";
import { canaryWarnings, FIRST_CANARIES } from "./canaries.js";
import { requireExpected } from "./change.js";
import { idleStageWarnings, type StageNodes } from "./idle-stages.js";
import { rootsOfNodes } from "./inventory.js";
import { replacementWarnings, withPresentValues } from "./present-values.js";
import { fleetKinds, kindWarnings, planKinds, type PlannedKind } from "./kinds.js";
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

/** The fleet is read once, and everything below works from that. */
export interface Sighting {
  readonly fleet: FleetCache;
  readonly look: Look;
}

/** `known` is a fleet that was read with its reports. */
export async function sightingOf(target: Target, record: RolloutRecord, known?: FleetCache): Promise<Sighting> {
  const { fleet, ledger, health } =
    known && liveCutoff(record) === 0
      ? { fleet: known, ledger: undefined, health: known.health(record) }
      : await observe(target, record, { tolerant: "except-members" });
  return { fleet, look: lookAt(record, health ?? emptyFleet(record), target.store.now(), ledger) };
}

async function sightStored(target: Target, record: RolloutRecord): Promise<Sighting> {
  requireCandidate(record);
  const sighting = await sightingOf(target, record);
  if (sighting.fleet.placement(record)) return sighting;
  throw refused("no-fleet", `No agent has reported to ${target.store.location}, so the fleet is not known.`, {
    next: "rollout plan --fleet FILE",
  });
}

/** What every plan has: who would move on the way to `goal`, what the gates say of it, and warnings about them. */
async function planOf(target: Target, { fleet, look }: Sighting, goal: number, stages: readonly StageNodes[]) {
  const { record, health } = look;
  const changing = health.placement.between(record.cutoff, goal);
  const entering = goal > record.cutoff ? changing : [];
  const [old, candidate] = [await knownFiles(target, record, "old"), await knownFiles(target, record, "new")];
  const kinds = fleetKinds(fleet, record.meta, old, candidate);
  const asking = entering.length > 0 ? [canaryWarnings(look, fleet), idleStageWarnings(target, record, stages)] : [];
  const ofNodes = (await Promise.all(asking)).flat();
  const warnings = [...fleet.warnings, ...ofNodes, ...kindWarnings(record, fleet, kinds, candidate)];
  const rulings = await admitOnce({ target, fleet, use: "glance" }, look, entering);
  const checked = rulings.find(({ fit }) => fit)?.fit;
  const stops = rulings.filter(stopsPerson);
  const remarks = stops.filter(({ fit }) => !fit).map(({ message }) => message);
  const plan: Plan = {
    from: percentOf(record.cutoff),
    to: percentOf(goal),
    changing: changing.map(({ name }) => name),
    total: health.nodes.length,
    fit: checked ? { misfits: checked.misfits, unknown: checked.unknown, unchecked: checked.unchecked } : null,
    gates: verdictsOf(look, rulings),
    warnings: [...warnings, ...remarks, ...(checked ? doubtsOf(checked) : [])],
  };
  return { plan, checked, stops, kinds };
}

function withEffectOnFleet(change: FieldChange, checked: Finding["fit"]): FieldChange {
  const resource = checked?.fields.get(change.field);
  const effect = checked && resource !== undefined ? describeEffect(resource, checked) : undefined;
  return effect === undefined ? change : { ...change, effect };
}

export async function plan(target: Target, to: string | number): Promise<Plan> {
  parseShare(String(to));
  const sighting = await sightStored(target, (await load(target)).record);
  const { record, health, nowMs } = sighting.look;
  const { goal } = destination(record, to, health.placement, nowMs);
  const stage = { stage: formatPercent(goal), nodes: health.placement.between(record.cutoff, goal) };
  const { plan } = await planOf(target, sighting, goal, [stage]);
  return { ...plan, warnings: [...remarksOn(goal, health.placement), ...plan.warnings] };
}

/** With `strategy`, the plan as it would be if `run` were given that. */
export async function planAll(
  target: Target,
  options: Pick<RunOptions, "strategy" | "expect"> = {},
): Promise<FullPlan> {
  const { record: stored } = await load(target);
  requireCandidate(stored);
  requireExpected(stored, options.expect);
  const spec = mergeStrategy(strategyOf(stored).spec, options.strategy);
  requireSamePins(strategyOf(stored).spec, spec);
  const record = { ...stored, meta: { ...stored.meta, strategy: spec } };
  return (await planRecord(target, await sightStored(target, record))).plan;
}

/** Lays out a record that need not be stored. `stops` are the gates that would not let its driver through now. */
export async function planRecord(target: Target, sighting: Sighting) {
  const { fleet, look } = sighting;
  const { record, strategy, nowMs } = look;
  const { placement } = look.health;
  const inFlight = inFlightLimit(strategy, placement.nodes.length);
  const stages = stageViews(record, placement, nowMs).map((view, index, views): PlannedStage => {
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
  const { plan: rest, checked, stops, kinds } = await planOf(target, sighting, FULL, ahead);
  const sides = [await filesOf(target, record, "old"), await filesOf(target, record, "new")] as const;
  const shared = sameOnEveryNode(...sides);
  const { roots } = rootsOfNodes(fleet, rest.changing, nowMs);
  const fields = withPresentValues(changesOnNode(...shared), shared, roots);
  const { restart, drain, reboot } = nodesByDisruption(...sides, kinds?.kinds, rest.changing);
  const blocked = await blockedDrainWarnings(target, [...drain, ...reboot], strategy.spec);
  const plan: FullPlan = {
    ...rest,
    stages,
    canaries: placement.nodes.slice(0, Math.min(stages[0]?.adds ?? 0, FIRST_CANARIES)).map(({ name }) => name),
    diff: diffFiles(...sides),
    fields: fields.map((change) => withEffectOnFleet(change, checked)),
    kinds: kinds ? planKinds(record, fleet, kinds, sides[1], nowMs) : [],
    expectedMs: stages.reduce((sum, stage) => sum + timeOf(stage), 0),
    disruptions: { restart: restart.length, drain: drain.length, reboot: reboot.length },
    warnings: [...warnings, ...rest.warnings, ...replacementWarnings(shared[1], roots), ...blocked],
  };
  // A driver waits for a window to open.
  const lasting = stops.filter(({ holds }) => holds !== "schedule");
  return { plan, stops: lasting.map(({ refusal: [code], message }): Refusal => ({ code, message })) };
}

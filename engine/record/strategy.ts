import { checkStrategy, readAllowance, WORKLOAD, type StrategySpec } from "./strategy-schema.js";
import { plural } from "../base/text.js";
import { badInput, tryTo } from "../base/errors.js";
import { ZONE_LABEL } from "../base/labels.js";
import { usesDrain } from "./disruption.js";
import { parseDuration } from "../base/duration.js";
import type { RolloutRecord } from "./record.js";
import { formatShare, FULL, parseShare, type Share } from "./share.js";
import { readWindow, type TimeWindow } from "./window.js";

export interface Stage {
  readonly share: Share;
  readonly approve: boolean;
  readonly bakeMs: number;
}

/** A strategy with its texts parsed and its defaults filled in. */
export interface Strategy {
  /** The last is always 100%. */
  readonly stages: readonly Stage[];
  readonly bakeMs: number;
  readonly deadlineMs: number;
  /** Unset, `run` paces at DEFAULT_IN_FLIGHT and a manual `advance` does not pace. */
  readonly maxInFlight: Share | undefined;
  readonly maxFailures: Share;
  readonly maxMissing: Share;
  readonly pacedRollback: boolean;
  readonly windows: readonly TimeWindow[];
  readonly timeZone: string;
  readonly evidence: "reports" | "metrics" | "none";
  readonly spread: readonly string[];
  readonly spec: StrategySpec;
}

const DEFAULT_IN_FLIGHT: Share = { cutoff: FULL / 10 };
const MAX_STRATEGY_BYTES = 8192;

const sizeOf = (share: Share) => ("nodes" in share ? share.nodes : share.cutoff);
const invalid = (message: string) => badInput("bad-strategy", message);

function stagesOf(spec: StrategySpec, bakeMs: number): Stage[] {
  const stages = (spec.stages ?? [1, 5, 25, 50, 100]).map((entry): Stage => {
    const { to, approve = false, bake } = typeof entry === "object" ? entry : { to: entry };
    return {
      share: parseShare(String(to)),
      approve,
      bakeMs: bake === undefined ? bakeMs : parseDuration(String(bake)),
    };
  });
  const isFull = ({ share }: Stage) => "cutoff" in share && share.cutoff === FULL;
  stages.forEach(({ share }, index) => {
    if (sizeOf(share) === 0) throw invalid(`A stage of ${formatShare(share)} selects nobody.`);
    const isNoLower = (other: Stage) =>
      "nodes" in other.share === "nodes" in share && sizeOf(other.share) >= sizeOf(share);
    const earlier = stages.slice(0, index).find((other) => isFull(other) || isNoLower(other));
    if (!earlier) return;
    const why = `Stages must rise, but ${formatShare(share)} comes after ${formatShare(earlier.share)}.`;
    throw badInput("bad-strategy", why, {
      next: "List them in rising order. Commas separate them, so write a decimal with a point: 12.5%",
    });
  });
  return stages.some(isFull) ? stages : [...stages, { share: { cutoff: FULL }, approve: false, bakeMs }];
}

export function resolveStrategy(written: unknown, source = "The strategy"): Strategy {
  const spec = checkStrategy(written, source);
  if (JSON.stringify(spec).length > MAX_STRATEGY_BYTES) {
    throw invalid(
      `${source} takes more than ${plural(MAX_STRATEGY_BYTES, "byte")}, and every node receives it with every write.`,
    );
  }
  const unbounded = spec.queries?.find((query) => query.max === undefined && query.min === undefined);
  if (unbounded) throw invalid(`${source}: the query "${unbounded.name}" needs a max or a min.`);
  if (spec.workload === false && spec.require?.includes(WORKLOAD))
    throw invalid(`${source} requires the workload gate, and "workload: false" turns it off.`);

  const allowance = (value: string | number | undefined) =>
    value === undefined ? undefined : readAllowance(String(value));
  const maxInFlight = allowance(spec.maxInFlight);
  if (maxInFlight && sizeOf(maxInFlight) === 0) throw invalid(`${source}: a maxInFlight of 0 lets no node move.`);
  const bakeMs = parseDuration(String(spec.bake ?? "10m"));
  return {
    stages: stagesOf(spec, bakeMs),
    bakeMs,
    deadlineMs: parseDuration(String(spec.deadline ?? "10m")),
    maxInFlight,
    maxFailures: allowance(spec.maxFailures) ?? { nodes: 0 },
    maxMissing: allowance(spec.maxMissing) ?? { nodes: 0 },
    pacedRollback: spec.pacedRollback ?? false,
    windows: (spec.windows ?? []).flatMap((text) => readWindow(String(text)) ?? []),
    timeZone: spec.timeZone ?? "UTC",
    evidence: spec.evidence ?? "reports",
    spread: spec.spread ?? [ZONE_LABEL],
    spec,
  };
}

const strategies = new WeakMap<RolloutRecord["meta"], Strategy>();

/** Throws on a key from a later release: a driver that skipped an unknown gate would pass what it should not. */
export function strategyOf({ meta }: RolloutRecord): Strategy {
  const strategy = strategies.get(meta) ?? strategyIn(meta);
  strategies.set(meta, strategy);
  return strategy;
}

function strategyIn(meta: RolloutRecord["meta"]): Strategy {
  const strategy = resolveStrategy(meta.strategy ?? meta.standing, "The record's strategy");
  // Nodes that were all sent back at once would queue for their drains, and those at the end would stop waiting.
  return { ...strategy, pacedRollback: strategy.spec.pacedRollback ?? usesDrain(meta.new) };
}

/** For what must go on without one, as a rollback must. */
export function readableStrategy(record: RolloutRecord): Strategy | undefined {
  return tryTo(() => strategyOf(record));
}

/** The stages as they were understood, for a person to check. */
export function describeStages({ stages }: Strategy): string {
  return `Stages: ${stages.map(({ share, approve }) => formatShare(share) + (approve ? " (needs approval)" : "")).join(", ")}.`;
}

export function describeWindows({ spec, timeZone }: Strategy): string {
  return `${spec.windows?.join(", ") ?? ""} (${timeZone})`;
}

/** Names the gates that `next` lacks and `base` has, if there are any. */
export function describeDroppedGates(base: StrategySpec, next: StrategySpec): string | undefined {
  const gatesOf = ({ queries = [], alerts = [], compare = [] }: StrategySpec) =>
    [...queries, ...alerts, ...compare].map(({ name }) => name ?? "alerts");
  const dropped = gatesOf(base).filter((name) => !gatesOf(next).includes(name));
  if (dropped.length === 0) return undefined;
  return `This strategy drops the ${dropped.length === 1 ? "gate" : "gates"} ${dropped.join(", ")}.`;
}

/** `changes` over `base`, key by key, checked as a whole. */
export function mergeStrategy(base: unknown, changes: StrategySpec | undefined): StrategySpec {
  return resolveStrategy({ ...checkStrategy(base, "The record's strategy"), ...checkStrategy(changes, "The strategy") })
    .spec;
}

/** How many of `total` nodes an allowance covers, rounded down. */
export function allowed(allowance: Share, total: number): number {
  return "nodes" in allowance ? allowance.nodes : Math.floor((allowance.cutoff * total) / FULL);
}

/** How many nodes of a fleet may be changing their config at once. */
export function inFlightLimit({ maxInFlight = DEFAULT_IN_FLIGHT }: Strategy, fleetSize: number): number {
  return Math.max(1, allowed(maxInFlight, fleetSize));
}

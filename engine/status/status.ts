import { keepsPodsOff } from "../fleet/drain-mark.js";
import type { FleetNode } from "../fleet/node.js";
import { isDriverAlive, type Activity, type Ledger } from "../gates/ledger.js";
import { HashrollError } from "../base/errors.js";
import { NOT_CHECKED, wentUnchecked } from "../gates/workload/unchecked.js";
import type { Verdict } from "../gates/verdict.js";
import {
  attemptId,
  liveCutoff,
  oldSideIsLost,
  formatRef,
  brokenSides,
  type Freeze,
  type Reason,
  type Ref,
  type RolloutEvent,
  type RolloutRecord,
  type SideName,
} from "../record/record.js";
import { addFailures, type NodeFailure } from "../record/failure.js";
import { unprovenWarnings } from "../layout/unproven.js";
import type { Files } from "../record/files.js";
import type { Pins } from "../record/pins.js";
import { percentOf } from "../record/share.js";
import { holdsOn, phaseOf, reasonOf, storedProgress, type Hold, type Phase } from "../record/state.js";
import type { Placement } from "../fleet/placement.js";
import { actionsOf, type Action } from "./actions.js";
import type { GitStatus } from "./git.js";
import { stageViews, type StageView } from "./stages.js";
import { waitsOf, type Wait } from "./waits.js";
import { detailOf, NODE_STATES, type NodeState, type NodeHealth } from "../health/node-health.js";
import { describeOutsiders, type FleetHealth } from "../health/fleet-health.js";
import type { Target } from "../store/target.js";

export interface NodeCounts {
  readonly total: number;
  readonly old: number;
  readonly new: number;
}

/** A record at a glance. */
export interface Summary extends Ref {
  readonly phase: Phase;
  readonly percent: number;
  readonly salt: number;
  /** The nodes that the candidate reaches first and last. Null if it pins none. */
  readonly pins: Pins | null;
  readonly old: { readonly revision: string };
  readonly new: { readonly revision: string } | null;
  readonly frozen: Freeze | null;
  /** While a revert is under way, the short revision that it is leaving. */
  readonly reverts: string | null;
  /** Where nodes should be. Null where the fleet is not known. */
  readonly nodes: NodeCounts | null;
}

export interface NodeView {
  readonly node: string;
  readonly bucket: number;
  readonly side: SideName;
  readonly state: NodeState;
  readonly reason: string | null;
  readonly message: string;
}

/** The one value behind `status`, its JSON, `run`'s progress and the dashboard. */
export interface Status extends Summary {
  readonly location: string;
  /** By the store's clock. */
  readonly at: string;
  readonly attempt: number;
  readonly auto: boolean;
  readonly reason: Reason | null;
  /** Each thing that keeps the candidate from rising. `reason` has the first. */
  readonly holds: readonly Hold[];
  /** The Nodes that a drain for this record has taken out of service. */
  readonly cordoned: readonly string[];
  /** Where nodes say they are, and how many of them last said that they run each side. Null when no agent has reported. */
  readonly actual: Readonly<Record<NodeState | "runningNew" | "runningOld", number>> | null;
  /** The time of the oldest report of an updated node. A node with nothing new to say reports seldom. */
  readonly oldestReportAt: string | null;
  /** The worst few nodes. */
  readonly problems: readonly NodeView[];
  /** Every node that this attempt failed on and that does not run it now, even if it is well again on the old side. */
  readonly failures: readonly NodeFailure[];
  readonly stages: readonly StageView[];
  /** What a driver was last doing. Null when none has driven this stage. */
  readonly driver: {
    readonly at: string;
    readonly code: Activity;
    readonly activity: string;
    readonly alive: boolean;
  } | null;
  /** What stands between the rollout and its next step. */
  readonly waits: readonly Wait[];
  /** The verbs that would work now, of those that take no argument. */
  readonly actions: readonly Action[];
  readonly gates: readonly Verdict[];
  /** What became of the files in Git. Null if Git does not feed the record, and in a driver's own progress. */
  readonly git: GitStatus | null;
  readonly lastEvent: RolloutEvent | null;
  readonly warnings: readonly string[];
}

export function summaryOf({ namespace, name }: Ref, record: RolloutRecord, placement?: Placement): Summary {
  const { meta } = record;
  const selected = placement?.countAt(liveCutoff(record)) ?? 0;
  const total = placement?.nodes.length;
  return {
    name,
    namespace,
    phase: phaseOf(record),
    percent: percentOf(record.cutoff),
    salt: meta.salt,
    pins: meta.pins ?? null,
    old: { revision: meta.old.revision },
    new: meta.new ? { revision: meta.new.revision } : null,
    frozen: record.holds.freeze ?? null,
    reverts: meta.new?.reverts ?? null,
    nodes: total === undefined ? null : { total, old: total - selected, new: selected },
  };
}

export function nodeViewOf(health: NodeHealth, nowMs: number): NodeView {
  const { node, bucket, side, state, report } = health;
  const reported = state === "silent" || state === "pending" ? null : (report?.reason ?? null);
  const reason = health.kubeletDown ? "kubelet-down" : reported;
  return { node: node.name, bucket, side, state, reason, message: detailOf(health, nowMs) };
}

export const LOST_OLD_SIDE =
  "The files of the old side are lost. Until a candidate is promoted, nodes that it has not selected hold, and a rollback returns each node to its own copy.";

const PROBLEMS_SHOWN = 8;

function actualOf(record: RolloutRecord, nodes: readonly NodeHealth[]): Status["actual"] {
  if (!nodes.some(({ report }) => report)) return null;
  const states = { updated: 0, pending: 0, failed: 0, unhealthy: 0, silent: 0, holding: 0, drifted: 0, skipped: 0 };
  const counts = { ...states, runningNew: 0, runningOld: 0 };
  const { old, new: candidate } = record.meta;
  for (const { state, report } of nodes) {
    counts[state]++;
    const runsIt = candidate !== undefined && report?.revision === candidate.revision;
    if (runsIt && (candidate.revision !== old.revision || report.side === "new")) counts.runningNew++;
    else if (report?.revision === old.revision && !report.drift?.length) counts.runningOld++;
  }
  return counts;
}

function oldestReportOf(nodes: readonly NodeHealth[]): string | null {
  let oldestMs = Infinity;
  for (const { state, report } of nodes)
    if (report && state === "updated") oldestMs = Math.min(oldestMs, report.heardMs);
  return oldestMs === Infinity ? null : new Date(oldestMs).toISOString();
}

export function cordonedFor(ref: Ref, nodes: ReadonlyMap<string, FleetNode> | undefined): string[] {
  const all = [...(nodes?.values() ?? [])];
  return all.flatMap(({ name, drain }) => (keepsPodsOff(drain, formatRef(ref)) ? name : [])).sort();
}

export interface Observation {
  readonly record: RolloutRecord;
  readonly health: FleetHealth | undefined;
  readonly ledger: Ledger | undefined;
  /** Of any attempt, and perhaps repeated. */
  readonly failures?: readonly NodeFailure[] | undefined;
  readonly git?: GitStatus | null;
  /** Of the candidate, or with none the old side. They need giving only if the record holds them by reference. */
  readonly files?: Files | undefined;
  readonly warnings?: readonly string[];
}

/** Those of this attempt, but for nodes that were retried and now run it. The history keeps those too. */
function unresolvedFailures(record: RolloutRecord, failures: readonly NodeFailure[], health: FleetHealth | undefined) {
  const ofAttempt = failures.filter(({ attempt }) => attempt === attemptId(record));
  if (ofAttempt.length === 0) return [];
  const well = new Set(health?.new.filter(({ state }) => state === "updated").map(({ node }) => node.name));
  return addFailures([], ofAttempt).filter(({ node }) => !well.has(node));
}

export function statusOf(
  { store, ref, actor }: Target,
  { record, health, ledger, ...seen }: Observation,
  nowMs = store.now(),
): Status {
  const warnings = [...(seen.warnings ?? [])];
  for (const side of brokenSides(record))
    warnings.push(`The ${side} side was edited in place, which breaks its seal: nodes hold.`);
  if (oldSideIsLost(record)) warnings.push(LOST_OLD_SIDE);
  if (health?.outsiders.length) warnings.push(describeOutsiders(health.outsiders));
  if (wentUnchecked(record)) warnings.push(`The last step was taken with ${NOT_CHECKED}. See: rollout doctor`);
  const facts = () =>
    health?.nodes.map(({ node, report }) => ({ labels: { ...node.labels, ...report?.host?.labels } })) ?? [];
  warnings.push(...unprovenWarnings(seen.files ?? record.files[record.meta.new ? "new" : "old"], facts));

  let stages: StageView[] = [];
  try {
    stages = stageViews(record, health?.placement, nowMs);
  } catch (error) {
    if (!(error instanceof HashrollError)) throw error;
    warnings.push(error.message);
  }
  const actual = actualOf(record, health?.nodes ?? []);
  const severity = ({ state, side }: NodeHealth) => NODE_STATES.indexOf(state) * 2 + Number(side === "old");
  const problems = (actual && health ? health.nodes : [])
    .filter(({ state }) => state !== "updated" && state !== "pending")
    .sort((a, b) => severity(a) - severity(b));
  const lastEvent = record.meta.events.at(-1) ?? null;
  const current = ledger && ledger.at >= (storedProgress(record)?.entered ?? "") ? ledger : undefined;
  const alive = isDriverAlive(record, ledger, nowMs);
  return {
    ...summaryOf(ref, record, health?.placement),
    location: store.location,
    at: new Date(nowMs).toISOString(),
    attempt: record.meta.attempt,
    auto: record.meta.auto ?? false,
    reason: reasonOf(record) ?? null,
    holds: holdsOn(record),
    cordoned: cordonedFor(ref, health?.clusterNodes),
    actual,
    oldestReportAt: oldestReportOf(health?.nodes ?? []),
    problems: problems.slice(0, PROBLEMS_SHOWN).map((node) => nodeViewOf(node, nowMs)),
    failures: unresolvedFailures(record, seen.failures ?? [], health),
    stages,
    driver:
      current && phaseOf(record) === "progressing"
        ? { at: current.at, code: current.code, activity: current.activity, alive }
        : null,
    waits: waitsOf({
      record,
      ledger,
      stages,
      nowMs,
      isFleetEmpty: health?.nodes.length === 0 && store.nodes !== undefined,
    }),
    actions: actionsOf(record, { by: actor, nowMs }),
    gates: current?.verdicts ?? [],
    git: seen.git ?? null,
    lastEvent,
    warnings,
  };
}

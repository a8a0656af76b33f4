// A config that kills its machine may leave no trace: an autoscaler or a health check deletes the Node, and its
// report goes with it. So a driver compares each look at the fleet with the last. Pure.
import { sideAt } from "../fleet/placement.js";
import type { RolloutRecord } from "../record/record.js";
import { storedProgress } from "../record/state.js";
import type { FleetHealth } from "./fleet-health.js";
import { counted, namesOf, type NodeHealth } from "./node-health.js";

/** The nodes that have vanished since a stage was entered or resumed. */
export interface Vanished {
  readonly since: string;
  readonly new: number;
  readonly old: number;
  /** The first few of the new side. */
  readonly names: readonly string[];
}

const NAMES_KEPT = 20;

/** A node that was marked for removal while it was well is an autoscaler's ordinary work, and is not among them. */
function vanishedBetween(previous: FleetHealth, health: FleetHealth): NodeHealth[] {
  if (previous.placement === health.placement) return [];
  const isLost = ({ downSinceMs, state }: NodeHealth) => downSinceMs !== undefined || state === "silent";
  const givenUp = new Set(
    health.nodes.filter((each) => each.node.leaving && isLost(each)).map(({ node }) => node.name),
  );
  // Without Nodes, the fleet is whoever has a report. Only one that went in the middle of a change is a sign of harm.
  const present = health.clusterNodes ?? new Set(namesOf(health.nodes));
  const isGone = ({ node, report }: NodeHealth) =>
    !present.has(node.name) && (health.clusterNodes !== undefined || report?.state === "applying");
  return counted(previous.nodes).filter(
    (each) => !each.node.leaving && !each.neverHadFiles && (givenUp.has(each.node.name) || isGone(each)),
  );
}

export function countVanished(
  record: RolloutRecord,
  known: Vanished | undefined,
  previous: FleetHealth | undefined,
  health: FleetHealth,
): Vanished | undefined {
  const progress = storedProgress(record);
  const since = progress?.resumed ?? progress?.entered ?? "";
  const earlier = known?.since === since ? known : undefined;
  const gone = previous ? vanishedBetween(previous, health) : [];
  if (gone.length === 0) return earlier;
  const names = gone.filter(({ bucket }) => sideAt(record, bucket) === "new").map(({ node }) => node.name);
  return {
    since,
    new: (earlier?.new ?? 0) + names.length,
    old: (earlier?.old ?? 0) + gone.length - names.length,
    names: [...(earlier?.names ?? []), ...names].slice(0, NAMES_KEPT),
  };
}

// From the fleet's health to the nodes that the workload gate judges.
import { ZONE_LABEL, type FleetNode } from "../../fleet/node.js";
import { selects } from "../../fleet/placement.js";
import type { JudgedNode } from "../../gates/workload/evidence.js";
import type { FleetHealth } from "../../health/fleet-health.js";
import type { NodeHealth } from "../../health/node-health.js";
import { usesDrain } from "../../record/disruption.js";
import type { RolloutRecord } from "../../record/record.js";
import { storedProgress } from "../../record/state.js";

type ClusterNodes = ReadonlyMap<string, FleetNode>;

/** A node that is down for a moment as its kubelet restarts is still pending, and stays in sight. */
function isUp({ node, state, verdict, downSinceMs }: NodeHealth): boolean {
  // What a drain and a reboot do to a node's pods is not the candidate's doing. It is judged when it is back.
  if (state === "skipped" || node.drain?.step === "drained") return false;
  return verdict === "pending" || (verdict !== "excluded" && downSinceMs === undefined);
}

function progressOf({ verdict }: NodeHealth): JudgedNode["progress"] {
  if (verdict === "ok") return "updated";
  return verdict === "pending" ? "pending" : "missing";
}

/** `cluster` has each Node's latest status. A placement is not made again for a change of that. */
export function judgedNodes(record: RolloutRecord, health: FleetHealth, cluster: ClusterNodes): JudgedNode[] {
  const nodes = health.nodes.filter(isUp);
  const cameEarlier = ({ bucket }: NodeHealth) => selects(storedProgress(record)?.from ?? 0, bucket);
  // A stage that adds no node is judged by those of the earlier ones.
  const addsAny = nodes.some((each) => each.side === "new" && !cameEarlier(each));
  return nodes.map((each) => ({
    name: each.node.name,
    zone: each.node.labels[ZONE_LABEL],
    side: each.side,
    passedEarlier: addsAny && cameEarlier(each),
    progress: progressOf(each),
    wasDrained: each.side === "new" && usesDrain(record.meta.new),
    status: cluster.get(each.node.name)?.status,
  }));
}

/** A node that moves to a group has no old side of its own, so the rest of the cluster is that. */
export function restOfCluster({ nodes }: FleetHealth, cluster: ClusterNodes): JudgedNode[] {
  const moving = new Set(nodes.map(({ node }) => node.name));
  return [...cluster.values()]
    .filter(({ name, ready, leaving }) => !moving.has(name) && ready && !leaving)
    .map(({ name, labels, status }) => ({
      name,
      zone: labels[ZONE_LABEL],
      side: "old",
      passedEarlier: false,
      progress: "updated",
      status,
    }));
}

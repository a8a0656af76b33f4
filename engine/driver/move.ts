// One node's move into a group. For that node it is a rollout of one stage: the files that it has now are the old side,
// and the group's are the candidate. Taking a side is pointing its Node at a group, so there is nothing else to store.
import { hasCode } from "../base/errors.js";
import { groupOf } from "../fleet/group.js";
import type { FleetNode } from "../fleet/node.js";
import { Placement, sideOf } from "../fleet/placement.js";
import type { Ledger } from "../gates/ledger.js";
import type { FleetCache } from "../health/fleet-cache.js";
import { emptyFleet, fleetHealth, type FleetHealth, type Memory } from "../health/fleet-health.js";
import type { NodeState } from "../health/node-health.js";
import { decodeRecord } from "../record/codec.js";
import { NO_FILES } from "../record/files.js";
import { formatRef, handWritten, sealOf, type RolloutRecord } from "../record/record.js";
import type { HeardReport } from "../record/report.js";
import { isMoving } from "../record/state.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { amend, iso } from "../record/transitions.js";
import { knownFiles } from "../store/archive.js";
import { load, stampOf, type Target } from "../store/target.js";
import type { Rollout } from "./stored-rollout.js";

/** One node is the whole of a move, so nothing about it can be tolerated. */
const ONE_NODE = { stages: [100], maxFailures: 0, maxMissing: 0, evidence: "reports" as const, pacedRollback: false };

export const strategyOfMove = (strategy: StrategySpec): StrategySpec => ({ ...strategy, ...ONE_NODE });

/** The files that a node has from the group that it is in, and what its agent tells that group. */
async function presentConfig(target: Target, node: FleetNode) {
  const unknown = { files: NO_FILES, report: undefined };
  const ref = groupOf(node);
  if (!ref) return unknown;
  try {
    const [configMap, report] = await Promise.all([target.store.get(ref), target.store.report(ref, node.name)]);
    const record = configMap && decodeRecord(configMap).record;
    return record
      ? { files: await knownFiles({ ...target, ref }, record, sideOf(record, node.name)), report }
      : unknown;
  } catch (error) {
    if (hasCode(error, "forbidden")) return unknown;
    throw error;
  }
}

export class Move implements Rollout {
  ledger: Ledger | undefined;
  /** Its agent asked the group for a drain, so the way back may need one too. */
  askedForDrain = false;
  private pointsAtGroup = false;

  private constructor(
    private readonly group: Target,
    private readonly fleet: FleetCache,
    private readonly node: FleetNode,
    private readonly formerReport: HeardReport | undefined,
    public record: RolloutRecord,
    public followed: RolloutRecord,
  ) {}

  /** Writes nothing. `fleet` must have the node among its members. */
  static async begin(group: Target, fleet: FleetCache, node: FleetNode, strategy: StrategySpec): Promise<Move> {
    const [{ record: followed }, present] = await Promise.all([load(group), presentConfig(group, node)]);
    const files = { old: present.files, new: await knownFiles(group, followed, sideOf(followed, node.name)) };
    const attempt = { attempt: followed.meta.attempt, started: iso(stampOf(group)) };
    const record = amend(handWritten(0, files), { ...attempt, new: { ...sealOf(files.new), isMove: true }, strategy });
    return new Move(group, fleet, node, present.report, { ...record, state: { name: "progressing" } }, followed);
  }

  async refresh(): Promise<void> {
    this.followed = (await load(this.group)).record;
  }

  health(memory: Memory): FleetHealth {
    const { fleet, record, node } = this;
    // A Node that was pointed back has left this group.
    if (!this.pointsAtGroup && !isMoving(record)) return emptyFleet(record);
    const inGroup = fleet.health(this.followed)?.nodes.find((each) => each.node.name === node.name);
    const report = this.pointsAtGroup ? inGroup?.report : this.formerReport;
    this.askedForDrain ||= inGroup?.report?.drain !== undefined;
    // A node that has not reported to the group yet is on its way. A failure of the group's old side is a failure too.
    const state = (): NodeState => {
      if (!inGroup?.report) return "pending";
      return inGroup.report.state === "failed" ? "failed" : inGroup.state;
    };
    const placement = new Placement(inGroup ? [inGroup.node] : [], record.meta);
    const heard = { reports: new Map(report && [[node.name, report]]), heartbeats: fleet.cluster.heartbeats.items };
    return fleetHealth(record, { ...memory, ...heard, placement, nowMs: this.group.store.now() }, state);
  }

  async write(next: RolloutRecord): Promise<readonly string[]> {
    if (next.state.name !== "stable") await this.point(isMoving(next) && next.cutoff > 0);
    this.record = next;
    return [];
  }

  keep(ledger: Ledger): void {
    this.ledger = ledger;
  }

  /** Points the Node at the group, or back to where it pointed before. */
  async point(atGroup: boolean): Promise<void> {
    const { group, node } = this;
    if (atGroup && this.pointsAtGroup && this.record.cutoff > 0) return;
    if (!atGroup && !this.pointsAtGroup) return;
    // A write whose answer is lost may have happened.
    this.pointsAtGroup = true;
    await group.store.nodes?.assign(node.name, atGroup ? formatRef(group.ref) : node.follows);
    this.pointsAtGroup = atGroup;
  }
}

// Two nodes, one record and one person, with no faults but the person's own. The same steps always give the same world.
import { requireRest } from "../calm.js";
import * as commands from "../commands.js";
import { SHORT, type Shape } from "../shape.js";
import { short } from "../stored.js";
import { type, type Command } from "../terminal.js";
import { World } from "../world.js";

/** Time for agents to apply what they were given, or to fail and go back. */
const SETTLE_MS = 2500;
const REST_MS = 600_000;

export const STRATEGY = {
  stages: ["1node"],
  bake: "1s",
  deadline: "30s",
  maxInFlight: 1,
  maxMissing: 0,
  maxFailures: 0,
};

export class Session {
  readonly world: World;
  readonly cluster;
  readonly record;

  constructor(hasDrains: boolean, trace?: (line: string) => void) {
    const agentSettings = { join: "apply", drift: "repair", probeTimeoutMs: 500 };
    const fleet = { hasNodes: true, hasDrains, declaresDrains: hasDrains, agentSettings };
    const shape: Shape = {
      story: "one record",
      size: { ...SHORT, reportEveryMs: 15_000 },
      strategy: STRATEGY,
      ...fleet,
    };
    this.world = new World(1, trace, shape);
    this.cluster = this.world.addCluster();
    [this.record] = this.cluster.records;
  }

  settle(): Promise<void> {
    return this.world.time.sleep(SETTLE_MS);
  }

  /** Types a command, kills it after the write for which `killsNow` is true, and lets the agents follow. */
  async type(command: Command, killsNow?: () => boolean, records = [this.record]) {
    const typed = await type(records, command, { killsNow });
    if (typed.line.recordWrites > 0) await this.settle();
    return typed;
  }

  /** All that tells one state from another. Times, counters and history are left out, so that states can be merged. */
  get state(): string {
    const { record, cluster } = this;
    const { current } = record;
    const sealOf = (seal) => seal && [short(seal.revision), seal.reverts, seal.ancestors?.map(short)];
    const { meta = {} } = current ?? {};
    const { stage, goal, baking, approved } = meta.progress ?? {};
    const ofRecord = current && [
      [current.cutoff, current.phase, current.isPatched, current.isRetired, sealOf(meta.old), sealOf(meta.new)],
      [meta.holds?.map(({ kind }) => kind).sort(), meta.reason?.code, Boolean(meta.frozen), [...record.checks.holds]],
      [stage, goal, Boolean(baking), approved, meta.retreat?.goal, meta.closed, meta.auto, meta.strategy?.stages],
      [meta.bad, meta.rejected, meta.source, meta.new && meta.skip?.attempt === meta.attempt],
    ];
    const ofNodes = cluster.services.map(({ name, loaded, machine: { node }, hasRetired }) => {
      const report = cluster.store.reportsOf(record.ref).items.get(name);
      // A node that waits for a drain says "applying" and "holding" by turns, as time passes.
      const how = report?.drain?.step === "waiting" && report.state !== "failed" ? [] : [report?.state, report?.reason];
      const said = [...how, report?.side, report?.drain?.step];
      return [String(loaded.get("a")), ...said, node.drain?.step, Boolean(node.cordoned), hasRetired];
    });
    const desired = cluster.store.configMaps.items.get(`${record.ref.namespace}/desired`)?.data.a;
    return JSON.stringify([Boolean(cluster.drains), ofRecord, ofNodes, desired]);
  }

  /** With a controller and nothing more typed, the record stops moving, no Node is out, and each node is on its side. */
  async requireRest(): Promise<void> {
    const { world, cluster, record } = this;
    if (record.current?.isRetired) {
      const { error } = await type([record], commands.uninstall);
      world.require(!error, "convergence", () => `uninstall did not finish: ${error.message}`);
    }
    if (!record.current) return requireRest(cluster);

    cluster.startController();
    const isStill = () => {
      const { phase, meta } = record.current;
      return !meta.auto || (phase !== "progressing" && (!meta.retreat || record.current.isPatched));
    };
    // A node that is selected may have failed the candidate, or may wait for a drain that a pause holds back.
    const isHeldBack = (name) =>
      record.current.phase === "paused" &&
      cluster.store.reportsOf(record.ref).items.get(name)?.drain?.step === "waiting";
    const isOnItsSide = ({ name, provenance }) =>
      provenance.isOn(record.current.meta.old.revision) ||
      (record.current.selects(name) && (provenance.isOn(record.current.meta.new.revision) || isHeldBack(name)));
    const isAtRest = () => isStill() && cluster.services.every(isOnItsSide) && !cluster.drains?.leftOut.length;
    do {
      await world.requireWithin(REST_MS, isAtRest, () => `it does not come to rest: ${this.state}`);
      await this.settle();
    } while (!isAtRest());
    await requireRest(cluster);
  }
}

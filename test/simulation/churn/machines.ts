// The machines of an autoscaled cluster, as a driver sees them: a Node, a kubelet's Lease and an agent's reports.
// The agents are a model, since thousands of rollouts to 500 real ones would take days.
import { ZONE_LABEL, type FleetNode } from "../../../engine/fleet/node.js";
import { DEFAULT_RECORD } from "../../../engine/fleet/group.js";
import { sideOf } from "../../../engine/fleet/placement.js";
import { decodeRecord } from "../../../engine/record/codec.js";
import type { ConfigMap } from "../../../engine/record/configmap.js";
import { attemptId, KNOWN_FEATURES, type RolloutRecord } from "../../../engine/record/record.js";
import type { Report } from "../../../engine/record/report.js";
import { MemoryStore } from "../memory-store.js";
import type { Random } from "../random.js";
import type { VirtualTime } from "../virtual-time.js";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
const EPOCH_MS = Date.parse("2030-01-07T00:00:00Z");
const LEASE = { everyMs: 10 * SECOND, validMs: 40 * SECOND };
const REPORT_EVERY_MS = 30 * SECOND;

export interface Machine {
  node: FleetNode;
  isAlive: boolean;
  /** The side that its agent was last given. Undefined until the agent starts. */
  given?: "old" | "new";
  runsCandidate: boolean;
  report?: Report;
  reportedMs: number;
}

export class Machines {
  readonly store = new MemoryStore(() => EPOCH_MS + this.time.nowMs, { withNodes: true });
  readonly all = new Set<Machine>();
  record: RolloutRecord | undefined;
  /** Told when a machine has loaded the candidate. */
  onCandidate: (machine: Machine) => void = () => undefined;
  private readonly reports = this.store.reportsOf(DEFAULT_RECORD);
  private made = 0;

  constructor(
    private readonly time: VirtualTime,
    private readonly random: Random,
  ) {
    const ignore = () => undefined;
    const put = (configMap: ConfigMap) => {
      this.record = decodeRecord(configMap).record;
      for (const machine of this.all) if (machine.given) this.follow(machine);
    };
    const sink = { put, replace: ignore, remove: ignore, trouble: ignore };
    void this.store.watch(DEFAULT_RECORD, sink, new AbortController().signal);
    this.beat();
  }

  /** A kubelet registers its Node, which is not Ready yet. */
  register(pool: string, ageMs = 0): Machine {
    const name = `ip-${this.random.between(0, 1e9)}-${this.made++}`;
    const [labels, nowMs] = [{ pool, [ZONE_LABEL]: this.random.pick(["a", "b", "c"]) }, this.store.now()];
    const node = { name, labels, createdMs: nowMs - ageMs, ready: false, readySinceMs: nowMs };
    const machine = { node, isAlive: true, runsCandidate: false, reportedMs: 0 };
    this.all.add(machine);
    this.update(machine, {});
    return machine;
  }

  update(machine: Machine, changes: Partial<FleetNode>): void {
    if (!this.all.has(machine)) return;
    machine.node = { ...machine.node, ...changes };
    this.store.nodeObjects.put(machine.node.name, machine.node);
  }

  setReady(machine: Machine, ready: boolean): void {
    this.update(machine, { ready, readySinceMs: this.store.now() });
  }

  /** Its agent starts, or hears of a write. Returns whether it is to run the candidate. */
  follow(machine: Machine): boolean {
    const { record, time, random } = this;
    const side = record && sideOf(record, machine.node.name);
    if (!record || !side || side === machine.given) return side === "new";
    machine.given = side;
    const about = { side, attempt: side === "new" ? attemptId(record) : undefined };
    const unlessOvertaken = (action: () => void) => () => machine.isAlive && machine.given === side && action();
    const begin = () => this.say(machine, { ...about, state: "applying", revision: machine.report?.revision });
    const finish = () => {
      machine.runsCandidate = side === "new";
      if (machine.runsCandidate) this.onCandidate(machine);
      this.say(machine, { ...about, state: "ready", revision: record.meta[side]?.revision });
    };
    time.after(100, unlessOvertaken(begin));
    time.after(random.between(5, 20) * SECOND, unlessOvertaken(finish));
    return side === "new";
  }

  /** The machine stops. Its Node says Ready until its Lease has run out. */
  stop(machine: Machine): void {
    machine.isAlive = false;
    if (machine.node.ready) this.time.after(LEASE.validMs + 10 * SECOND, () => this.setReady(machine, false));
  }

  /** Its Node is deleted, and its Leases with that. */
  delete(machine: Machine): void {
    machine.isAlive = false;
    this.all.delete(machine);
    for (const objects of [this.store.nodeObjects, this.store.heartbeats, this.reports])
      objects.remove(machine.node.name);
  }

  private say(machine: Machine, said: Pick<Report, "state" | "side" | "attempt" | "revision">): void {
    const agent = { version: "model", features: KNOWN_FEATURES, everyMs: REPORT_EVERY_MS };
    machine.report = { format: 1, node: machine.node.name, ...agent, ...said };
    this.send(machine);
  }

  private send(machine: Machine): void {
    const { report, isAlive } = machine;
    if (!report || !isAlive) return;
    machine.reportedMs = this.store.now();
    this.reports.put(report.node, Object.assign({ heardMs: machine.reportedMs, owned: true }, report));
  }

  private beat(): void {
    const heardMs = this.store.now();
    for (const machine of this.all) {
      const { name } = machine.node;
      if (machine.isAlive) this.store.heartbeats.put(name, { name, heardMs, validMs: LEASE.validMs });
      if (heardMs - machine.reportedMs > REPORT_EVERY_MS - LEASE.everyMs) this.send(machine);
    }
    this.time.after(LEASE.everyMs, () => this.beat());
  }
}

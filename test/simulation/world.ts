import type { ConfigMap } from "../../engine/record/configmap.js";
import { decodeRecord } from "../../engine/record/codec.js";
import { DEFAULT_RECORD } from "../../engine/fleet/group.js";
import { phaseOf } from "../../engine/record/record.js";
import { Checks } from "./checks.js";
import { link, type Line } from "./link.js";
import { Machine } from "./machine.js";
import { MemoryStore } from "./memory-store.js";
import { Process } from "./process.js";
import { Random } from "./random.js";
import { VirtualTime } from "./virtual-time.js";

/** Everything that one seed makes: a store, a strategy and a fleet. */
export class World {
  readonly epochMs = Date.parse("2030-01-01T00:00:00Z");
  readonly ref = DEFAULT_RECORD;
  readonly time = new VirtualTime();
  readonly checks = new Checks(this);
  readonly machines: Machine[] = [];
  /** Every version that the record has had. */
  readonly versions: ConfigMap[] = [];
  readonly random: Random;
  readonly store: MemoryStore;
  readonly strategy;
  faulty = false;
  writer: Line["who"] = "person";
  fail: (error: unknown) => void;
  /** Rejects at the first broken promise. */
  readonly failure = new Promise((_, reject) => (this.fail = reject));

  constructor(
    seed: number,
    private readonly trace?: (line: string) => void,
  ) {
    const random = (this.random = new Random(Math.imul(seed, 0x2545f491)));
    this.store = new MemoryStore(() => this.epochMs + this.time.nowMs, { withNodes: random.chance(0.7) });
    this.strategy = {
      stages: random.pick([[50], [10, 50], ["1node", "3nodes"], [1, 5, 25, 50]]),
      bake: `${random.between(1000, 20_000)}ms`,
      deadline: "1m",
      maxInFlight: random.between(1, 4),
      maxMissing: Number(random.chance(0.25)),
      maxFailures: Number(random.chance(0.15)),
      pacedRollback: random.chance(0.25),
    };
    this.log(() => `${this.store.nodes ? "A cluster" : "A directory"}, with ${JSON.stringify(this.strategy)}`);
    const { signal } = new AbortController();
    const sink = (put) => ({ put, replace() {}, remove() {}, trouble() {} });
    void this.store.watch(
      this.ref,
      sink((configMap) => this.onRecord(configMap)),
      signal,
    );
    void this.store.watchReports(
      this.ref,
      sink((report) => this.checks.onReport(report)),
      signal,
    );
  }

  get fleet(): Machine[] {
    return this.machines.filter(({ left }) => !left);
  }

  addMachine(controlPlane = false): void {
    this.machines.push(new Machine(this, this.machines.length, controlPlane));
  }

  /** A new process with a line to the store, as the engine's operations take it. */
  connect(line: Line, onDeath?: () => void) {
    const process = new Process(this.time, this.random, onDeath);
    const store = link(this, process, line);
    return { process, target: { store, ref: this.ref, clock: process.clock, actor: line.who } };
  }

  log(describe: () => string): void {
    this.trace?.(`${(this.time.nowMs / 1000).toFixed(3).padStart(9)}  ${describe()}`);
  }

  private onRecord(configMap: ConfigMap): void {
    this.versions.push(configMap);
    const { record } = decodeRecord(configMap);
    const { attempt, old, new: candidate, progress, reason } = record?.meta ?? {};
    const sides = () => `${old.revision.slice(0, 12)} to ${candidate?.revision.slice(0, 12)}, attempt ${attempt}`;
    const gist = () => `${phaseOf(record)}, ${sides()}${progress?.baking ? ", baking" : ""} ${reason?.message ?? ""}`;
    this.log(() => `The ${this.writer} writes ${configMap.data.percent}%: ${record ? gist() : "unreadable"}`);
    this.checks.onRecord(configMap);
  }
}

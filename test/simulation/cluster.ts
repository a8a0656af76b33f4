import { setMaxListeners } from "node:events";
import { control } from "../../engine/controller/controller.js";
import { DEFAULT_RECORD } from "../../engine/fleet/group.js";
import type { ConfigMap } from "../../engine/record/configmap.js";
import { Drains } from "./drains.js";
import { link, newLine, type Line } from "./link.js";
import { Machine } from "./machine.js";
import { MemoryStore } from "./memory-store.js";
import { Process } from "./process.js";
import { TestPods } from "./test-pods.js";
import { TrackedRecord } from "./tracked-record.js";
import type { World } from "./world.js";

/** A store, its records, its machines and its controllers. With no Nodes it stands for a directory. */
export class Cluster {
  readonly store: MemoryStore;
  readonly drains: Drains | undefined;
  readonly records: TrackedRecord[] = [];
  readonly machines: Machine[] = [];
  readonly controllers: { readonly line: Line; process: Process }[] = [];
  /** Whoever is making the present write. */
  writer: Line | undefined;
  /** The last time at which no controller could be counted on to serve a record. */
  unattendedUntilMs = Infinity;

  constructor(
    readonly world: World,
    readonly name: string,
  ) {
    const { hasNodes, hasDrains, hasTestPods, story } = world.shape;
    this.store = new MemoryStore(() => world.epochMs + world.time.nowMs, { withNodes: hasNodes });
    if (hasDrains) this.store.drains = this.drains = new Drains(this);
    if (hasTestPods) this.store.testPods = new TestPods(this);
    this.records.push(new TrackedRecord(this, DEFAULT_RECORD));
    if (story === "groups" || story === "two records")
      this.records.push(new TrackedRecord(this, { ...DEFAULT_RECORD, name: "other" }));
  }

  get fleet(): Machine[] {
    return this.machines.filter(({ left }) => !left);
  }

  get services() {
    return this.fleet.flatMap(({ services }) => services);
  }

  recordOf({ metadata }: ConfigMap): TrackedRecord | undefined {
    return this.records.find(({ ref }) => ref.name === metadata.name);
  }

  addMachine(controlPlane = false): void {
    this.machines.push(new Machine(this, this.machines.length, controlPlane));
  }

  /** What the engine's operations take, for a process on this line. */
  targetFor(process: Process, line: Line, ref = DEFAULT_RECORD) {
    return { store: link(this, process, line), ref, clock: process.clock, actor: line.who };
  }

  /** A controller that is started again whenever it is killed. With no election, two of them are two drivers. */
  startController() {
    const { world } = this;
    const controller = { line: newLine("driver"), process: undefined, isStopped: false };
    const restart = () => {
      const delayMs = world.someMs(1000, 20_000);
      this.leaveUnattended(delayMs);
      if (!controller.isStopped) world.time.after(delayMs, start);
    };
    const start = () => {
      controller.process = new Process(world.time, world.random, restart);
      const notify = ({ message }) => world.log(() => `A driver says: ${message}`);
      const { signal } = new AbortController();
      // As app/controller.ts does.
      setMaxListeners(0, signal);
      const parts = { namespaces: [undefined], notify, signal };
      control({ ...this.targetFor(controller.process, controller.line), ...parts }).catch(world.fail);
    };
    start();
    this.controllers.push(controller);
    this.unattendedUntilMs = world.time.nowMs;
    return () => {
      controller.isStopped = true;
      controller.process.kill();
      this.unattendedUntilMs = Infinity;
    };
  }

  leaveUnattended(forMs: number): void {
    this.unattendedUntilMs = Math.max(this.unattendedUntilMs, this.world.time.nowMs + forMs);
  }

  /** A write that goes round hashroll, as kubectl's do. */
  edit(write: () => void): void {
    this.writer = newLine("kubectl");
    write();
    this.world.count("edits");
  }
}

import { Agent } from "../../engine/agent/agent.js";
import { idlingAt } from "../../engine/agent/idling.js";
import { groupSource, recordSource } from "../../engine/agent/source.js";
import { renderOnNode } from "../../engine/layout/on-node.js";
import { sameBytes, type Files } from "../../engine/record/files.js";
import { describeConfig, hasLayouts, natureOf, ownFiles, ROOT } from "./configs.js";
import { disruptionBetween, DRAIN_TIMEOUT_MS } from "./drains.js";
import { link, newLine, type Line } from "./link.js";
import type { Machine } from "./machine.js";
import { Process } from "./process.js";
import { Provenance } from "./provenance.js";
import type { TrackedRecord } from "./tracked-record.js";
import type { World } from "./world.js";

const SIZE = { cpus: 1, memoryMi: 1024 };

/** A program on a machine, the directory that it reads, and the real agent that keeps that directory. */
export class Service {
  readonly world: World;
  readonly name: string;
  readonly provenance: Provenance;
  readonly line: Line = newLine("agent", { onRecord: (...what) => this.provenance.onArrival(...what) });
  process: Process | undefined;
  followsSinceMs: number;
  loaded: Files = new Map();
  loadedMs = 0;
  /** When it was last given an empty target, behind its agent's back. */
  retargetedMs = -Infinity;
  /** What was on its disk when it last booted. */
  bootedOn: Files = new Map();
  /** Since it was last well and at rest, it has been ill or lost its agent. So a rescue may come, which waits for no drain. */
  hasHadTrouble = false;
  /** It has been reloaded or booted, and its agent has yet to find it well. */
  isHalfChanged = false;
  /** The drain that its agent last asked for, and since when. */
  request: { readonly id: string; readonly sinceMs: number } | undefined;
  /** Until then it refuses every reload, whatever the config. */
  stuckUntilMs = 0;
  /** When its agent first saw a flapping config fail after it had passed, and how often a person had written by then. */
  lapse: { atMs: number; personWrites: number } | undefined;
  /** Its agent has removed its state, for an uninstall. */
  hasRetired = false;
  /** The agent that last asked for a reboot. */
  private goingDown: Process | undefined;
  private settings;
  private targets = 0;
  private nature = "none";
  private hasPassedProbe = false;
  private hasFailedLastProbe = false;
  private recoveringUntilMs = 0;
  private hasLostAgent = false;

  constructor(
    readonly machine: Machine,
    public record: TrackedRecord,
    /** Among the services of its machine. */
    private readonly place: number,
  ) {
    this.world = machine.cluster.world;
    this.name = machine.name;
    this.followsSinceMs = this.world.time.nowMs;
    this.provenance = new Provenance(this);
    this.chooseSettings();
    this.useNewTarget();
  }

  get title(): string {
    return this.place === 0 ? this.name : `${this.name}'s other service`;
  }

  private get targetDir(): string {
    return `/${this.place}/target-${this.targets}`;
  }

  private get rootDir(): string {
    return `/${this.place}/${ROOT}`;
  }

  private get stateDir(): string {
    return `/${this.place}/state`;
  }

  get files(): Files {
    const { disk } = this.machine;
    const files = disk.filesIn(this.targetDir);
    for (const [name, bytes] of disk.filesIn(this.rootDir)) files.set(`${ROOT}/${name}`, bytes);
    return files;
  }

  get hasState(): boolean {
    return this.machine.disk.isDurable(`${this.stateDir}/state.json`);
  }

  /** Whether it runs what is on its disk. */
  get isAtRest(): boolean {
    const { files, loaded } = this;
    const isLoaded =
      files.size === loaded.size && [...files].every(([name, bytes]) => sameBytes(loaded.get(name), bytes));
    return this.machine.on && this.goingDown !== this.process && isLoaded;
  }

  /** What its present files do to it. */
  get ailment(): string | undefined {
    const { nature, world } = this;
    const ageMs = world.time.nowMs - this.loadedMs;
    const isIll = {
      broken: true,
      deadly: true,
      unloadable: true,
      late: ageMs > 25_000 * world.shape.size.pace,
      some: this.machine.index % 2 === 1,
      flapping: ageMs % 6000 >= 2000,
    }[nature];
    return isIll ? nature : undefined;
  }

  get isRecovering(): boolean {
    return this.world.time.nowMs < this.recoveringUntilMs;
  }

  /** Its Node now points to this record. */
  follow(record: TrackedRecord): void {
    if (record === this.record) return;
    [this.record, this.followsSinceMs] = [record, this.world.time.nowMs];
    this.world.log(() => `${this.name} now points to ${record.ref.name}`);
    this.world.count("moves");
    this.provenance.onMoved();
  }

  /** Its agent is killed and never started again. The service and the kubelet go on. */
  loseAgent(): void {
    this.hasLostAgent = true;
    this.process.kill();
  }

  /** Stops the agent, lets `change` happen, and has it started again. Not in mid-apply, when its files may be a mix. */
  private whileStopped(change: () => void): void {
    if (!this.isAtRest || !this.hasState || this.process.signal.aborted) return;
    this.machine.losesPower = false;
    this.process.kill();
    change();
  }

  loseState(): void {
    this.whileStopped(() => this.removeState());
  }

  private removeState(): void {
    this.machine.disk.wipe(this.stateDir);
    this.provenance.onLostState();
  }

  changeSettings(): void {
    this.whileStopped(() => this.chooseSettings());
  }

  /** The service is pointed at the new directory too. */
  changeTarget(): void {
    if (this.world.shape.hasRoots) return;
    this.whileStopped(() => {
      this.useNewTarget();
      this.retargetedMs = this.world.time.nowMs;
      this.load();
    });
  }

  private chooseSettings(): void {
    const { random, shape } = this.world;
    const [join, drift] = [random.pick(["apply", "apply", "hold"]), random.pick(["repair", "report"])];
    const picked = { join, drift, probeTimeoutMs: random.pick([500, 500, 5000]), hasHooks: random.chance(0.25) };
    this.settings = shape.agentSettings ?? picked;
  }

  private useNewTarget(): void {
    this.targets++;
    for (const [name, bytes] of ownFiles(this.world.random)) this.machine.disk.put(`${this.targetDir}/${name}`, bytes);
    this.provenance.onNewTarget();
  }

  passAtBoot(): Promise<unknown> {
    return this.agent(true).once().catch(this.world.fail);
  }

  startAtBoot(): void {
    this.bootedOn = this.files;
    this.isHalfChanged = true;
    this.load();
    this.start();
  }

  start(): void {
    [this.hasPassedProbe, this.lapse, this.hasRetired] = [false, undefined, false];
    if (this.machine.left || this.hasLostAgent) return;
    const retired = new AbortController();
    const agent = this.agent(false, () => retired.abort());
    const { process } = this;
    const retire = () => this.retire(agent, process);
    agent.run(retired.signal).then(retire).catch(this.world.fail);
  }

  /** As app/retire-agent.ts does on a real disk. */
  private async retire({ latest }: Agent, process: Process): Promise<void> {
    if (process.signal.aborted) return;
    this.removeState();
    this.hasRetired = true;
    this.world.log(() => `${this.title} has retired its agent`);
    const store = link(this.machine.cluster, process, this.line);
    const send = () => store.putReport(latest.ref, { ...latest.report, state: "left" });
    while (await send().catch(() => true)) await process.clock.sleep(1000);
  }

  private load(): void {
    const { world, files } = this;
    const recovers = world.shape.recoversSlowly && world.faulty && this.hasFailedLastProbe;
    if (recovers) this.recoveringUntilMs = world.time.nowMs + this.settings.probeTimeoutMs * 1.5;
    if (recovers) world.count("slowRecoveries");
    [this.loaded, this.loadedMs, this.nature] = [files, world.time.nowMs, natureOf(files)];
    world.log(() => `${this.title} loads ${describeConfig(files)}${recovers ? ", and needs time to recover" : ""}`);
    [this.hasPassedProbe, this.hasFailedLastProbe, this.lapse] = [false, false, undefined];
    world.count("loads");
    this.provenance.onLoad();
    if (this.nature === "deadly" && world.faulty) this.machine.leave();
  }

  private probe(): string | undefined {
    const { ailment, world } = this;
    // With a timeout shorter than its good spells, an agent may rightly take a flapping service for steady.
    const isLapse = ailment === "flapping" && this.hasPassedProbe && this.settings.probeTimeoutMs > 2000;
    if (isLapse) this.lapse ??= { atMs: world.time.nowMs, personWrites: this.record.checks.personWrites };
    const problem = ailment ?? (this.isRecovering ? "recovering" : undefined);
    this.hasFailedLastProbe = ailment !== undefined;
    this.hasHadTrouble ||= problem !== undefined;
    this.hasPassedProbe ||= problem === undefined;
    return problem;
  }

  private async reload(process: Process, signal: AbortSignal): Promise<string | undefined> {
    const { world } = this;
    await process.clock.sleep(world.someMs(100, 4000), signal);
    const wedges = world.faulty && natureOf(this.files) === "wedging";
    if (wedges) this.stuckUntilMs = world.time.nowMs + world.someMs(5000, 30_000);
    const isStuck = signal.aborted || (world.faulty && world.time.nowMs < this.stuckUntilMs);
    if (!isStuck) this.load();
    this.isHalfChanged = true;
    const problem = isStuck ? "stuck" : this.nature === "unloadable" ? "unloadable" : undefined;
    this.hasHadTrouble ||= problem !== undefined;
    return problem;
  }

  private reboot(process: Process): void {
    const { world } = this;
    world.count("reboots");
    this.goingDown = process;
    world.time.after(world.someMs(100, 5000), () => {
      if (process.signal.aborted) return;
      const { hasHadTrouble } = this;
      this.machine.losesPower = true;
      process.kill();
      this.hasHadTrouble = hasHadTrouble;
    });
  }

  private noteReport({ state, drain }): void {
    if (drain && drain.id !== this.request?.id) this.request = { id: drain.id, sinceMs: this.world.time.nowMs };
    if (state === "ready") this.isHalfChanged = false;
    if (this.hasHadTrouble && state === "ready" && !drain && this.isAtRest && this.hasPassedProbe)
      this.hasHadTrouble = this.hasFailedLastProbe;
  }

  /** What an agent needs for a layout. */
  private layoutParts(process: Process, store, reload) {
    const { hasRoots } = this.world.shape;
    const roots = hasRoots ? [ROOT] : [];
    const labels = async () => (await store.nodes.get(this.name)).labels;
    return {
      roots: new Map(roots.map((root) => [root, { directory: this.rootDir, service: process.steps({ reload }) }])),
      host: { ...SIZE, roots },
      render: (files) => renderOnNode(files, { ...SIZE, name: this.name, labels, roots }),
    };
  }

  private agent(boot: boolean, onRetired?: () => void): Agent {
    const { world, settings, machine, name } = this;
    const { drains } = machine.cluster;
    const { size, idleReportEveryMs, story, hasTestPods, hasRoots } = world.shape;
    const process = (this.process = new Process(world.time, world.random, () => {
      this.hasHadTrouble = true;
      machine.onAgentDeath(this);
    }));
    const store = link(machine.cluster, process, this.line);
    const slowly = (signal) => process.clock.sleep(world.someMs(100, 4000), signal);
    const service = {
      validate: async ({ files }) => (natureOf(files) === "invalid" ? "invalid" : undefined),
      probe: async () => this.probe(),
      reload: (change, signal) => {
        drains?.requireEmptied(this, change);
        return this.reload(process, signal);
      },
      ...(settings.hasHooks && { before: (_, signal) => slowly(signal), after: slowly }),
      ...(drains && { reboot: async () => this.reboot(process) }),
    };
    const idling = idleReportEveryMs && idlingAt(process.clock, name, idleReportEveryMs);
    const disruption = ({ files }, leaving) => disruptionBetween(files, leaving);
    const readMark = async () => (await store.nodes.get(name))?.drain;
    return new Agent({
      node: name,
      source:
        story === "groups"
          ? groupSource(store, store.nodes, name, undefined, idling)
          : recordSource(store, this.record.ref, idling),
      send: (ref, report) => {
        this.noteReport(report);
        return store.putReport(ref, report);
      },
      clock: process.clock,
      disk: process.steps(machine.disk),
      targetDir: this.targetDir,
      stateDir: this.stateDir,
      service: { ...process.steps(service), ...(drains && { disruption }) },
      drains: drains && { drainedBy: "driver", readMark, timeoutMs: DRAIN_TIMEOUT_MS, freshUntilMs: -Infinity },
      ...(hasLayouts(world.shape) && this.layoutParts(process, store, service.reload)),
      ...(hasTestPods && { host: { ...SIZE, roots: hasRoots ? [ROOT] : [], preset: "kubelet" } }),
      ...{ ...settings, bootId: String(machine.boots), boot, onRetired },
      ...{ reportEveryMs: size.reportEveryMs, idleReportEveryMs, probeEveryMs: 10_000 },
      onEvent: ({ message }) => world.log(() => `${this.title} says: ${message}`),
    });
  }
}

import { Agent } from "../../engine/agent/agent.js";
import { idlingAt } from "../../engine/agent/idling.js";
import { recordSource } from "../../engine/agent/source.js";
import { CONTROL_PLANE_LABEL } from "../../engine/fleet/node.js";
import { renderOnNode } from "../../engine/layout/on-node.js";
import type { Files } from "../../engine/record/files.js";
import { describeConfig, natureOf, ownFiles, ROOT } from "./configs.js";
import { MemoryDisk } from "./disk.js";
import { disruptionBetween } from "./drains.js";
import { link, type Line } from "./link.js";
import { Process } from "./process.js";
import type { World } from "./world.js";

const HEARTBEAT_MS = 20_000;
const SIZE = { cpus: 1, memoryMi: 1024 };

/** A node: a disk, a service, a kubelet's heartbeat, and the real agent. */
export class Machine {
  readonly name: string;
  readonly joinedMs: number;
  readonly disk: MemoryDisk;
  /** The agent that last asked for a reboot. */
  private goingDown: Process | undefined;
  readonly line: Line = {
    who: "agent",
    cutUntilMs: 0,
    onRecord: (...what) => this.world.provenance.onArrival(this, ...what),
  };
  loaded: Files = new Map();
  /** What was on its disk when it last booted. */
  bootedOn: Files = new Map();
  /** Its service has been ill or its agent has died, so it may have had a rescue, which waits for no drain. */
  private hasHadTrouble = false;
  /** It has been off or cut off, so a driver may have set it apart. */
  everDown = false;
  left = false;
  process: Process | undefined;
  /** What the end of its agent's fuse brings: a crash of the agent alone, or of the machine. */
  losesPower = false;
  /** Until then its service refuses every reload, whatever the config. */
  stuckUntilMs = 0;
  /** When its agent first saw a flapping config fail after it had passed, and how often a person had written by then. */
  lapse: { atMs: number; personWrites: number } | undefined;
  private settings;
  private targets = 0;
  private nature = "none";
  private loadedMs = 0;
  private hasPassedProbe = false;
  private boots = 0;
  private on = false;
  private hasLostAgent = false;

  constructor(
    private readonly world: World,
    readonly index: number,
    readonly controlPlane: boolean,
  ) {
    const name = (this.name = `node-${index}`);
    const { store, time } = world;
    this.joinedMs = time.nowMs;
    this.disk = new MemoryDisk(() => store.now());
    this.chooseSettings();
    this.useNewTarget();
    store.nodeObjects.put(name, { name, labels: controlPlane ? { [CONTROL_PLANE_LABEL]: "" } : {} });
    void this.boot();
    const beat = () => {
      if (this.left || !store.nodes) return;
      if (!this.on || (world.faulty && time.nowMs < this.line.cutUntilMs)) this.everDown ||= time.nowMs > this.joinedMs;
      else store.heartbeats.put(name, { name, heardMs: store.now(), validMs: 40_000 });
      time.after(HEARTBEAT_MS * world.size.pace, beat);
    };
    beat();
  }

  private get targetDir(): string {
    return `/target-${this.targets}`;
  }

  get files(): Files {
    return this.filesWrittenBy(Infinity);
  }

  filesWrittenBy(ms: number): Files {
    const inRoot = [...this.disk.filesIn(`/${ROOT}`, ms)].map(([name, bytes]) => [`${ROOT}/${name}`, bytes] as const);
    return new Map([...this.disk.filesIn(this.targetDir, ms), ...inRoot]);
  }

  get hasState(): boolean {
    return this.disk.isDurable("/state/state.json");
  }

  /** Whether its service runs what is on its disk. */
  get isAtRest(): boolean {
    const { files, loaded } = this;
    return (
      this.on &&
      this.goingDown !== this.process &&
      files.size === loaded.size &&
      [...files].every(([name, bytes]) => String(loaded.get(name)) === String(bytes))
    );
  }

  private get ailment(): string | undefined {
    const { nature, world } = this;
    const ageMs = world.time.nowMs - this.loadedMs;
    const isIll = {
      broken: true,
      deadly: true,
      unloadable: true,
      late: ageMs > 25_000 * world.size.pace,
      some: this.index % 2 === 1,
      flapping: ageMs % 6000 >= 2000,
    }[nature];
    return isIll ? nature : undefined;
  }

  leave(): void {
    const { store, ref } = this.world;
    this.left = true;
    this.process?.kill();
    store.nodeObjects.remove(this.name);
    store.heartbeats.remove(this.name);
    // On a cluster its Lease may linger. In a directory a person removes the report.
    if (!store.nodes) store.reportsOf(ref).remove(this.name);
  }

  /** Its agent is killed and never started again. Its service and its kubelet go on. */
  loseAgent(): void {
    this.hasLostAgent = true;
    this.process.kill();
  }

  /** Stops the agent, lets `change` happen, and has it started again. Not in mid-apply, when its files may be a mix. */
  private whileStopped(change: () => void): void {
    if (!this.isAtRest || !this.hasState || this.process.signal.aborted) return;
    this.losesPower = false;
    this.process.kill();
    change();
  }

  loseState(): void {
    this.whileStopped(() => {
      this.disk.wipe("/state");
      this.world.provenance.onLostState(this);
    });
  }

  changeSettings(): void {
    this.whileStopped(() => this.chooseSettings());
  }

  /** The service is pointed at the new directory too. */
  changeTarget(): void {
    if (this.world.hasRoots) return;
    this.whileStopped(() => {
      this.useNewTarget();
      this.load();
    });
  }

  private chooseSettings(): void {
    const { random } = this.world;
    const [join, drift] = [random.pick(["apply", "apply", "hold"]), random.pick(["repair", "report"])];
    this.settings = { join, drift, probeTimeoutMs: random.pick([500, 500, 5000]), hasHooks: random.chance(0.25) };
  }

  private useNewTarget(): void {
    this.targets++;
    for (const [name, bytes] of ownFiles(this.world.random)) this.disk.put(`${this.targetDir}/${name}`, bytes);
    this.world.provenance.onNewTarget(this);
  }

  /** As the shipped units do it: one pass, then the service, then the agent. */
  private async boot(): Promise<void> {
    if (this.left) return;
    this.boots++;
    await this.agent(true).once().catch(this.world.fail);
    this.on = true;
    this.bootedOn = this.files;
    this.load();
    this.start();
  }

  private start(): void {
    [this.hasPassedProbe, this.lapse] = [false, undefined];
    if (!this.left && !this.hasLostAgent) this.agent(false).run(new AbortController().signal).catch(this.world.fail);
  }

  private load(): void {
    const { world, files } = this;
    [this.loaded, this.loadedMs, this.nature] = [files, world.time.nowMs, natureOf(files)];
    world.log(() => `${this.name} loads ${describeConfig(files)}`);
    [this.hasPassedProbe, this.lapse] = [false, undefined];
    world.counts.loads++;
    world.provenance.onLoad(this);
    if (this.nature === "deadly" && world.faulty) this.leave();
  }

  private probe(): string | undefined {
    const { ailment, world } = this;
    // With a timeout shorter than its good spells, an agent may rightly take a flapping service for steady.
    const isLapse = ailment === "flapping" && this.hasPassedProbe && this.settings.probeTimeoutMs > 2000;
    if (isLapse) this.lapse ??= { atMs: world.time.nowMs, personWrites: world.personWrites };
    this.hasHadTrouble ||= ailment !== undefined;
    this.hasPassedProbe ||= ailment === undefined;
    return ailment;
  }

  private wedge(): string {
    this.stuckUntilMs = this.world.time.nowMs + this.world.someMs(5000, 30_000);
    return "wedged";
  }

  private reboot(process: Process): void {
    const { world } = this;
    world.counts.reboots++;
    this.goingDown = process;
    world.time.after(world.someMs(100, 5000), () => {
      if (process.signal.aborted) return;
      const { hasHadTrouble } = this;
      this.losesPower = true;
      process.kill();
      this.hasHadTrouble = hasHadTrouble;
    });
  }

  /** No candidate is loaded over running pods if it needs a drain. A revert waits only so long, and a repair not at all. */
  private requireDrained({ side, revision }): void {
    const { world, name, files, loaded } = this;
    const isRepair = String(files.get("a")) === String(loaded.get("a"));
    const isExcused = side === "old" || isRepair || this.hasHadTrouble || world.wasRevertedTo(revision);
    if (isExcused || disruptionBetween(files, loaded) === "restart" || world.drains.podCount(name) === 0) return;
    world.fail(new Error(`drain: ${name} loaded a candidate over its pods`));
  }

  private died(): void {
    const { world } = this;
    this.hasHadTrouble = true;
    world.log(() => `${this.name} ${this.left ? "leaves" : this.losesPower ? "loses power" : "has its agent killed"}`);
    if (this.losesPower) this.disk.losePower(() => world.random.chance(0.5));
    this.on &&= !this.losesPower;
    world.time.after(world.someMs(500, this.on ? 5000 : 60_000), () => (this.on ? this.start() : void this.boot()));
    this.losesPower = false;
  }

  private agent(boot: boolean): Agent {
    const { world, settings } = this;
    const process = (this.process = new Process(world.time, world.random, () => this.died()));
    const store = link(world, process, this.line);
    const slowly = (signal) => process.clock.sleep(world.someMs(100, 4000), signal);
    const service = {
      validate: async ({ files }) => (natureOf(files) === "invalid" ? "invalid" : undefined),
      probe: async () => this.probe(),
      reload: async (change, signal) => {
        if (world.drains) this.requireDrained(change);
        await slowly(signal);
        if (world.faulty && natureOf(this.files) === "wedging") return this.wedge();
        if (signal.aborted || (world.faulty && world.time.nowMs < this.stuckUntilMs)) return "stuck";
        this.load();
        return this.nature === "unloadable" ? "unloadable" : undefined;
      },
      ...(settings.hasHooks && { before: (_, signal) => slowly(signal), after: slowly }),
      ...(world.drains && { reboot: async () => this.reboot(process) }),
    };
    const { reportEveryMs, idleReportEveryMs } = world;
    const idling = idleReportEveryMs && idlingAt(process.clock, idleReportEveryMs);
    const disruption = ({ files }, leaving) => disruptionBetween(files, leaving);
    const readMark = async () => (await store.nodes.get(this.name))?.drain;
    return new Agent({
      ...{
        node: this.name,
        source: recordSource(store, world.ref, idling),
        send: store.putReport,
        clock: process.clock,
      },
      ...{
        disk: process.steps(this.disk),
        targetDir: this.targetDir,
        stateDir: "/state",
        service: { ...process.steps(service), ...(world.drains && { disruption }) },
        drains: world.drains && { drainedBy: "driver", readMark, timeoutMs: 60_000, freshUntilMs: -Infinity },
      },
      ...(world.hasRoots && {
        roots: new Map([[ROOT, { directory: `/${ROOT}`, service: process.steps({ reload: service.reload }) }]]),
        host: { ...SIZE, roots: [ROOT] },
        render: (files) => renderOnNode(files, { ...SIZE, name: this.name, labels: async () => ({}), roots: [ROOT] }),
      }),
      ...{ ...settings, bootId: String(this.boots), boot },
      ...{ reportEveryMs, idleReportEveryMs, probeEveryMs: 10_000 },
      onEvent: ({ message }) => world.log(() => `${this.name} says: ${message}`),
    });
  }
}

import { Agent } from "../../engine/agent/agent.js";
import { recordSource } from "../../engine/agent/source.js";
import { CONTROL_PLANE_LABEL } from "../../engine/fleet/node.js";
import type { Files } from "../../engine/record/files.js";
import { describeConfig, natureOf } from "./configs.js";
import { MemoryDisk } from "./disk.js";
import { link, type Line } from "./link.js";
import { Process } from "./process.js";
import type { World } from "./world.js";

const HEARTBEAT_MS = 20_000;

/** A node: a disk, a service, a kubelet's heartbeat, and the real agent. */
export class Machine {
  readonly name: string;
  readonly joinedMs: number;
  readonly disk = new MemoryDisk();
  readonly line: Line = { who: "agent", cutUntilMs: 0 };
  loaded: Files = new Map();
  /** It has been off or cut off, so a driver may have set it apart. */
  everDown = false;
  left = false;
  process: Process | undefined;
  /** What the end of its agent's fuse brings: a crash of the agent alone, or of the machine. */
  losesPower = false;
  private loadedMs = 0;
  private boots = 0;
  private on = false;

  constructor(
    private readonly world: World,
    readonly index: number,
    readonly controlPlane: boolean,
  ) {
    const name = (this.name = `node-${index}`);
    const { store, time } = world;
    this.joinedMs = time.nowMs;
    store.nodeObjects.put(name, { name, labels: controlPlane ? { [CONTROL_PLANE_LABEL]: "" } : {} });
    void this.boot();
    const beat = () => {
      if (this.left || !store.nodes) return;
      if (!this.on || (world.faulty && time.nowMs < this.line.cutUntilMs)) this.everDown ||= time.nowMs > this.joinedMs;
      else store.heartbeats.put(name, { name, heardMs: store.now(), validMs: 40_000 });
      time.after(HEARTBEAT_MS, beat);
    };
    beat();
  }

  get files(): Files {
    return this.disk.filesIn("/target");
  }

  get ailment(): string | undefined {
    const nature = natureOf(this.loaded);
    const late = nature === "late" && this.world.time.nowMs - this.loadedMs > 25_000;
    return late || nature === "broken" || nature === "unloadable" || (nature === "some" && this.index % 2)
      ? nature
      : undefined;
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

  /** As the shipped units do it: one pass, then the service, then the agent. */
  private async boot(): Promise<void> {
    if (this.left) return;
    this.boots++;
    const { reason } = await this.agent(true).once();
    // Not promised: power is lost between two renames, and at the next boot there is no room to write.
    this.load(reason !== "disk" && !this.disk.full);
    this.on = true;
    this.start();
  }

  private start(): void {
    if (!this.left) this.agent(false).run(new AbortController().signal).catch(this.world.fail);
  }

  private load(judged = true): void {
    [this.loaded, this.loadedMs] = [this.files, this.world.time.nowMs];
    this.world.log(() => `${this.name} loads ${describeConfig(this.loaded)}`);
    if (judged) this.world.checks.onLoad(this);
  }

  private died(): void {
    const { world } = this;
    world.log(() => `${this.name} ${this.left ? "leaves" : this.losesPower ? "loses power" : "has its agent killed"}`);
    if (this.losesPower) this.disk.losePower(() => world.random.chance(0.5));
    this.on &&= !this.losesPower;
    world.time.after(world.random.between(500, this.on ? 5000 : 60_000), () =>
      this.on ? this.start() : void this.boot(),
    );
    this.losesPower = false;
  }

  private agent(boot: boolean): Agent {
    const { world } = this;
    const process = (this.process = new Process(world.time, world.random, () => this.died()));
    const store = link(world, process, this.line);
    const service = {
      validate: async ({ files }) => (natureOf(files) === "invalid" ? "invalid" : undefined),
      probe: async () => this.ailment,
      reload: async () => {
        await process.clock.sleep(world.random.between(100, 4000));
        this.load();
        return natureOf(this.loaded) === "unloadable" ? "unloadable" : undefined;
      },
    };
    return new Agent({
      ...{ node: this.name, source: recordSource(store, world.ref), send: store.putReport, clock: process.clock },
      ...{ disk: process.steps(this.disk), targetDir: "/target", stateDir: "/state", service: process.steps(service) },
      ...{ bootId: String(this.boots), boot, join: "apply", drift: "repair" },
      ...{ reportEveryMs: 15_000, probeEveryMs: 10_000, probeTimeoutMs: 500 },
      onEvent: ({ message }) => world.log(() => `${this.name} says: ${message}`),
    });
  }
}

import { groupOf } from "../../engine/fleet/group.js";
import { CONTROL_PLANE_LABEL, type FleetNode } from "../../engine/fleet/node.js";
import type { Cluster } from "./cluster.js";
import { POOL_LABEL } from "./configs.js";
import { MemoryDisk } from "./disk.js";
import { Service } from "./service.js";
import { sinkOf } from "./tracked-record.js";

const HEARTBEAT_MS = 20_000;

/** A node: its power, its disk, its Node object, a kubelet's heartbeat, and a service for each record that it follows. */
export class Machine {
  readonly name: string;
  readonly disk: MemoryDisk;
  readonly services: Service[];
  /** The value of the label that templates read. */
  pool = "pool-0";
  on = false;
  boots = 0;
  /** It has been off or cut off, so a driver may have set it apart. */
  everDown = false;
  left = false;
  cutUntilMs = -Infinity;
  /** What the end of an agent's fuse brings: a crash of that agent alone, or of the machine. */
  losesPower = false;
  private isGoingDown = false;

  constructor(
    readonly cluster: Cluster,
    readonly index: number,
    readonly controlPlane: boolean,
  ) {
    const { store, world, records } = cluster;
    const { time, shape, random } = world;
    const name = (this.name = `${cluster.name || "node"}-${index}`);
    this.disk = new MemoryDisk(() => store.now());
    const labels = { [POOL_LABEL]: this.pool, ...(controlPlane && { [CONTROL_PLANE_LABEL]: "" }) };
    const group = shape.story === "groups" && random.chance(0.3) ? records[1] : undefined;
    if (store.nodes) store.nodeObjects.put(name, { name, labels, follows: group?.key });
    const followed = shape.story === "two records" ? records : [group ?? records[0]];
    this.services = followed.map((record, place) => new Service(this, record, place));
    if (shape.story === "groups") this.followGroup();
    void this.boot();

    const joinedMs = time.nowMs;
    const beat = () => {
      if (this.left || !store.nodes) return;
      if (!this.on || (world.faulty && time.nowMs < this.cutUntilMs)) this.everDown ||= time.nowMs > joinedMs;
      else store.heartbeats.put(name, { name, heardMs: store.now(), validMs: 40_000 });
      time.after(HEARTBEAT_MS * shape.size.pace, beat);
    };
    beat();
  }

  get node(): FleetNode | undefined {
    return this.cluster.store.nodeObjects.items.get(this.name);
  }

  private followGroup(): void {
    const { store, records } = this.cluster;
    const onNode = (node) => this.services[0].follow(records.find(({ ref }) => ref.name === groupOf(node).name));
    void store.nodes.watch(sinkOf(onNode), new AbortController().signal, this.name);
  }

  relabel(): void {
    const { node, cluster } = this;
    this.pool = `pool-${cluster.world.random.between(1, 1000)}`;
    cluster.store.nodeObjects.put(this.name, { ...node, labels: { ...node.labels, [POOL_LABEL]: this.pool } });
    for (const { provenance } of this.services) provenance.onRelabelled();
    cluster.world.count("relabels");
  }

  cutOff(untilMs: number): void {
    this.cutUntilMs = untilMs;
    for (const { line } of this.services) line.cutUntilMs = untilMs;
  }

  leave(): void {
    const { store, records } = this.cluster;
    this.left = true;
    for (const { process } of this.services) process?.kill();
    store.nodeObjects.remove(this.name);
    store.heartbeats.remove(this.name);
    // On a cluster its Lease may linger. In a directory a person removes the report.
    if (!store.nodes) for (const { ref } of records) store.reportsOf(ref).remove(this.name);
  }

  /** As the shipped units do it: one pass of each agent, then the services, then the agents. */
  private async boot(): Promise<void> {
    if (this.left) return;
    this.boots++;
    await Promise.all(this.services.map((service) => service.passAtBoot()));
    this.on = true;
    for (const service of this.services) service.startAtBoot();
  }

  onAgentDeath(service: Service): void {
    if (this.isGoingDown) return;
    const { world } = this.cluster;
    const { boots, losesPower } = this;
    world.log(() => `${service.title} ${this.left ? "leaves" : losesPower ? "loses power" : "has its agent killed"}`);
    if (this.on && !losesPower)
      return void world.time.after(world.someMs(500, 5000), () => this.on && this.boots === boots && service.start());

    this.isGoingDown = true;
    for (const { process } of this.services) process?.kill();
    this.isGoingDown = this.on = this.losesPower = false;
    if (losesPower) this.disk.losePower(() => world.random.chance(0.5));
    world.time.after(world.someMs(500, 60_000), () => void this.boot());
  }
}

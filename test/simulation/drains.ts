// The pods on a cluster's nodes, their budget, and what may never happen to them. It is also the store's way to drain.
import { unavailable } from "../../engine/base/errors.js";
import { mostDisruptive } from "../../engine/record/disruption.js";
import { sameBytes, type Files } from "../../engine/record/files.js";
import type { DrainSource } from "../../engine/store/store.js";
import { LAG_MS } from "./checks.js";
import type { Cluster } from "./cluster.js";
import { disruptionOf } from "./configs.js";
import type { Line } from "./link.js";
import type { Machine } from "./machine.js";
import type { Service } from "./service.js";
import { readStored } from "./stored.js";

const PODS_ON_A_NODE = 2;
/** How long an agent that is going back waits for a drain. It may take a quarter off, and its clock may run fast. */
export const DRAIN_TIMEOUT_MS = 60_000;
const LEAST_WAIT_MS = DRAIN_TIMEOUT_MS * 0.7;

export const disruptionBetween = (a: Files, b: Files) => mostDisruptive([disruptionOf(a), disruptionOf(b)]);

const isOut = ({ node }: Machine) => node.drain?.step === "draining" || node.drain?.step === "drained";

/** Whether its own record is taking it off a candidate, or off a config that was marked bad. */
function isGoingBack({ record, provenance }: Service, side: string, revision: string): boolean {
  return record.versions.some((version) => {
    const { old, new: candidate } = readStored(version)?.meta ?? {};
    const isRevert = [old, candidate].some((seal) => seal?.revision === revision && seal.reverts !== undefined);
    const ranItsFiles = [old, candidate].some((seal) => seal && provenance.isOn(seal.revision));
    const isNewHere = record.cluster.world.shape.story === "groups" && !ranItsFiles;
    return (isRevert && !isNewHere) || (side === "old" && candidate && provenance.isOn(candidate.revision));
  });
}

export class Drains implements DrainSource {
  /** Until then the budget refuses every eviction. */
  blockedUntilMs = 0;
  /** The Nodes that hashroll has cordoned: for which record, since when, and by whose write. */
  readonly cordons = new Map<string, { record: string; sinceMs: number; by: Line }>();
  /** Nodes that a person has cordoned. */
  private readonly cordonedByHand = new Set<string>();
  /** By node: when each pod that has been evicted is gone. */
  private readonly evicted = new Map<string, Map<string, number>>();

  constructor(private readonly cluster: Cluster) {}

  private podsOf(node: string): string[] {
    const names = Array.from({ length: PODS_ON_A_NODE }, (_, index) => `web/${node}-${index}`);
    return names.filter((name) => this.cluster.world.time.nowMs < (this.evicted.get(node)?.get(name) ?? Infinity));
  }

  /** The nodes that are marked, or cordoned though no person did that. */
  get leftOut(): string[] {
    const isLeft = ({ name, node }: Machine) => node.drain || (node.cordoned && !this.cordonedByHand.has(name));
    return this.cluster.fleet.filter(isLeft).map(({ name }) => name);
  }

  cordonByHand({ name, node }: Machine): void {
    if (node.cordoned) return;
    this.cordonedByHand.add(name);
    this.cluster.store.nodeObjects.put(name, { ...node, cordoned: true });
  }

  /** No service loads a change that needs a drain over its pods, but for a rescue or a way back that nobody could drain. */
  requireEmptied(service: Service, { side, revision }): void {
    const { cluster } = this;
    const { name, files, loaded, request, record, machine } = service;
    const isRepair = sameBytes(files.get("a"), loaded.get("a"));
    if (isRepair || disruptionBetween(files, loaded) === "restart" || this.podsOf(name).length === 0) return;
    // Only a layout said that this file takes a drain, and both the record and the node have lost that.
    const isUnknowable = cluster.world.shape.declaresDrains && service.provenance.isLeftover("a", files.get("a"));
    if (isUnknowable && disruptionOf(loaded) === "restart") return;
    if (service.hasHadTrouble || (service.isHalfChanged && side === "old"))
      return cluster.world.count("rescuesOverPods");

    const require = (holds, why) => cluster.world.require(holds, "drain", () => `${name} loaded over its pods ${why}`);
    require(isGoingBack(service, side, revision), "though it was not going back");
    require(cluster.world.time.nowMs - request?.sinceMs >= LEAST_WAIT_MS, "without waiting for a drain");
    const wasUnserved = Math.max(cluster.unattendedUntilMs, machine.cutUntilMs) + LAG_MS >= request?.sinceMs;
    require(wasUnserved || !record.current || isOut(machine), "while a driver had yet to give it its turn");
    cluster.world.count("waitsGivenUp");
  }

  mark = async (node, drain) => {
    const { world, store, writer, fleet } = this.cluster;
    const { name } = node;
    if (store.nodeObjects.items.get(name) !== node) throw unavailable("conflict", `${name} has changed.`);
    const machine = fleet.find((each) => each.name === name);
    const wasOut = isOut(machine);
    const cordoned = drain?.cordoned || (node.cordoned && !node.drain?.cordoned);
    world.log(() => `${name} is ${drain ? `${drain.step} for ${drain.id} of ${drain.record}` : "released"}`);
    store.nodeObjects.put(name, { ...node, drain, cordoned });
    if (!cordoned) this.evicted.delete(name);
    if (!drain?.cordoned) this.cordons.delete(name);
    else if (this.cordons.get(name)?.record !== drain.record)
      this.cordons.set(name, { record: drain.record, sinceMs: world.time.nowMs, by: writer });
    if (drain?.step === "drained") world.count("drains");

    const require = (holds, what) => world.require(holds, "drain", () => what);
    require(cordoned || !this.cordonedByHand.has(name), `a person's cordon of ${name} was lifted`);
    require(drain?.step !== "drained" || (cordoned && this.podsOf(name).length === 0), `${name} is not empty`);
    if (isOut(machine) && !wasOut) this.requireWithinBudget(machine);
  };

  /** A record's own nodes count against its limit whichever record took them out, and so does all the control plane. */
  private requireWithinBudget(latest: Machine): void {
    const { world, fleet } = this.cluster;
    const { record } = latest.node.drain;
    const out = fleet.filter(isOut);
    const isOwn = ({ node, services }: Machine) =>
      node.drain.record === record ||
      services.some((each) => each.record.key === record && each.followsSinceMs < world.time.nowMs - LAG_MS);
    const names = () => `out together: ${out.map(({ name }) => name)}`;
    world.require(out.filter(isOwn).length <= world.shape.strategy.maxInFlight, "budget", names);
    world.require(
      out.filter(({ controlPlane }) => controlPlane).length <= 1,
      "budget",
      () => `control plane ${names()}`,
    );
  }

  podsOn = async (node: string) => {
    const pod = { node, kind: "service", workload: "web", state: "ready", createdMs: 0 };
    return this.podsOf(node).map((name) => ({ ...pod, name })) as never;
  };

  evict = async ({ node, name }) => {
    const { faulty, time, shape } = this.cluster.world;
    if (faulty && time.nowMs < this.blockedUntilMs) return "The budget refuses.";
    const evicted = this.evicted.get(node) ?? new Map();
    if (!evicted.has(name)) this.evicted.set(node, evicted.set(name, time.nowMs + (shape.evictionMs ?? 0)));
    return undefined;
  };
}

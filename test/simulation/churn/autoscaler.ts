// An autoscaler, after Karpenter and cluster-autoscaler. docs/autoscaling.md states these assumptions.
import type { Random } from "../random.js";
import type { VirtualTime } from "../virtual-time.js";
import { MINUTE, SECOND, type Machine, type Machines } from "./machines.js";

const HOUR = 60 * MINUTE;

/** Of ten nodes that are replaced, why each goes. */
const REASONS = Object.entries({ consolidation: 4, expiry: 2, spotNotice: 3, spotLoss: 1 }).flatMap(([reason, share]) =>
  Array<string>(share).fill(reason),
);
const BOOT = { slow: 0.1, never: 0.01, givenUpAfterMs: 20 * MINUTE };
/** The chance of each in a rollout. */
const CHANCE_OF = { burst: 0.2, emptyPool: 0.2 };
/** The share of nodes that may be draining at once, as in Karpenter's default budget. */
const BUDGET = 0.1;

export interface Churn {
  readonly size: number;
  /** The share of the nodes that is replaced each hour. */
  readonly rate: number;
  /** An agent on the host writes its files before the kubelet starts. One in a pod starts once its Node is Ready. */
  readonly agents: "hosts" | "pods";
  /** A node that boots on the candidate never becomes Ready. */
  readonly candidateStopsJoining: boolean;
}

export class Autoscaler {
  /** How many nodes have booted on the candidate. */
  bootedOnCandidate = 0;

  constructor(
    private readonly machines: Machines,
    private readonly time: VirtualTime,
    private readonly random: Random,
    private readonly churn: Churn,
  ) {}

  /** Makes the fleet, a fifth of it in a pool that may go to zero, and begins to replace nodes. */
  begin(): void {
    const { machines, random, time } = this;
    for (let index = 0; index < this.churn.size; index++) {
      // Nodes have been replaced at this rate for a long time.
      const machine = machines.register(index % 5 === 4 ? "batch" : "main", this.randomWait(HOUR / this.churn.rate));
      machines.setReady(machine, true);
      machines.follow(machine);
    }
    this.replaceNowAndThen();
    if (random.chance(CHANCE_OF.burst)) time.after(random.between(0, HOUR), () => this.burst());
    if (random.chance(CHANCE_OF.emptyPool)) time.after(random.between(0, HOUR), () => this.emptyPool());
  }

  /** A machine stops with no warning. The cloud's controller deletes its Node some minutes later. */
  lose(machine: Machine): void {
    this.machines.stop(machine);
    this.afterSeconds(60, 300, () => {
      this.machines.delete(machine);
      this.launch(machine.node.labels.pool);
    });
  }

  private afterSeconds(least: number, most: number, action: () => void): void {
    this.time.after(this.random.between(least * SECOND, most * SECOND), action);
  }

  /** The time until an event that is as likely at any moment. */
  private randomWait(meanMs: number): number {
    return -Math.log(1 - this.random.next()) * meanMs;
  }

  private get inService(): Machine[] {
    return [...this.machines.all].filter(({ isAlive, node }) => isAlive && node.ready && !node.leaving);
  }

  private replaceNowAndThen(): void {
    const { random, machines, churn } = this;
    const meanMs = HOUR / (churn.rate * Math.max(machines.all.size, 1));
    this.time.after(this.randomWait(meanMs), () => {
      const { inService } = this;
      if (inService.length > 0) this.replace(random.pick(inService), random.pick(REASONS));
      this.replaceNowAndThen();
    });
  }

  private replace(machine: Machine, reason: string): void {
    const { pool } = machine.node.labels;
    if (reason === "spotLoss") return this.lose(machine);
    // Karpenter taints the node at once, and for a consolidation drains it only when its replacement is Ready.
    this.machines.update(machine, { leaving: true });
    this.launch(pool, () => reason === "consolidation" && this.drain(machine));
    if (reason === "expiry") this.drain(machine);
    if (reason === "spotNotice") this.time.after(2 * MINUTE, () => this.machines.delete(machine));
  }

  private drain(machine: Machine): void {
    this.machines.update(machine, { leaving: true });
    this.afterSeconds(10, 300, () => {
      this.machines.stop(machine);
      this.afterSeconds(5, 90, () => this.machines.delete(machine));
    });
  }

  private launch(pool = "main", onReady: () => unknown = () => undefined): void {
    const { machines, random, churn } = this;
    this.afterSeconds(30, 60, () => {
      const machine = machines.register(pool);
      const isOnCandidate = churn.agents === "hosts" && machines.follow(machine);
      if (isOnCandidate) this.bootedOnCandidate++;
      if (random.chance(BOOT.never) || (isOnCandidate && churn.candidateStopsJoining)) {
        this.time.after(BOOT.givenUpAfterMs, () => {
          machines.delete(machine);
          this.launch(pool, onReady);
        });
        return;
      }
      const [least, most] = random.chance(BOOT.slow) ? [90, 480] : [20, 90];
      this.afterSeconds(least, most, () => {
        if (!machine.isAlive) return;
        machines.setReady(machine, true);
        if (churn.agents === "pods") this.afterSeconds(5, 30, () => machines.follow(machine));
        onReady();
      });
    });
  }

  /** The fleet doubles. Later as many nodes go again, old ones as likely as new. */
  private burst(): void {
    let surplus = this.churn.size;
    for (let count = 0; count < surplus; count++) this.launch();
    this.afterSeconds(600, 1800, () =>
      this.scaleDown((nodes) => (surplus-- > 0 ? this.random.pick(nodes) : undefined)),
    );
  }

  private emptyPool(): void {
    const pool = new Set(this.inService.filter(({ node }) => node.labels.pool === "batch"));
    this.scaleDown((nodes) => nodes.find((machine) => pool.has(machine)));
    this.time.after(30 * MINUTE, () => pool.forEach(() => this.launch("batch")));
  }

  /** Drains the nodes that `next` picks, within the budget, until it picks none. */
  private scaleDown(next: (inService: Machine[]) => Machine | undefined): void {
    const { all } = this.machines;
    const leaving = [...all].filter(({ node }) => node.leaving).length;
    for (let room = Math.ceil(all.size * BUDGET) - leaving; room > 0; room--) {
      const machine = next(this.inService);
      if (!machine) return;
      this.drain(machine);
    }
    this.time.after(10 * SECOND, () => this.scaleDown(next));
  }
}

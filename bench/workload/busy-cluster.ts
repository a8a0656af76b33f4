// A cluster on an ordinary day: pods come and go, some crash, and now and then a node, a workload or a zone ails.
import type { Pod } from "../../engine/fleet/pod.js";
import type { Random } from "../../test/simulation/random.js";

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
/** No simulated rollout lasts longer. */
const HORIZON_MS = 3 * HOUR;
const [DAEMON_SETS, PODS_PER_WORKLOAD] = [3, 15];
const ZONES = ["a", "b", "c"];

/** The mean time between events, for each pod, node, workload or cluster. */
const EVERY = {
  podReplaced: 2 * HOUR,
  jobReplaced: 5 * MINUTE,
  podUnready: DAY,
  podCrashLoop: 10 * DAY,
  nodeDrained: 10 * DAY,
  nodeEvicts: 30 * DAY,
  nodeRejects: 30 * DAY,
  nodeSick: 60 * DAY,
  workloadOutage: 10 * DAY,
  workloadBadRelease: 10 * DAY,
  zoneOutage: DAY,
};
const ALREADY_CRASHING = 0.02;
const REQUESTS = { pods: 1 };

export type Harm = "none" | "rejected" | "evicted" | "unready" | "crashing";
const HARMED_SHARE = 0.2;

export interface Shape {
  readonly nodes: number;
  readonly podsPerNode: number;
  /** Multiplies the rate of every mishap. */
  readonly noise: number;
}

interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

/** What befalls one workload. Its outage makes this `share` of its pods unready. */
interface Incident {
  readonly outage: Span;
  readonly share: number;
  readonly badRelease: Span;
}

/** A pod and its whole future. */
interface Life {
  readonly pod: Pod;
  readonly incident: Incident;
  readonly readyMs: number;
  readonly endsMs: number;
  readonly unready: Span;
  readonly crashesFromMs: number;
  /** From 0 to 1. The lower, the more outages and harm reach it. */
  readonly frailty: number;
  readonly immunity: number;
}

interface Machine {
  readonly zone: string;
  readonly pressure: Span;
  readonly sick: Span;
  readonly drained: Span;
  restartedMs: number;
  lives: Life[] | undefined;
}

const within = ({ fromMs, toMs }: Span, nowMs: number) => nowMs >= fromMs && nowMs < toMs;

export class BusyCluster {
  readonly names: string[];
  private readonly machines = new Map<string, Machine>();
  private readonly incidents = new Map<string, Incident>();
  private readonly zoneOutage: Span;
  private readonly losses: Pod[] = [];
  private made = 0;

  constructor(
    private readonly shape: Shape,
    private readonly harm: Harm,
    private readonly random: Random,
  ) {
    this.names = Array.from({ length: shape.nodes }, (_, index) => `node-${index}`);
    this.zoneOutage = this.mishap(EVERY.zoneOutage, 4 * MINUTE);
    for (const name of this.names) {
      const pressure = this.mishap(EVERY.nodeEvicts, 8 * MINUTE);
      const [sick, drained] = [this.mishap(EVERY.nodeSick, 5 * MINUTE), this.mishap(EVERY.nodeDrained, 20 * MINUTE)];
      this.machines.set(name, {
        zone: random.pick(ZONES),
        pressure,
        sick,
        drained,
        restartedMs: Infinity,
        lives: undefined,
      });
      for (let count = random.between(1, 4); count > 0; count--) this.loseNewPod(name, "evicted", pressure.fromMs);
      this.loseNewPod(name, "rejected", this.mishap(EVERY.nodeRejects, 0).fromMs);
    }
  }

  private wait(meanMs: number): number {
    return -meanMs * Math.log(1 - this.random.next());
  }

  /** It may have begun shortly before `sinceMs`, and lasts from half to one and a half times `lastsMs`. */
  private mishap(everyMs: number, lastsMs: number, sinceMs = 0): Span {
    const fromMs = sinceMs - lastsMs + this.wait(everyMs / this.shape.noise);
    return { fromMs, toMs: fromMs + lastsMs * (0.5 + this.random.next()) };
  }

  private incidentOf(workload: string) {
    const known = this.incidents.get(workload);
    if (known) return known;
    const incident = {
      outage: this.mishap(EVERY.workloadOutage, 6 * MINUTE),
      share: 0.3 + 0.7 * this.random.next(),
      badRelease: this.mishap(EVERY.workloadBadRelease, 30 * MINUTE),
    };
    this.incidents.set(workload, incident);
    return incident;
  }

  private newPod(node: string, kind: Pod["kind"], workload: string, createdMs: number): Pod {
    const id = `pod-${++this.made}`;
    return {
      id,
      name: `shop/${id}`,
      node,
      kind,
      workload,
      state: "ready",
      reason: undefined,
      createdMs,
      sinceMs: createdMs,
      restarts: 0,
      crashedMs: undefined,
      requests: REQUESTS,
    };
  }

  private loseNewPod(node: string, state: Pod["state"], atMs: number): void {
    if (atMs < HORIZON_MS) this.losses.push({ ...this.newPod(node, "service", "lost", atMs), state });
  }

  /** The pod in one of a node's places: first the DaemonSets', then a Job's in every tenth. */
  private newLife(node: string, place: number, createdMs: number): Life {
    const { random, shape } = this;
    let kind: Pod["kind"] = place % 10 === DAEMON_SETS ? "job" : "service";
    if (place < DAEMON_SETS) kind = "daemon";
    // A few workloads are large, and most are small.
    const workloads = (shape.nodes * shape.podsPerNode) / PODS_PER_WORKLOAD;
    const workload = `${kind}-${kind === "daemon" ? place : Math.floor(workloads * random.next() ** 2)}`;
    const incident = this.incidentOf(workload);
    const isBadRelease = within(incident.badRelease, createdMs);
    // Half are Ready within 15 s, and one in 160 takes over five minutes.
    const normal = Math.sqrt(2 * this.wait(1)) * Math.cos(2 * Math.PI * random.next());
    const bornMs = Math.max(createdMs, 0);
    return {
      pod: this.newPod(node, kind, isBadRelease ? `${workload}-bad` : workload, createdMs),
      incident,
      readyMs: isBadRelease ? Infinity : createdMs + 15 * SECOND * Math.exp(1.2 * normal),
      endsMs: bornMs + this.wait({ daemon: 30 * DAY, job: EVERY.jobReplaced, service: EVERY.podReplaced }[kind]),
      unready: this.mishap(EVERY.podUnready, 3 * MINUTE, bornMs),
      crashesFromMs: random.chance(ALREADY_CRASHING) ? createdMs : this.mishap(EVERY.podCrashLoop, 0, bornMs).fromMs,
      frailty: random.next(),
      immunity: random.next(),
    };
  }

  private machine(node: string): Machine {
    const machine = this.machines.get(node);
    if (!machine) throw new Error(`There is no node ${node}.`);
    return machine;
  }

  /** A node's pods are made up when they are first asked for, and each that ends is replaced. */
  private livesOn(node: string, nowMs: number): Life[] {
    const machine = this.machine(node);
    const lives = (machine.lives ??= Array.from({ length: this.shape.podsPerNode }, (_, place) =>
      this.newLife(node, place, -this.wait(EVERY.podReplaced)),
    ));
    lives.forEach((life, place) => {
      while (life.endsMs <= nowMs) life = lives[place] = this.newLife(node, place, life.endsMs);
    });
    return lives;
  }

  private present(life: Life, machine: Machine, nowMs: number): Pod {
    const { pod, frailty } = life;
    if (nowMs < life.readyMs) return { ...pod, state: "starting" };
    const isHarmed = life.immunity < HARMED_SHARE && nowMs >= machine.restartedMs;
    const harmedFromMs = isHarmed && this.harm === "crashing" ? Math.max(machine.restartedMs, pod.createdMs) : Infinity;
    const crashingMs = nowMs - Math.min(life.crashesFromMs, harmedFromMs);
    if (crashingMs >= 0) {
      // The back-off doubles from 10 s up to 5 min. Between crashes it is Ready a fifth of the time.
      const restarts = Math.floor(Math.min(5, Math.log2(1 + crashingMs / (10 * SECOND))) + crashingMs / (5 * MINUTE));
      return { ...pod, state: this.random.chance(0.2) ? "ready" : "unready", restarts, crashedMs: nowMs };
    }
    const { outage, share } = life.incident;
    // After any restart of a kubelet, pods that have a readiness probe are unready until it next runs.
    const awaitsProbe =
      frailty < 0.5 && nowMs >= machine.restartedMs && nowMs < machine.restartedMs + 80 * SECOND * frailty;
    const isUnready =
      awaitsProbe ||
      within(life.unready, nowMs) ||
      within(machine.sick, nowMs) ||
      (within(outage, nowMs) && frailty < share) ||
      (within(this.zoneOutage, nowMs) && machine.zone === "a") ||
      (isHarmed && this.harm === "unready");
    return isUnready ? { ...pod, state: "unready" } : pod;
  }

  podsOn(node: string, nowMs: number): Pod[] {
    const machine = this.machine(node);
    const lives = this.livesOn(node, nowMs);
    const left = within(machine.drained, nowMs) ? lives.slice(0, DAEMON_SETS) : lives;
    return left.map((life) => this.present(life, machine, nowMs));
  }

  zoneOf(node: string): string {
    return this.machine(node).zone;
  }

  hasPressure(node: string, nowMs: number): boolean {
    return within(this.machine(node).pressure, nowMs);
  }

  lost(nowMs: number): Pod[] {
    return this.losses.filter(({ sinceMs }) => sinceMs <= nowMs);
  }

  restartKubelet(node: string, atMs: number): void {
    this.machine(node).restartedMs = atMs;
    const { harm } = this;
    if (harm !== "rejected" && harm !== "evicted") return;
    for (const { pod, immunity } of this.livesOn(node, atMs))
      if (immunity < HARMED_SHARE) this.losses.push({ ...pod, state: harm, sinceMs: atMs });
  }
}

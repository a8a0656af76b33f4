// The driver's half of a drain. Moves are made in the background, so that a slow eviction never delays a rollback.
import { withDeadline } from "../../base/clock.js";
import { HashrollError, hasCode } from "../../base/errors.js";
import { forEachLimited } from "../../base/parallel.js";
import { clip, listSome } from "../../base/text.js";
import { canaryStepOf, type DrainMark } from "../../fleet/drain-mark.js";
import type { FleetNode } from "../../fleet/node.js";
import type { Placement } from "../../fleet/placement.js";
import { pause, wait, type Answer } from "../../gates/verdict.js";
import type { FleetCache } from "../../health/fleet-cache.js";
import { attemptId, formatRef, type RolloutRecord } from "../../record/record.js";
import { inFlightLimit, readableStrategy, resolveStrategy } from "../../record/strategy.js";
import type { DrainSource } from "../../store/store.js";
import type { Target } from "../../store/target.js";
import { canariesLeftBy, type Canaries } from "./canaries.js";
import { Moves, type Obstacle } from "./moves.js";
import { planDrains, type DrainFacts, type DrainMove, type DrainPlan } from "./plan.js";

/** One look at the drains of a record. */
export interface Drains extends DrainPlan {
  readonly facts: DrainFacts;
  /** "wait" while a node is out or asks to be, and "pause" once a candidate's drain has outlasted the deadline. */
  readonly verdict: Answer | undefined;
  /** When this driver last saw a drain take a step. A stage's deadline counts from then. */
  readonly movedMs: number;
  /** Since when just these moves have been due. */
  readonly dueSinceMs: number;
}

const PARALLEL_MOVES = 8;
/** Between passes over a node's pods. The first also gives the scheduler time to hear of the cordon. */
const EVICT_EVERY_MS = 2000;
/** Time for the watch to deliver a mark that was just written. */
const MARK_EVERY_MS = 200;
/** A budget refuses for a moment in most drains, until the last pod's replacement is Ready. */
const WARN_AFTER_MS = 30_000;
const CLOCK_ERROR_MS = 2000;
const LET_GO_MS = 3000;

const namesOf = (nodes: readonly FleetNode[]) => listSome(nodes.map(({ name }) => name));

export class Drainer {
  /** By node: its mark, and when this driver first saw that. A driver that takes over gives each a whole deadline. */
  private seen = new Map<string, { readonly mark: DrainMark; readonly sinceMs: number }>();
  private movedMs = 0;
  private due = { moves: "", sinceMs: 0 };
  private readonly obstacles = new Map<string, Obstacle>();
  private readonly givenUp = new Map<string, { mark: DrainMark; untilMs: number; why: string }>();
  /** Nodes that this driver may not keep from autoscalers. A rollout goes on without that. */
  private readonly unkept = new Set<string>();
  /** Canaries as they were before this driver changed their marks. A watch that has stalled goes on showing these. */
  private readonly outdated = new WeakSet<FleetNode>();
  private readonly warned = new Set<string>();
  private members: { readonly of: Placement; readonly names: ReadonlySet<string> } | undefined;
  private work: Promise<void> | undefined;
  private bug: { readonly error: unknown } | undefined;

  constructor(
    private readonly target: Target,
    private readonly fleet: FleetCache,
    private readonly onTrouble: ((message: string) => void) | undefined,
  ) {}

  /** Writes nothing. Undefined for a store that has no Nodes to drain. Only an attempt's own driver has `canaries`. */
  look(record: RolloutRecord, canaries?: Canaries): Drains | undefined {
    if (this.bug) throw this.bug.error;
    const { store, ref } = this.target;
    const { cluster, reports } = this.fleet;
    if (!store.drains) return undefined;
    const strategy = readableStrategy(record) ?? resolveStrategy({});
    const [nowMs, { deadlineMs }] = [store.now(), strategy];
    this.giveUpAtDeadline(nowMs, deadlineMs);
    const placement = this.fleet.placement(record);
    if (this.members?.of !== placement)
      this.members = placement && { of: placement, names: new Set(placement.nodes.map(({ name }) => name)) };
    const seen = {
      ...{ ref: formatRef(ref), record, strategy: strategy.spec, nowMs, deadlineMs },
      ...{ nodes: cluster.nodes.items, heartbeats: cluster.heartbeats.items, reports: reports.items },
      limit: inFlightLimit(strategy, placement?.nodes.length ?? 0),
      members: this.members?.names ?? new Set<string>(),
      givenUp: new Set(this.givenUp.keys()),
    };
    const steps = canaries
      ? [...canaries.steps].filter(([name, step]) => step !== "kept" || !this.unkept.has(name))
      : canariesLeftBy(seen);
    const facts = { ...seen, attempt: canaries?.attempt ?? attemptId(record), canaries: new Map(steps) };
    const plan = planDrains(facts);
    this.remember(plan, nowMs);
    const moves = plan.moves.filter(({ node }) => !this.outdated.has(node));
    return {
      ...plan,
      moves,
      facts,
      verdict: this.verdictOn(plan),
      movedMs: this.movedMs,
      dueSinceMs: this.due.sinceMs,
    };
  }

  /** Begins the moves of a look, unless those of an earlier one are still being made. */
  act({ moves, facts }: Drains, signal: AbortSignal): void {
    const source = this.target.store.drains;
    if (!source || moves.length === 0) return;
    this.work ??= this.makeAll(source, moves, facts, signal)
      .catch((error: unknown) => void (this.bug = { error }))
      .finally(() => {
        this.work = undefined;
        this.fleet.wakeup.notify();
      });
  }

  /** Lifts the marks of a driver's canaries as it stops. A mark that stays is for the next driver, as after a crash. */
  async letGo({ steps }: Canaries): Promise<void> {
    const { store, ref, clock } = this.target;
    const marked = [...steps.keys()].flatMap((name) => this.fleet.cluster.nodes.items.get(name) ?? []);
    const ours = marked.filter(({ drain }) => drain?.record === formatRef(ref) && canaryStepOf(drain));
    if (ours.length === 0) return;
    const lift = (signal: AbortSignal) =>
      Promise.allSettled(ours.map(async (node) => store.drains?.mark(node, undefined, signal)));
    await withDeadline(clock, LET_GO_MS, "The store", new AbortController().signal, lift).catch(() => undefined);
  }

  private async makeAll(source: DrainSource, moves: readonly DrainMove[], facts: DrainFacts, signal: AbortSignal) {
    const maker = new Moves(this.target, source, facts, signal);
    await forEachLimited(moves, PARALLEL_MOVES, async (move) => {
      if (!signal.aborted) await this.make(maker, move, signal);
    });
    const isQuick = ({ kind, node }: DrainMove) =>
      kind !== "cordon" && kind !== "evict" && !this.obstacles.has(node.name);
    await this.target.clock.sleep(moves.every(isQuick) ? MARK_EVERY_MS : EVICT_EVERY_MS, signal);
  }

  private async make(maker: Moves, move: DrainMove, signal: AbortSignal): Promise<void> {
    const { name } = move.node;
    try {
      const obstacle = await maker.make(move);
      if (move.kind === "release" && canaryStepOf(move.node.drain)) this.outdated.add(move.node);
      if (obstacle) this.obstacles.set(name, obstacle);
      else this.obstacles.delete(name);
      const waitedMs = this.target.store.now() - (this.seen.get(name)?.sinceMs ?? Infinity);
      if (obstacle?.isRefusal && waitedMs >= WARN_AFTER_MS) this.warnOnce(move, obstacle.message);
    } catch (error) {
      // The Node has changed or gone, so the next look decides again.
      if (signal.aborted || hasCode(error, "conflict", "not-found")) return;
      if (!(error instanceof HashrollError)) throw error;
      if (move.keepAs === "kept" && hasCode(error, "forbidden", "denied")) this.unkept.add(name);
      this.obstacles.set(name, { message: clip(error.message, 300), isRefusal: true });
      this.warnOnce(move, error.message);
    }
  }

  private warnOnce({ kind, node, request }: DrainMove, message: string): void {
    const key = `${node.name} ${kind} ${request?.id ?? ""}`;
    const doing = kind === "release" ? "Marking" : "Draining";
    if (!this.warned.has(key)) this.onTrouble?.(`${doing} ${node.name}: ${message}`);
    this.warned.add(key);
  }

  private remember({ moves, out, queued, outForOthers }: DrainPlan, nowMs: number): void {
    const due = String(moves.flatMap(({ kind, node }) => (kind === "queue" ? [] : [kind, node.name])));
    if (due !== this.due.moves) this.due = { moves: due, sinceMs: nowMs };

    const seen: typeof this.seen = new Map();
    for (const { name, drain: mark } of [...out, ...outForOthers]) {
      if (!mark) continue;
      const last = this.seen.get(name);
      const isSameStep = last?.mark.id === mark.id && last.mark.step === mark.step;
      seen.set(name, { mark, sinceMs: isSameStep ? last.sinceMs : nowMs });
      if (isSameStep) continue;
      this.movedMs = nowMs;
      // Another driver may have finished what was in this one's way.
      if (mark.step === "drained") this.obstacles.delete(name);
    }
    this.seen = seen;
    for (const name of this.obstacles.keys())
      if (!seen.has(name) && !queued.some((node) => node.name === name)) this.obstacles.delete(name);
  }

  /** A node that is going back is never given up: its own wait ends, and it is best cordoned then. */
  private giveUpAtDeadline(nowMs: number, deadlineMs: number): void {
    const markOf = (name: string) => this.fleet.cluster.nodes.items.get(name)?.drain;
    const forwardRequestIdOf = (name: string) => {
      const request = this.fleet.reports.items.get(name)?.drain;
      return request?.step === "waiting" && !request.goingBack ? request.id : undefined;
    };
    for (const [name, { mark, untilMs }] of this.givenUp) {
      const isTriedAgain = (markOf(name) ?? mark).at !== mark.at;
      if (nowMs >= untilMs || isTriedAgain || forwardRequestIdOf(name) !== mark.id) this.givenUp.delete(name);
    }

    for (const [name, { mark, sinceMs }] of this.seen) {
      const obstacle = this.obstacles.get(name);
      if (!obstacle || forwardRequestIdOf(name) !== mark.id || this.givenUp.has(name)) continue;
      // If another driver has given it up, to begin again would keep both from ever reaching a deadline.
      const isGivenUpElsewhere = !markOf(name) && nowMs - Date.parse(mark.at) >= deadlineMs - CLOCK_ERROR_MS;
      if (nowMs - sinceMs < deadlineMs && !isGivenUpElsewhere) continue;
      const why = `${name} was not drained by the deadline. ${obstacle.message}`;
      this.givenUp.set(name, { mark, untilMs: nowMs + deadlineMs, why });
      this.onTrouble?.(why);
    }
  }

  private verdictOn({ out, overdue, queued, outForOthers }: DrainPlan): Answer | undefined {
    const [, blocked] = [...this.givenUp].find(([name]) => this.fleet.reports.items.get(name)?.side === "new") ?? [];
    if (blocked) return pause(blocked.why);
    if (out.length === overdue.length && queued.length === 0) return undefined;

    const drained = out.filter(({ drain }) => drain?.step === "drained");
    const draining = out.filter((node) => !drained.includes(node));
    const sentences = [
      draining.length > 0 && `Draining ${namesOf(draining)}.`,
      drained.length > 0 && `Cordoned until the change is done: ${namesOf(drained)}.`,
      queued.length > 0 && `Waiting for a turn: ${namesOf(queued)}.`,
      outForOthers.length > 0 && `Out of service for another record: ${namesOf(outForOthers)}.`,
      ...[...this.obstacles.values()]
        .sort((a, b) => Number(b.isRefusal) - Number(a.isRefusal))
        .slice(0, 2)
        .map(({ message }) => message),
    ];
    return wait(sentences.filter(Boolean).join(" "));
  }
}

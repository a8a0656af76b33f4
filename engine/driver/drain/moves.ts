// Makes one move of a drain. Each write of a Node is conditional on the version that the move was decided on.
import { listSome } from "../../base/text.js";
import { canaryStepOf, isOut, type DrainMark } from "../../fleet/drain-mark.js";
import type { FleetNode } from "../../fleet/node.js";
import { isWork, type Pod } from "../../fleet/pod.js";
import type { StrategySpec } from "../../record/strategy-schema.js";
import type { DrainSource, PodToEvict } from "../../store/store.js";
import type { Target } from "../../store/target.js";
import { hasPlace, type DrainFacts, type DrainMove } from "./plan.js";

/** What keeps a node from being empty. Pods that are on their way out are no trouble until the deadline. */
export interface Obstacle {
  readonly message: string;
  readonly isRefusal: boolean;
}

/** A pod made this long after the cordon came in spite of it, so evicting it would only bring another. */
const SCHEDULER_LAG_MS = 5000;

/** Why a drain leaves this pod where it is, whatever its disruption budget allows. */
export function whyNotEvicted({ name, kind, protection }: PodToEvict, strategy: StrategySpec): string | undefined {
  if (kind === "bare") return `No controller would replace ${name}, so it is for a person to delete.`;
  if (protection === undefined || strategy.evictProtectedPods) return undefined;
  return `${name} ${protection}. Move it yourself, or set "evictProtectedPods: true" in the strategy.`;
}

const names = (pods: readonly Pod[]) => listSome(pods.map(({ name }) => name));

/** The moves of one plan. */
export class Moves {
  private nodes: Promise<FleetNode[]> | undefined;

  constructor(
    private readonly target: Target,
    private readonly source: DrainSource,
    private readonly facts: DrainFacts,
    private readonly signal: AbortSignal,
  ) {}

  async make(move: DrainMove): Promise<Obstacle | undefined> {
    const { kind, node } = move;
    const isOurCordon = node.drain?.cordoned ?? false;
    if (kind === "queue") await this.mark(move, "queued", isOurCordon);
    if (kind === "claim") await this.mark(move, "claimed", isOurCordon);
    if (kind === "cordon" && (await this.mayCordon(move)))
      await this.mark(move, "draining", isOurCordon || !node.cordoned);
    if (kind === "release" && (canaryStepOf(node.drain) || (await this.isStillSo(move)))) await this.release(move);
    if (kind !== "evict") return undefined;

    const obstacle = await this.evict(move);
    if (!obstacle) await this.mark(move, "drained", isOurCordon);
    return obstacle;
  }

  private release(move: DrainMove): Promise<void> {
    const { node, keepAs } = move;
    if (!keepAs) return this.source.mark(node, undefined, this.signal);
    const cordons = keepAs === "testing" && (node.drain?.cordoned === true || !node.cordoned);
    return this.mark({ ...move, request: undefined }, keepAs, cordons);
  }

  private mark({ node, request }: DrainMove, step: DrainMark["step"], cordoned: boolean): Promise<void> {
    const { ref: record, attempt } = this.facts;
    const at = new Date(this.target.store.now()).toISOString();
    const mark = { record, attempt, id: request?.id ?? "", step, at, cordoned };
    return this.source.mark(node, mark, this.signal);
  }

  /** The watch of reports can be behind that of Nodes, and a mark must not be undone for a request that is past. */
  private async isStillSo({ node, request }: DrainMove): Promise<boolean> {
    const latest = (await this.target.store.report(this.target.ref, node.name))?.drain;
    return latest?.id === request?.id && latest?.step === request?.step;
  }

  /**
   * Claims are counted afresh after they were written. Of any nodes that are out together, the last to be cordoned
   * has then seen the marks of all the others, however many drivers and records there are.
   */
  private async mayCordon(move: DrainMove): Promise<boolean> {
    if (move.node.drain?.step !== "claimed") return this.isStillSo(move);
    const nodes = await (this.nodes ??= this.target.store.nodes?.list(this.signal));
    return hasPlace(move.node, nodes?.filter(({ drain }) => isOut(drain)) ?? [], this.facts);
  }

  /** One pass over the node's pods. Undefined if none is left that has to go. */
  private async evict({ node }: DrainMove): Promise<Obstacle | undefined> {
    const cordonedMs = Date.parse(node.drain?.at ?? "");
    const all = await this.source.podsOn(node.name, this.signal);
    const pods = all.filter((pod) => isWork(pod) && pod.createdMs <= cordonedMs + SCHEDULER_LAG_MS);
    const staying = pods.filter(({ state }) => state !== "terminating");

    const refusals = new Map<string, string>();
    for (const pod of staying) {
      if (refusals.has(pod.workload)) continue;
      const whyNot = whyNotEvicted(pod, this.facts.strategy);
      const refusal = whyNot ?? (await this.source.evict(pod, this.signal));
      if (refusal !== undefined) refusals.set(pod.workload, whyNot ?? `${pod.name} cannot be evicted. ${refusal}`);
    }
    const problems = [...refusals.values()].slice(0, 3);
    if (problems.length > 0) return { message: problems.join(" "), isRefusal: true };
    return pods.length > 0 ? { message: `Waiting for ${names(pods)} to stop.`, isRefusal: false } : undefined;
  }
}

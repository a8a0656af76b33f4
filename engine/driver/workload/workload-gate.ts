// Gathers the workload gate's evidence for one attempt, and stores its baseline. gates/workload/ does the judging.
import { messageOf, refused } from "../../base/errors.js";
import { sayOnce } from "../../base/say-once.js";
import { clip } from "../../base/text.js";
import type { Pod } from "../../fleet/pod.js";
import { firmWait, type Finding } from "../../gates/look.js";
import { abstain, fail, pause, wait, type Answer } from "../../gates/verdict.js";
import {
  baselineRef,
  decodeBaseline,
  encodeBaseline,
  leavesStageUnsampled,
  nextBaseline,
  planSample,
  type Baseline,
} from "../../gates/workload/baseline.js";
import { patienceOf, type Evidence, type JudgedNode, type PodList } from "../../gates/workload/evidence.js";
import { judgeWorkload, NO_MEMORY } from "../../gates/workload/judge.js";
import { describeLosses, lostSince, unexplainedLosses, withLosses } from "../../gates/workload/losses.js";
import { plannedResources } from "../../gates/workload/planned.js";
import { NOT_CHECKED } from "../../gates/workload/unchecked.js";
import { namesOf } from "../../health/node-health.js";
import { attemptId, type RolloutRecord, type SideName } from "../../record/record.js";
import { WORKLOAD } from "../../record/strategy-schema.js";
import { strategyOf } from "../../record/strategy.js";
import { filesOf } from "../../store/archive.js";
import { commit } from "../../store/commit.js";
import type { PodSource } from "../../store/store.js";
import { load, type Target } from "../../store/target.js";
import { isStopped, type GateContext, type Judge, type Request } from "../judge.js";
import { judgedNodes, restOfCluster } from "./judged-nodes.js";
import { listPodsOn, LostPods } from "./pod-cache.js";

/** Lists this much older than they should be are no evidence. */
const STALE_AFTER_MS = 30_000;
const MAX_WAITS_FOR_LOSSES = 3;
const RETRY_MS = 5000;
const NO_RIGHT = "this driver may not list and watch pods";

/** Whether a gate would judge this record: it is on a cluster, and its strategy does not turn the gate off. */
export function judgesWorkload({ store }: Target, record: RolloutRecord): boolean {
  return store.pods !== undefined && strategyOf(record).spec.workload !== false;
}

export class WorkloadGate implements Judge {
  private readonly lost: LostPods;
  private isWatching = false;
  private readonly warn = sayOnce((message) => this.context.onTrouble?.(message));
  /** The last gap in watching after which the sample's pods have been counted. */
  private countedGap: string | undefined;
  private memory = NO_MEMORY;
  private planned: ReadonlySet<string> | undefined;
  private baseline: Baseline | undefined;
  /** The cutoff at which the baseline was last read or written. At any other, another driver may have changed it. */
  private baselineCutoff: number | undefined;
  private lists: ReadonlyMap<string, PodList> = new Map();
  private listing: { readonly beganMs: number; isOver: boolean } | undefined;
  private listError: unknown;
  /** Set while the verdict is "fail": the nodes on the candidate, and how many of their pods it names as lost. */
  private failure:
    { readonly nodes: ReadonlySet<string>; readonly lostCount: number; readonly quietMs: number } | undefined;
  private storeFailure: { readonly error: unknown; readonly atMs: number } | undefined;

  constructor(private readonly context: GateContext) {
    this.lost = new LostPods(context.fleet.wakeup.notify);
  }

  /** Pods are listed in the background, so a slow list never delays a rollback. No slice goes out with no baseline. */
  async judge(request: Request): Promise<Finding | undefined> {
    const { record, entering = [], earlier } = request;
    const { target, use } = this.context;
    if (!judgesWorkload(target, record) || (use === "glance" && record.cutoff === 0)) return undefined;
    const answer = (await this.prepare(request)) ?? (await this.answer(request));
    const isHeldUp = isStopped([...earlier, answer]) || !(this.lost.synced || this.podsUnchecked);
    if (entering.length === 0 || use === "glance" || isHeldUp) return { ...answer, podsUnchecked: this.podsUnchecked };
    const names = new Set(entering);
    const asOld = (node: JudgedNode): JudgedNode => (names.has(node.name) ? { ...node, side: "old" } : node);
    const overtaken = await this.storeBaseline(request, this.nodesOf(request).map(asOld), names);
    return { ...(overtaken ?? answer), podsUnchecked: this.podsUnchecked };
  }

  /**
   * The gate fails at the first sign of harm, and a kubelet fails more pods until it has its old config back. So
   * after the rollback this waits for the losses to stop, and answers again with the full count if that rose.
   */
  async lastWord(signal: AbortSignal): Promise<Answer | undefined> {
    if (!this.failure) return undefined;
    const { nodes, lostCount, quietMs } = this.failure;
    let lost = this.lostOn(nodes);
    for (let waits = 0; waits < MAX_WAITS_FOR_LOSSES; waits++) {
      const countBefore = lost.length;
      await this.context.target.clock.sleep(quietMs, signal);
      lost = this.lostOn(nodes);
      if (lost.length === countBefore) break;
    }
    if (lost.length === lostCount) return undefined;
    this.context.onTrouble?.(describeLosses(lost));
    return withLosses(fail("The candidate cost pods."), lost);
  }

  private get isOneLook(): boolean {
    return this.context.use === "step" || this.context.use === "glance";
  }

  private get podsUnchecked(): boolean {
    return this.lost.isForbidden;
  }

  private get source(): PodSource {
    const { pods } = this.context.target.store;
    if (!pods) throw new Error("The workload gate was run on a store that has no pods.");
    return pods;
  }

  private lostOn(nodes: ReadonlySet<string>): Pod[] {
    return this.baseline ? lostSince(this.baseline, nodes, this.lost.all) : [];
  }

  /** Starts the watch and reads the baseline. Gives the reason to wait, or throws, if the evidence is not to be had. */
  private async prepare({ record, strategy, signal }: Request): Promise<Answer | undefined> {
    const { target, fleet, require = [] } = this.context;
    const attempt = attemptId(record) ?? "";
    if (!this.isWatching) void this.source.watchFailed(this.lost, signal);
    this.isWatching = true;
    if (!record.meta.new?.isMove && this.baselineCutoff !== record.cutoff) {
      this.baseline = decodeBaseline(await target.store.get(baselineRef(target.ref)), attempt) ?? this.baseline;
      this.baselineCutoff = record.cutoff;
    }
    const isReading = () => !this.lost.synced && this.lost.error === undefined;
    while (this.isOneLook && isReading() && !signal.aborted) await fleet.wakeup.wait(target.clock, 1000, signal);
    if (this.lost.synced) return undefined;
    if (isReading()) return wait("Reading the pods that have failed.");

    const lacking = (why: string) => refused("no-baseline", why, { next: "rollout doctor" });
    if (!this.lost.isForbidden) throw lacking(messageOf(this.lost.error));
    if ([...require, ...(strategy.spec.require ?? [])].includes(WORKLOAD))
      throw lacking(`The gate is required, and ${NO_RIGHT}.`);
    if (this.baseline?.podsChecked && record.cutoff > 0)
      throw lacking(`Pods were checked when this stage began, and ${NO_RIGHT}.`);
    this.warn(`Going on with ${NOT_CHECKED}: ${NO_RIGHT}. See: rollout doctor`);
    return undefined;
  }

  private nodesOf({ record, health }: Request): JudgedNode[] {
    const cluster = this.context.fleet.cluster.nodes.items;
    return [
      ...judgedNodes(record, health, cluster),
      ...(record.meta.new?.isMove ? restOfCluster(health, cluster) : []),
    ];
  }

  private evidence({ record, progress }: Request, nodes: readonly JudgedNode[], lists: Evidence["lists"]): Evidence {
    return {
      nowMs: this.context.target.store.now(),
      startedMs: Date.parse(record.meta.started ?? progress.entered) || 0,
      nodes,
      lost: this.podsUnchecked ? undefined : this.lost.all,
      lists: this.podsUnchecked ? new Map() : lists,
    };
  }

  /** Each try lists the pods of many nodes, so a failure stands for a while before it is tried again. */
  private async storeBaseline(...call: Parameters<WorkloadGate["listAndStore"]>): Promise<Answer | undefined> {
    const atMs = this.context.target.store.now();
    if (this.storeFailure && atMs - this.storeFailure.atMs < RETRY_MS) throw this.storeFailure.error;
    return this.listAndStore(...call).catch((error: unknown) => {
      this.storeFailure = { error, atMs };
      throw error;
    });
  }

  private async listAndStore(
    request: Request,
    nodes: readonly JudgedNode[],
    entering: ReadonlySet<string>,
  ): Promise<Answer | undefined> {
    const { record, signal } = request;
    const plan = planSample(this.baseline, nodes, entering);
    const toList = this.podsUnchecked ? [] : plan.fresh.map(({ name }) => name);
    const lists = await listPodsOn(this.source, toList, this.context.target.store.now(), signal);
    const evidence = this.evidence(request, nodes, lists);
    const overtaken = await this.keep(
      record,
      nextBaseline(attemptId(record) ?? "", this.baseline, evidence, { entering, plan }),
    );
    if (overtaken) return overtaken;
    // An older list of a fresh node must not be compared with its new baseline.
    this.lists = new Map([...this.lists, ...lists]);
    return undefined;
  }

  /** No other process goes on with a move, so its baseline is not stored. */
  private async keep(record: RolloutRecord, baseline: Baseline): Promise<Answer | undefined> {
    const { target, use } = this.context;
    if (use !== "glance" && !record.meta.new?.isMove) {
      // If another driver has sent the slice meanwhile, these lists may show its harm as the "before".
      const { record: latest } = await load(target);
      if (latest.cutoff !== record.cutoff || attemptId(latest) !== attemptId(record))
        return wait("Another driver has moved the record.");
      await commit({ ...target, ref: baselineRef(target.ref) }, (current) => ({
        write: encodeBaseline(target.ref, baseline, current),
        result: undefined,
      }));
    }
    this.baseline = baseline;
    return undefined;
  }

  private async answer(request: Request): Promise<Answer> {
    const { record, strategy, health, signal } = request;
    if (record.cutoff === 0) return abstain("No node runs the candidate.");

    const nodes = this.nodesOf(request);
    const hasGainedRight = !this.podsUnchecked && !this.baseline?.podsChecked;
    if (!this.baseline || hasGainedRight || leavesStageUnsampled(this.baseline, nodes)) {
      const overtaken = await this.storeBaseline(request, nodes, new Set());
      if (overtaken) return overtaken;
    }
    const { baseline } = this;
    if (!baseline) return wait("There is no baseline yet.");

    if (this.isOneLook && !this.podsUnchecked) await this.list(baseline, signal);
    const bakeEndsMs = request.bakingSinceMs === undefined ? undefined : request.bakeEndsMs;
    const files = (side: SideName) => filesOf(this.context.target, record, side);
    const planned = (this.planned ??= plannedResources(await files("old"), await files("new")));
    const evidence = this.evidence(request, nodes, this.lists);
    const judged = judgeWorkload({ ...evidence, baseline, strategy, planned, bakeEndsMs }, this.memory);
    this.memory = judged.memory;
    if (this.podsUnchecked) return judged.answer;

    const { listEveryMs } = patienceOf(strategy);
    this.failure = undefined;
    if (judged.answer.outcome === "fail") {
      const names = new Set(namesOf(health.new));
      this.failure = { nodes: names, lostCount: this.lostOn(names).length, quietMs: listEveryMs };
      return judged.answer;
    }
    const lastMs = this.listing?.beganMs ?? -Infinity;
    const dueMs = Math.min(lastMs + listEveryMs, judged.dueMs > lastMs ? judged.dueMs : Infinity);
    if (evidence.nowMs >= dueMs && this.listing?.isOver !== false) void this.list(baseline, signal);

    if (this.listError !== undefined) return firmWait(clip(messageOf(this.listError), 500));
    const isStale = ({ node }: { node: string }) =>
      evidence.nowMs - (this.lists.get(node)?.atMs ?? -Infinity) > listEveryMs + STALE_AFTER_MS;
    if (baseline.sample.some(isStale)) return wait("Listing pods.");
    return (await this.judgeGap(request, baseline, evidence)) ?? judged.answer;
  }

  /** Once after each gap in watching a stage. */
  private async judgeGap({ record, progress, unwatchedUntil = "" }: Request, baseline: Baseline, evidence: Evidence) {
    if (this.isOneLook || unwatchedUntil <= progress.entered || unwatchedUntil === this.countedGap) return undefined;
    const found = unexplainedLosses(baseline, evidence);
    if (found) await this.keep(record, found.baseline);
    this.countedGap = unwatchedUntil;
    return found && pause(found.reason);
  }

  private async list(baseline: Baseline, signal: AbortSignal): Promise<void> {
    const listing = { beganMs: this.context.target.store.now(), isOver: false };
    this.listing = listing;
    try {
      const names = baseline.sample.map(({ node }) => node);
      const lists = await listPodsOn(this.source, names, listing.beganMs, signal);
      if (this.baseline === baseline) this.lists = lists;
      this.listError = undefined;
    } catch (error) {
      this.listError = error;
    }
    listing.isOver = true;
    this.context.fleet.wakeup.notify();
  }
}

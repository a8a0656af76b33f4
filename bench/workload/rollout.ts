// One rollout with the default strategy, on a simulated cluster. The sample, the baseline and every verdict come
// from the real gate.
import { nextBaseline, planSample, type Baseline } from "../../engine/gates/workload/baseline.js";
import { patienceOf, type Evidence, type JudgedNode } from "../../engine/gates/workload/evidence.js";
import { judgeWorkload, NO_MEMORY } from "../../engine/gates/workload/judge.js";
import { resolveStrategy } from "../../engine/record/strategy.js";
import { Random } from "../../test/simulation/random.js";
import { BusyCluster, MINUTE, SECOND, type Harm, type Shape } from "./busy-cluster.js";

const STRATEGY = resolveStrategy({});
const STAGES = [0.01, 0.05, 0.25, 0.5, 1];
const { listEveryMs } = patienceOf(STRATEGY);
const APPLY_MS = 15 * SECOND;
/** A driver looks more often. This is what makes thousands of rollouts affordable. */
const MID_BAKE_LOOK_MS = MINUTE;
const WELL = { allocatable: { pods: 110 }, problems: {} };
const UNDER_PRESSURE = { ...WELL, problems: { MemoryPressure: 0 } };

export interface Outcome {
  /** The stage, from 1, in which the gate failed the rollout or held it past its deadline. Infinity if it did not. */
  readonly stoppedIn: number;
  readonly reason: string;
  readonly tookMs: number;
}

export function rollOut(seed: number, shape: Shape, harm: Harm): Outcome {
  const cluster = new BusyCluster(shape, harm, new Random(Math.imul(seed + 1, 0x2545f491)));
  const updatedMs: number[] = [];
  let [nowMs, stageFrom, memory] = [0, 0, NO_MEMORY];
  let baseline: Baseline | undefined;

  function evidence(listed: readonly string[]): Evidence {
    const nodes = cluster.names.map((name, index): JudgedNode => ({
      name,
      zone: cluster.zoneOf(name),
      side: index < updatedMs.length ? "new" : "old",
      passedEarlier: index < stageFrom,
      progress: (updatedMs[index] ?? 0) <= nowMs ? "updated" : "pending",
      status: cluster.hasPressure(name, nowMs) ? UNDER_PRESSURE : WELL,
    }));
    const lists = new Map(listed.map((name) => [name, { atMs: nowMs, pods: cluster.podsOn(name, nowMs) }]));
    return { nowMs, startedMs: 0, nodes, lost: cluster.lost(nowMs), lists };
  }

  function sendSlice(to: number): Baseline {
    const entering = new Set(cluster.names.slice(updatedMs.length, to));
    const plan = planSample(baseline, evidence([]).nodes, entering);
    const next = nextBaseline("1", baseline, evidence(plan.fresh.map(({ name }) => name)), { entering, plan });
    for (const name of entering) {
      cluster.restartKubelet(name, nowMs + APPLY_MS / 2);
      updatedMs.push(nowMs + APPLY_MS);
    }
    return next;
  }

  /** Looks until the gate lets the rollout go on. Gives the reason if it never does. */
  function watch(baseline: Baseline, bakeEndsMs: number | undefined): string | undefined {
    const deadlineMs = (bakeEndsMs ?? nowMs) + STRATEGY.deadlineMs;
    for (;;) {
      const isInMidBake = bakeEndsMs !== undefined && nowMs > bakeEndsMs - 9 * MINUTE && nowMs < bakeEndsMs - MINUTE;
      nowMs += isInMidBake ? MID_BAKE_LOOK_MS : listEveryMs;
      const seen = evidence(baseline.sample.map(({ node }) => node));
      const facts = { ...seen, baseline, strategy: STRATEGY, planned: new Set<string>(), bakeEndsMs };
      const { answer, memory: next } = judgeWorkload(facts, memory);
      memory = next;
      if (answer.outcome === "fail" || nowMs > deadlineMs) return answer.reason;
      if (answer.outcome !== "wait" && nowMs >= (bakeEndsMs ?? 0)) return undefined;
    }
  }

  for (const [index, share] of STAGES.entries()) {
    stageFrom = updatedMs.length;
    const goal = Math.max(stageFrom + 1, Math.round(share * shape.nodes));
    while (updatedMs.length < goal) {
      baseline = sendSlice(Math.min(goal, updatedMs.length + Math.ceil(shape.nodes / 10)));
      const reason = watch(baseline, updatedMs.length === goal ? nowMs + APPLY_MS + STRATEGY.bakeMs : undefined);
      if (reason !== undefined) return { stoppedIn: index + 1, reason, tookMs: nowMs };
    }
  }
  return { stoppedIn: Infinity, reason: "", tookMs: nowMs };
}

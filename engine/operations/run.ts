import type { StrategySpec } from "../record/strategy-schema.js";
import { needsMetrics } from "../driver/metric-gates.js";
import { reconcile, type Driven, type DriveOptions } from "../driver/reconcile.js";
import { refused } from "../base/errors.js";
import { attemptId } from "../record/record.js";
import { storedProgress } from "../record/state.js";
import { stageAt } from "../fleet/stages.js";
import { describeDroppedGates, mergeStrategy, resolveStrategy, strategyOf } from "../record/strategy.js";
import { amend, requireCandidate, requireSeals, withProgress } from "../record/transitions.js";
import type { Target } from "../store/target.js";
import { writerFor } from "../store/writer.js";
import { change, type WriteOptions } from "./change.js";
import { requireSamePins } from "./pinning.js";

export interface RunOptions
  extends
    Pick<WriteOptions, "expect" | "message">,
    Pick<DriveOptions, "metrics" | "gates" | "testImage" | "signal" | "onStatus" | "onTrouble"> {
  /** Laid over the attempt's strategy and stored, so that whoever drives next goes on the same way. */
  readonly strategy?: StrategySpec | undefined;
}

export function requireMetrics(spec: StrategySpec, metrics: RunOptions["metrics"], verb: string): void {
  if (metrics || !needsMetrics(spec)) return;
  throw refused("no-prometheus", "The strategy needs Prometheus, and a record never holds its address.", {
    next: `rollout ${verb} --prometheus URL`,
  });
}

/** Drives every stage through the gates. Resolves with how it ended; a rollback or a pause is not thrown. */
export async function run(target: Target, options: RunOptions = {}): Promise<Driven> {
  const writer = writerFor(target, { message: options.message });
  const { before, after } = await change(writer, options.expect, (record) => {
    requireCandidate(record);
    const rollingBack = record.state.name === "rolling-back";
    if (!rollingBack) requireSeals(record);
    const stored = strategyOf(record).spec;
    const spec = mergeStrategy(stored, options.strategy);
    requireSamePins(stored, spec);
    if (!rollingBack) requireMetrics(spec, options.metrics, "run");
    if (record.sealed && JSON.stringify(spec) === JSON.stringify(stored)) return record;
    const [amended, progress] = [amend(record, { strategy: spec }), storedProgress(record)];
    if (!progress || JSON.stringify(spec.stages) === JSON.stringify(stored.stages)) return amended;
    return withProgress(amended, { ...progress, stage: stageAt(resolveStrategy(spec), progress.goal, undefined) });
  });
  const dropped = describeDroppedGates(strategyOf(before).spec, strategyOf(after).spec);
  if (dropped !== undefined) options.onTrouble?.(dropped);
  const { metrics, gates, testImage, signal, onStatus, onTrouble } = options;
  const driving = { attempt: attemptId(after), metrics, gates, testImage, signal, onStatus, onTrouble };
  return (await reconcile(writer, driving)).driven;
}

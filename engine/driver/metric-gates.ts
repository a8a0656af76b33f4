// The gates that ask Prometheus, as a strategy describes them.
import type { StrategySpec } from "../record/strategy-schema.js";
import { judgeAlerts, judgeComparison, judgeThreshold } from "../gates/metric-gates.js";
import { expand, firingAlerts, type Metrics } from "../gates/promql.js";
import { abstain, type Gate } from "../gates/verdict.js";

/** A strategy that gains a query while it is being driven must wait, not pass for want of a server to ask. */
const NO_METRICS: Metrics = {
  query: () => Promise.reject(new Error("This driver was not given --prometheus.")),
};

export function needsMetrics(spec: StrategySpec): boolean {
  return spec.evidence === "metrics" || [spec.queries, spec.alerts, spec.compare].some((gates) => gates?.length);
}

/** `stageAgeMs` is how long ago the stage began, or was resumed: the moment that "before" means. */
export function metricGates(spec: StrategySpec, metrics = NO_METRICS, stageAgeMs = 0): Gate[] {
  const thresholds = (spec.queries ?? []).map((query): Gate => ({
    name: query.name,
    judge: async ({ nodes }, signal) =>
      judgeThreshold(query, await metrics.query(expand(query.query, nodes), { signal })),
  }));
  const alerts = (spec.alerts ?? []).map((alert): Gate => ({
    name: alert.name ?? "alerts",
    judge: async (_, signal) =>
      judgeAlerts(
        await metrics.query(firingAlerts(alert.name, alert.labels), { signal }),
        await metrics.query("count(up)", { signal }),
      ),
  }));
  const comparisons = (spec.compare ?? []).map((comparison): Gate => ({
    name: comparison.name,
    async judge({ nodes, baked }, signal) {
      const query = expand(comparison.query, nodes);
      const [now, before] = await Promise.all([0, stageAgeMs].map((agoMs) => metrics.query(query, { signal, agoMs })));
      const answer = judgeComparison(comparison, nodes, now ?? [], before ?? []);
      // Earlier looks are only shown: each one that could fail the stage would add to the false alarms.
      return baked ? answer : { ...abstain("Judged at the end of the bake."), compared: answer.compared };
    },
  }));
  return [...thresholds, ...alerts, ...comparisons];
}

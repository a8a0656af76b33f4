import * as v from "valibot";
import { ReportSchema, type HeardReport } from "../record/report.js";
import { literal, type Metrics } from "../gates/promql.js";
import { formatRef, type Ref } from "../record/record.js";

/** Scrapes come on Prometheus's schedule, not the agent's. A minute is its default. */
const SCRAPE_MS = 60_000;

/** Reports as the agents' `hashroll_agent_info` metric tells them, for agents that have no rights to write one. */
export async function reportsFromMetrics(
  metrics: Metrics,
  ref: Ref,
  nowMs: number,
  signal: AbortSignal,
): Promise<HeardReport[]> {
  const ages = await metrics.query(`time() - timestamp(hashroll_agent_info{record=${literal(formatRef(ref))}})`, {
    signal,
  });
  // Oldest first, so that a node's latest series is the one that a map by node keeps.
  return ages
    .filter(({ value }) => value >= 0)
    .sort((a, b) => b.value - a.value)
    .flatMap(({ labels, value }) => {
      const node = labels.agent_node;
      const message = labels.reason === undefined ? undefined : `${labels.reason} (the agent's log has the details)`;
      const report = v.safeParse(ReportSchema, {
        ...labels,
        node,
        message,
        drift: labels.drifted === "true" ? ["files"] : undefined,
        format: 1,
        everyMs: SCRAPE_MS,
      });
      return report.success ? { ...report.output, heardMs: nowMs - value * 1000 } : [];
    });
}

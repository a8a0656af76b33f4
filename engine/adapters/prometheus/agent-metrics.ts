import { Counter, Gauge, Registry } from "prom-client";
import type { Agent, AgentEvent } from "../../agent/agent.js";
import { formatRef } from "../../record/record.js";

/** A driver reads `hashroll_agent_info` in place of reports, so its labels are a report's fields, less the free text. */
export function agentMetrics(latest: () => Agent["latest"]) {
  const registry = new Registry();
  new Gauge({
    name: "hashroll_agent_info",
    help: "The node's state, the side and attempt it is about, and the revision that the node runs.",
    // Not "node": scrape configs commonly add that label, and ours would be renamed.
    labelNames: ["record", "agent_node", "state", "side", "attempt", "revision", "reason", "drifted", "version"],
    registers: [registry],
    collect() {
      this.reset();
      const current = latest();
      if (!current) return;
      const { node, state, side = "", attempt = "", revision = "", reason = "", drift, version } = current.report;
      const record = formatRef(current.ref);
      const drifted = String(drift !== undefined);
      this.set({ record, agent_node: node, state, side, attempt, revision, reason, drifted, version }, 1);
    },
  });
  const events = new Counter({
    name: "hashroll_agent_events_total",
    help: "What the agent has logged, by kind: applied, failed, drift, and trouble with its source or its report.",
    labelNames: ["event"],
    registers: [registry],
  });
  for (const event of ["applied", "failed", "drift", "source", "report"]) events.inc({ event }, 0);
  return { registry, count: ({ event }: AgentEvent) => events.inc({ event }) };
}

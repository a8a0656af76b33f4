import { Counter, Gauge, Registry } from "prom-client";
import { NODE_STATES } from "../../health/node-health.js";
import { formatRef, type RolloutRecord } from "../../record/record.js";
import { PHASES } from "../../record/state.js";
import type { GitStatus } from "../../status/git.js";
import type { Status } from "../../status/status.js";

export interface ControllerState {
  readonly isLeader: boolean;
  readonly webhookIsFailing: boolean;
  readonly records: readonly { readonly record: RolloutRecord; readonly status: Status }[];
  /** By namespace/name. */
  readonly git?: ReadonlyMap<string, GitStatus> | undefined;
  readonly missing?: ReadonlyMap<string, boolean> | undefined;
}

/** The alerts and the Grafana dashboard in deploy/ use these. `read` is called once for each scrape. */
export function controllerMetrics(read: () => ControllerState) {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const ofRecord = (name: string, help: string, ...labelNames: string[]) =>
    gauge(`hashroll_rollout_${name}`, help, "record", ...labelNames);
  const gauges = {
    percent: ofRecord("percent", "The record's percentage."),
    phase: ofRecord("phase", "1 for the record's phase, else 0.", "phase"),
    nodes: ofRecord("nodes", "Nodes by state.", "state"),
    problemNode: ofRecord("problem_node", "1 for each of the worst few nodes.", "agent_node", "state"),
    waiting: ofRecord("waiting", "1 for each thing that the rollout waits for.", "reason"),
    rolledBack: ofRecord("rollback_timestamp_seconds", "When the record was last rolled back."),
    gitRefused: ofRecord("git_refused", "1 while what Git has for the record is refused."),
    missing: ofRecord("missing", "1 while the record has been deleted, and its copy remains."),
    leader: gauge("hashroll_controller_leader", "1 while this controller is the leader."),
    webhookFailing: gauge("hashroll_controller_webhook_failing", "1 while a notice waits to be sent again."),
  };
  const events = new Counter({
    name: "hashroll_controller_events_total",
    help: "What the controller has logged, by kind.",
    labelNames: ["event"],
    registers: [registry],
  });

  function setRecord({ record: { meta }, status }: ControllerState["records"][number]): void {
    const record = formatRef(status);
    gauges.percent.set({ record }, status.percent);
    for (const phase of PHASES) gauges.phase.set({ record, phase }, Number(status.phase === phase));
    for (const state of NODE_STATES) if (status.actual) gauges.nodes.set({ record, state }, status.actual[state]);
    for (const { node, state } of status.problems) gauges.problemNode.set({ record, agent_node: node, state }, 1);
    for (const { kind } of status.waits) gauges.waiting.set({ record, reason: kind }, 1);
    const rollback = meta.events.findLast(({ action }) => action === "rollback" || action === "rolled-back");
    if (rollback) gauges.rolledBack.set({ record }, Date.parse(rollback.at) / 1000);
  }

  async function metrics(): Promise<string> {
    const { isLeader, webhookIsFailing, records, git = [], missing = [] } = read();
    for (const each of Object.values(gauges)) each.reset();
    gauges.leader.set(Number(isLeader));
    gauges.webhookFailing.set(Number(webhookIsFailing));
    records.forEach(setRecord);
    for (const [record, { outcome }] of git) gauges.gitRefused.set({ record }, Number(outcome === "refused"));
    for (const [record, isMissing] of missing) gauges.missing.set({ record }, Number(isMissing));
    return registry.metrics();
  }

  return { page: { contentType: registry.contentType, metrics }, count: (event: string) => events.inc({ event }) };
}

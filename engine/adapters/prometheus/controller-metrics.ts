import { Counter, Gauge, Registry } from "prom-client";
import { formatRef, phaseOf, PHASES, type RolloutRecord } from "../../record/record.js";
import { percentOf } from "../../record/share.js";
import type { Status } from "../../status/status.js";
import { NODE_STATES } from "../../health/node-health.js";

export function controllerMetrics() {
  const registry = new Registry();
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const percent = gauge("hashroll_rollout_percent", "The record's percentage.", "record");
  const phase = gauge("hashroll_rollout_phase", "1 for the record's phase, else 0.", "record", "phase");
  const nodes = gauge("hashroll_rollout_nodes", "Nodes by state, while the record is driven.", "record", "state");
  return {
    registry,
    leader: gauge("hashroll_controller_leader", "1 while this controller is the leader."),
    events: new Counter({
      name: "hashroll_controller_events_total",
      help: "What the controller has logged, by kind.",
      labelNames: ["event"],
      registers: [registry],
    }),
    onRecords: (records: ReadonlyMap<string, RolloutRecord>) => {
      for (const each of [percent, phase, nodes]) each.reset();
      for (const [record, value] of records) {
        percent.set({ record }, percentOf(value.cutoff));
        for (const name of PHASES) phase.set({ record, phase: name }, Number(phaseOf(value) === name));
      }
    },
    onStatus: (status: Status) => {
      for (const state of NODE_STATES) nodes.set({ record: formatRef(status), state }, status.actual?.[state] ?? 0);
    },
  };
}

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { controllerMetrics } from "../../engine/adapters/prometheus/controller-metrics.js";
import { describeWith } from "../support/describe-with.js";
import { runProcess, tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";
import { tool } from "../support/tools.js";

const RULES = join(ROOT, "deploy/prometheus/alerts.yaml");

// One sample a minute, in promtool's notation: "1x9" is ten ones, "_x9" nine gaps, and "0+1x9" counts from 0 to 9.
const phase = (name: string, values = "1x90") => [`hashroll_rollout_phase{record="r",phase="${name}"}`, values];
const waiting = (reason: string, values = "1x90") => [
  `hashroll_rollout_waiting{record="r",reason="${reason}"}`,
  values,
];
const nodes = (state: string, values: string) => [`hashroll_rollout_nodes{record="r",state="${state}"}`, values];
const problem = (node: string, state: string, values: string) => [
  `hashroll_rollout_problem_node{record="r",agent_node="${node}",state="${state}"}`,
  values,
];
const percent = (values: string) => ['hashroll_rollout_percent{record="r"}', values];
const ROLLED_BACK_AT_START = ['hashroll_rollout_rollback_timestamp_seconds{record="r"}', "0x90"];
const LEADER = "hashroll_controller_leader";

/** A situation, its series, and every alert that fires at some of its minutes. */
const CASES = [
  ["all is well", [phase("stable"), phase("paused", "0x90"), nodes("holding", "0x90")], { 60: [] }],
  ["a rollback that is left alone", [phase("rolled-back"), ROLLED_BACK_AT_START], { 1: ["RolledBack"], 61: [] }],
  ["a rollback and a retry", [phase("rolled-back", "1x9 0x80"), ROLLED_BACK_AT_START], { 9: ["RolledBack"], 10: [] }],
  ["a pause", [phase("paused", "1x29 0x60"), waiting("resume", "1x29 stale")], { 10: [], 20: ["Paused"], 31: [] }],
  [
    "a pause across a change of leader",
    [
      ['hashroll_rollout_phase{record="r",phase="paused",pod="a"}', "1x9 stale"],
      ['hashroll_rollout_phase{record="r",phase="paused",pod="b"}', "_x10 1x80"],
    ],
    { 16: ["Paused"] },
  ],
  ["a rollback in slices", [phase("paused"), waiting("rollback"), percent("90-1x90")], { 60: [] }],
  ["a rollback that stalls", [phase("paused"), waiting("rollback"), percent("5x90")], { 40: ["Stuck"] }],
  [
    "a gate that waits",
    [phase("progressing"), waiting("gates"), percent("5x49 25x40")],
    { 25: [], 40: ["Stuck"], 51: [] },
  ],
  ["a long bake", [phase("progressing"), waiting("bake"), percent("5x90")], { 80: [] }],
  ["a closed window", [phase("progressing"), waiting("window"), percent("5x90")], { 80: [] }],
  ["slow slices", [phase("progressing"), waiting("gates"), percent("0+1x90")], { 80: [] }],
  ["a dead driver", [phase("progressing"), waiting("driver"), percent("5x90")], { 10: [], 60: ["NoDriver"] }],
  ["no leader", [[LEADER, "1x9 0x19 1x60"]], { 12: [], 20: ["NoController"], 31: [] }],
  ["no controller", [[LEADER, "1x9 stale"]], { 20: ["NoController"] }],
  ["holding nodes", [nodes("holding", "2x29 0x60")], { 10: [], 20: ["NodesHolding"], 31: [] }],
  ["drifted nodes", [nodes("drifted", "2x29 0x60")], { 10: [], 20: ["NodesDrifted"], 31: [] }],
  [
    "a node that falls silent between rollouts",
    [phase("stable"), problem("n1", "silent", "1x29 stale")],
    { 10: [], 20: ["NodeUnhealthy"], 31: [] },
  ],
  [
    "a node that fails between rollouts, and then falls silent",
    [phase("stable"), problem("n1", "unhealthy", "1x9 stale"), problem("n1", "silent", "_x10 1x80")],
    { 10: [], 16: ["NodeUnhealthy"] },
  ],
  [
    "nodes that join one after another, each silent until its agent starts",
    [
      nodes("silent", "1x90"),
      problem("n1", "silent", "1x9 stale"),
      problem("n2", "silent", "_x8 1x9 stale"),
      problem("n3", "silent", "_x16 1x9 stale"),
    ],
    { 16: [], 24: [] },
  ],
  ["a node that was skipped", [problem("n1", "skipped", "1x90")], { 60: [] }],
  ["a refused commit", [['hashroll_rollout_git_refused{record="r"}', "1x9 0x80"]], { 6: ["GitRefused"], 11: [] }],
  ["a deleted record", [['hashroll_rollout_missing{record="r"}', "1x9 0x80"]], { 1: [], 3: ["RecordMissing"], 11: [] }],
  ["a dead webhook", [["hashroll_controller_webhook_failing", "1x29 0x60"]], { 20: ["WebhookFailing"], 31: [] }],
] as const;

function unitTestOf([name, given, firing]: (typeof CASES)[number]) {
  const series = given.some(([each]) => each === LEADER) ? given : [...given, [LEADER, "1x90"]];
  return {
    name,
    interval: "1m",
    input_series: series.map(([series, values]) => ({ series, values })),
    promql_expr_test: Object.entries(firing).map(([minute, alerts]) => ({
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: `${minute}m`,
      exp_samples: alerts.map((alert) => ({ labels: `{alertname="Hashroll${alert}"}`, value: 1 })),
    })),
  };
}

describeWith(["promtool"], "the alert rules", () => {
  test("fire and clear as they should", async () => {
    const path = join(tempDir("alerts"), "tests.json");
    writeFileSync(path, JSON.stringify({ rule_files: [RULES], tests: CASES.map(unitTestOf) }));
    const { code, stdout, stderr } = await runProcess(tool("promtool"), ["test", "rules", path]);
    expect(code, stdout + stderr).toBe(0);
  });

  test("each have a case, and name only metrics that the controller serves", async () => {
    const [{ rules }] = load(readFileSync(RULES, "utf8")).groups;
    const tested = CASES.flatMap(([, , firing]) => Object.values(firing).flat()).map((alert) => `Hashroll${alert}`);
    expect(new Set(tested)).toEqual(new Set(rules.map(({ alert }) => alert)));

    const page = await controllerMetrics(() => ({
      isLeader: true,
      webhookIsFailing: false,
      records: [],
    })).page.metrics();
    for (const name of rules.flatMap(({ expr }) => expr.match(/hashroll_\w+/g)))
      expect(page).toContain(`TYPE ${name} `);
  });
});

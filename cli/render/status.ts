import { formatDuration } from "../../engine/base/duration.js";
import { shortRevision } from "../../engine/record/files.js";
import { formatRef, type Phase } from "../../engine/record/record.js";
import type { Outcome } from "../../engine/gates/verdict.js";
import type { StageView } from "../../engine/status/stages.js";
import type { Status } from "../../engine/status/status.js";
import { NODE_STATES, type NodeState } from "../../engine/health/node-health.js";
import {
  bold,
  count,
  cyan,
  dim,
  green,
  red,
  styled,
  table,
  yellow,
  type Line,
  type Span,
  type Style,
} from "./lines.js";
import { warning } from "./terminal.js";

const PHASE_STYLES: Record<Phase, Style> = {
  stable: "green",
  progressing: "cyan",
  paused: "yellow",
  "rolled-back": "red",
};
const OUTCOME_STYLES: Record<Outcome, Style> = {
  abstain: "dim",
  pass: "green",
  wait: "cyan",
  pause: "yellow",
  fail: "red",
};
const STATE_STYLES: Record<NodeState, Style> = {
  updated: "green",
  pending: "cyan",
  failed: "red",
  unhealthy: "yellow",
  holding: "yellow",
  silent: "yellow",
  drifted: "yellow",
};
const BAR_WIDTH = 30;

export const phaseSpan = (phase: Phase) => styled(PHASE_STYLES[phase])(phase);
export const stateSpan = (state: NodeState) => styled(STATE_STYLES[state])(state);
const field = (label: string, ...value: Span[]): Line => [dim(label.padEnd(8)), ...value];
const joined = (spans: readonly Span[], separator: string) =>
  spans.flatMap((span, index) => (index > 0 ? [separator, span] : [span]));

function bar({ nodes, actual, percent }: Status): Span[] {
  const cells = (share: number) => Math.min(Math.ceil(share * BAR_WIDTH), share < 1 ? BAR_WIDTH - 1 : BAR_WIDTH);
  const wanted = cells(nodes?.total ? nodes.new / nodes.total : percent / 100);
  const running = actual && nodes?.total ? cells(actual.runningNew / nodes.total) : wanted;
  const done = Math.min(wanted, running);
  const moving = Math.max(wanted, running) - done;
  return [green("█".repeat(done)), cyan("▒".repeat(moving)), dim("·".repeat(BAR_WIDTH - done - moving))];
}

function stageSpan({ percent, state, approve }: StageView): Span {
  if (state === "ahead") return dim(`${percent}%${approve ? "(approval)" : ""}`);
  return state === "done" ? green(`${percent}%`) : bold(`[${percent}%]`);
}

function candidateLines(status: Status): Line[] {
  if (!status.new) return [];
  const { nodes, stages, driver } = status;
  const bakeLeftMs = stages.find(({ state }) => state === "current")?.bakeLeftMs;
  const target = nodes
    ? ` ${count(nodes.new)} of ${count(nodes.total)} on new, ${count(nodes.old)} on old`
    : " the fleet is not known";
  const driverAgeMs = driver ? Date.parse(status.at) - Date.parse(driver.at) : 0;
  return [
    field(
      "New",
      shortRevision(status.new.revision),
      dim(`  attempt ${status.attempt}, salt ${status.salt}${status.auto ? ", auto" : ""}`),
    ),
    field("Target", ...bar(status), target),
    ...(stages.length > 0
      ? [
          field(
            "Stages",
            ...joined(stages.map(stageSpan), " → "),
            bakeLeftMs ? `  bakes ${formatDuration(Math.ceil(bakeLeftMs / 1000) * 1000)} more` : "",
          ),
        ]
      : []),
    ...(driver
      ? [field("Driver", driverAgeMs > 60_000 ? `none for ${formatDuration(driverAgeMs)}` : driver.activity)]
      : []),
  ];
}

export function renderStatus(status: Status): Line[] {
  const { phase, percent, nodes, actual, reason, gates, problems } = status;
  const states = NODE_STATES.toReversed().filter((state) => actual?.[state]);
  const tallies = states.map((state) => styled(STATE_STYLES[state])(`${count(actual?.[state] ?? 0)} ${state}`));
  const unlisted = actual && nodes ? nodes.total - actual.updated - actual.pending - problems.length : 0;
  const gateRows = gates.map(({ gate, outcome, reason: why }) => [styled(OUTCOME_STYLES[outcome])(outcome), gate, why]);
  return [
    [bold(formatRef(status)), dim(` in ${status.location}`)],
    field(
      "Phase",
      phaseSpan(phase),
      status.new ? ` at ${percent}%` : nodes ? ` on ${count(nodes.total)} node${nodes.total === 1 ? "" : "s"}` : "",
    ),
    ...(reason ? [field("Reason", (phase === "rolled-back" ? red : yellow)(reason.message))] : []),
    field("Old", shortRevision(status.old.revision)),
    ...candidateLines(status),
    field("Actual", ...(actual ? joined(tallies, ", ") : [dim("no agent has reported")])),
    ...(gates.length > 0 && phase === "progressing" ? ["", ...table(gateRows, { indent: "  " })] : []),
    ...(problems.length > 0
      ? [
          "",
          ...table(
            problems.map(({ node, side, state, message }) => [stateSpan(state), `${node} (${side} side): ${message}`]),
            { indent: "  " },
          ),
        ]
      : []),
    ...(unlisted > 0 ? [[dim(`  and ${count(unlisted)} more`)]] : []),
    ...status.warnings.map(warning),
  ];
}

import { describeFreeze, formatRef, listSome, plural, shortRevision } from "../../engine/format.js";
import {
  NODE_STATES,
  type NodeState,
  type Outcome,
  type Phase,
  type StageView,
  type Status,
} from "../../engine/index.js";
import { advice, bold, count, cyan, dim, green, red, styled, table, yellow } from "./lines.js";
import { byError } from "./failures.js";
import type { Line, Span, Style } from "./lines.js";
import { warning } from "./terminal.js";
import { describeDriver, describeUntil } from "./waits.js";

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
  skipped: "dim",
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

function stageSpan({ stage, nodes, state, approve }: StageView): Span {
  const size = nodes === null ? stage : plural(nodes, "node");
  if (state === "ahead") return dim(`${size}${approve ? " (approval)" : ""}`);
  return state === "done" ? green(size) : bold(`[${size}]`);
}

function candidateLines(status: Status): Line[] {
  if (!status.new) return [];
  const { nodes, stages, waits } = status;
  const target = nodes
    ? ` ${count(nodes.new)} of ${count(nodes.total)} on new, ${count(nodes.old)} on old`
    : " the fleet is not known";
  const about = `  attempt ${status.attempt}${status.auto ? ", auto" : ""}`;
  const lines = [field("New", shortRevision(status.new.revision), dim(about)), field("Target", ...bar(status), target)];
  if (stages.length > 0) lines.push(field("Stages", ...joined(stages.map(stageSpan), " → ")));
  if (status.pins?.first.length) lines.push(field("First", listSome(status.pins.first, 5)));
  if (status.pins?.last.length) lines.push(field("Last", listSome(status.pins.last, 5)));
  const driver = describeDriver(status);
  if (driver !== undefined) lines.push(field("Driver", driver));
  for (const wait of waits)
    lines.push(field("Waiting", advice(`${wait.message} ${describeUntil(wait, status.at)}`.trim())));
  return lines;
}

/** Indented, after an empty line. With no rows there is nothing. */
const section = (rows: Span[][]): Line[] => (rows.length > 0 ? ["", ...table(rows, { indent: "  " })] : []);

/** " on 7 of 8 nodes": those that say they run the old side. Where no agent reports, only the fleet's size is known. */
export function oldSideReach({ nodes, actual }: Status): string {
  if (!nodes) return "";
  const fleet = plural(nodes.total, "node");
  if (!actual) return ` for ${fleet}`;
  return actual.runningOld === nodes.total ? ` on ${fleet}` : ` on ${count(actual.runningOld)} of ${fleet}`;
}

/** A percentage that was chosen to select so many nodes, such as 6.5624%, says less than the stage does. */
function position({ percent, nodes, stages }: Status): string {
  const current = stages.findIndex(({ state }) => state === "current");
  const stage = current < 0 ? "" : `, in stage ${current + 1} of ${stages.length}`;
  return nodes && stage && !Number.isInteger(percent) ? stage : ` at ${percent}%${stage}`;
}

/** Nothing is said of reports that are all recent. */
function ageOfReports({ at, oldestReportAt }: Status): Span[] {
  const minutes = Math.floor((Date.parse(at) - Date.parse(oldestReportAt ?? at)) / 60_000);
  return minutes > 0 ? [dim(` (the oldest report is ${plural(minutes, "minute")} old)`)] : [];
}

/** An updated node runs the side that it should. After a rollback, the word alone would read as "took the change". */
function sidesAfterRollback({ phase, actual }: Status): Span[] {
  if (phase !== "rolled-back" || !actual) return [];
  return [` (${count(actual.runningOld)} on the old side, ${count(actual.runningNew)} on the new)`];
}

export function renderStatus(status: Status): Line[] {
  const { frozen, reverts, git } = status;
  const { phase, nodes, actual, reason, gates, problems } = status;
  const states = NODE_STATES.toReversed().filter((state) => actual?.[state]);
  const tallies = states.map((state) => styled(STATE_STYLES[state])(`${count(actual?.[state] ?? 0)} ${state}`));
  const reported = [...joined(tallies, ", "), ...sidesAfterRollback(status), ...ageOfReports(status)];
  const unlisted = actual && nodes ? nodes.total - actual.updated - actual.pending - problems.length : 0;
  const stillFailed = problems.filter(({ state }) => state === "failed").map(({ node }) => node);
  const pastFailures = status.failures.filter(({ node }) => !stillFailed.includes(node));
  const gateRows = gates.map(({ gate, outcome, reason: why }) => [styled(OUTCOME_STYLES[outcome])(outcome), gate, why]);
  return [
    [bold(formatRef(status)), dim(` in ${status.location}`)],
    field("Phase", phaseSpan(phase), status.new ? position(status) : oldSideReach(status)),
    ...(frozen && reason?.code !== "frozen" ? [field("Frozen", yellow(describeFreeze(frozen)))] : []),
    ...(reverts === null ? [] : [field("Revert", yellow(`Leaving ${reverts}, which is marked bad.`))]),
    ...(reason ? [field("Reason", (phase === "rolled-back" ? red : yellow)(reason.message))] : []),
    ...(git ? [field("Git", git.differs ? yellow(`Differs: ${git.message}`) : git.message)] : []),
    field("Old", shortRevision(status.old.revision)),
    ...candidateLines(status),
    field("Actual", ...(actual ? reported : [dim("no agent has reported")])),
    ...section(phase === "progressing" ? gateRows : []),
    ...section(
      problems.map(({ node, side, state, message }) => [stateSpan(state), `${node} (${side} side): ${message}`]),
    ),
    ...(unlisted > 0 ? [[dim(`  and ${count(unlisted)} more`)]] : []),
    ...section(
      byError(pastFailures).map(({ nodes: names, message }) => [red("failed"), `${names.join(", ")}: ${message}`]),
    ),
    ...status.warnings.map(warning),
  ];
}

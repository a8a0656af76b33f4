// `plan PATH`, for a terminal and for a pull request. Clusters that would show the same are shown once.
import { formatDuration, listSome, plural, shortRevision } from "../../engine/format.js";
import type { ConfigPlan } from "../../engine/index.js";
import { renderFieldChanges } from "./diff.js";
import { renderKinds } from "./kinds.js";
import { advice, bold, count, format, green, red, table, type Line } from "./lines.js";
import { describeDisruptions, describeLength, renderFit, renderPatch } from "./plan.js";
import { warning } from "./terminal.js";

/** A plan, and with --contexts its cluster. A cluster that could not be read has the error's message. */
export interface PlanIn {
  readonly context?: string;
  readonly result: ConfigPlan | string;
}

interface Section {
  readonly title: string;
  readonly contexts: string[];
  readonly lines: readonly Line[];
}

/** GitHub takes a comment of 65,536 characters. */
const COMMENT_LENGTH = 60_000;
const LINE_LENGTH = 500;

function verdictLines(result: PlanIn["result"]): Line[] {
  if (typeof result === "string") return [[red("error: "), result]];
  const { ok, plan, refusals, warnings } = result;
  const stops = refusals.map(({ message, next }) => [red("refused: "), message, advice(next ? ` Next: ${next}` : "")]);
  const caution = warnings.length > 0 ? ", but read the warnings" : "";
  const proviso = plan?.fit?.unchecked ? ", but pods were not checked" : caution;
  const passes = plan ? `Nothing would refuse it${proviso}.` : "These files are the old side already.";
  return [...(ok ? [[green(passes)]] : stops), ...renderFit(plan?.fit ?? null), ...warnings.map(warning)];
}

type Plan = NonNullable<ConfigPlan["plan"]>;

/** It names no canary, since `start` chooses another salt. */
function stageLines(plan: Plan): Line[] {
  if (plan.total === 0) return [];
  const rows = plan.stages.map(({ stage, nodes, adds, bakeMs, approve }) => [
    ...[stage, count(nodes ?? 0), count(adds), formatDuration(bakeMs)],
    approve ? "needs approval" : "",
  ]);
  const head = ["Stage", "Total", "Adds", "Bake", ""].map(bold);
  return [...table([head, ...rows], { right: [1, 2, 3] }), "", describeLength(plan), describeDisruptions(plan)];
}

const PARTS: Record<string, (plan: Plan) => Line[]> = {
  Fields: ({ fields }) => renderFieldChanges(fields),
  "Kinds of node": ({ kinds }) =>
    kinds.length > 1 || kinds.some(({ files }) => files.length > 0) ? renderKinds(kinds) : [],
  Stages: stageLines,
  Files: ({ diff }) => renderPatch(diff, " in --json"),
};

function sectionsOf(plans: readonly PlanIn[]): Section[] {
  const sections = new Map<string, Section>();
  const add = (title: string, { context }: PlanIn, lines: Line[]) => {
    const key = JSON.stringify([title, lines]);
    const section = sections.get(key) ?? { title, contexts: [], lines };
    if (context !== undefined) section.contexts.push(context);
    if (lines.length > 0) sections.set(key, section);
  };
  for (const each of plans) add("Verdict", each, verdictLines(each.result));
  for (const [title, linesOf] of Object.entries(PARTS))
    for (const each of plans)
      if (typeof each.result !== "string" && each.result.plan) add(title, each, linesOf(each.result.plan));
  return [...sections.values()];
}

export function renderConfigPlans(plans: readonly PlanIn[]): Line[] {
  return sectionsOf(plans).flatMap(({ title, contexts, lines }, index): Line[] => [
    ...(index > 0 ? [""] : []),
    [bold(contexts.length > 0 ? `${title} in ${contexts.join(", ")}` : title)],
    ...lines,
  ]);
}

/** More backticks in a row than the text has, so that it cannot end its own code span or block. */
function fenceFor(text: string, least: number): string {
  return "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)));
}

function codeSpan(text: string): string {
  const fence = fenceFor(text, 1);
  return fence.length === 1 ? fence + text + fence : `${fence} ${text} ${fence}`;
}

function codeBlock({ title, lines }: Section): string[] {
  const texts = lines.map((line) => format(line, false));
  const shown = texts.map((text) => (text.length > LINE_LENGTH ? `${text.slice(0, LINE_LENGTH)}…` : text));
  const fence = fenceFor(shown.join("\n"), 3);
  return [fence + (title === "Files" ? "diff" : "text"), ...shown, fence];
}

function headline(plans: readonly PlanIn[]): string {
  const results = plans.flatMap(({ result }) => (typeof result === "string" ? [] : result));
  const revision = results[0] ? codeSpan(shortRevision(results[0].revision)) : "This config";
  if (results.some(({ ok }) => !ok)) return `${revision} would be refused`;
  const unread = plans.length - results.length;
  if (unread > 0) return `${revision} could not be planned in ${plural(unread, "cluster")}`;
  return results.some(({ plan }) => plan) ? `${revision} can be rolled out` : `${revision} changes nothing`;
}

/** Whatever comes from a file or a cluster is in a code span or block, where it is no link, mention or markup. */
export function markdownOfPlans(plans: readonly PlanIn[]): string[] {
  const page = [`## hashroll: ${headline(plans)}`];
  for (const section of sectionsOf(plans)) {
    const where = section.contexts.length > 0 ? ` in ${listSome(section.contexts.map(codeSpan), 50)}` : "";
    const part = ["", `### ${section.title}${where}`, "", ...codeBlock(section)];
    if ([...page, ...part].join("\n").length > COMMENT_LENGTH)
      return [...page, "", "The rest is too long for a comment. It is in the output without `--markdown`."];
    page.push(...part);
  }
  return page;
}

import { describeMisfit, formatDuration, plural } from "../../engine/format.js";
import type { FileDiff, Fit, FullPlan, Plan } from "../../engine/index.js";
import { renderDiff, renderFieldChanges } from "./diff.js";
import { renderKinds } from "./kinds.js";
import { advice, bold, count, dim, red, table, type Line } from "./lines.js";
import { warning } from "./terminal.js";

const ZONES_SHOWN = 4;
const DIFF_LINES_SHOWN = 60;
const MISFITS_SHOWN = 20;

export function renderFit(fit: Fit | null): Line[] {
  if (!fit) return [];
  const { misfits, unknown, unchecked } = fit;
  if (misfits.length === 0)
    return unknown.length === 0 && unchecked === null ? ["Every node's pods would still fit."] : [];
  const unshown = misfits.length - MISFITS_SHOWN;
  return [
    [red(`Pods would no longer fit on ${plural(misfits.length, "node")}. A rollout stops before the first of them.`)],
    ...misfits.slice(0, MISFITS_SHOWN).map((misfit) => `  ${describeMisfit(misfit)}`),
    ...(unshown > 0 ? [[dim(`  ${plural(unshown, "more node")} in --json`)]] : []),
  ];
}

export function renderPlan({ from, to, changing, total, fit, warnings }: Plan): Line[] {
  const head = `From ${from}% to ${to}%, ${count(changing.length)} of ${plural(total, "node")} would move to the ${to < from ? "old" : "new"} side.`;
  return [head, ...changing.map((name) => `  ${name}`), ...renderFit(fit), ...warnings.map(warning)];
}

/** `whereRest` follows the count of the lines that are left out. */
export function renderPatch(diff: readonly FileDiff[], whereRest: string): Line[] {
  const patch = renderDiff(diff);
  const unshown = patch.length - DIFF_LINES_SHOWN;
  return [
    ...patch.slice(0, DIFF_LINES_SHOWN),
    ...(unshown > 0 ? [[advice(plural(unshown, "more line") + whereRest)]] : []),
  ];
}

export function describeLength({ total, expectedMs, stages }: FullPlan): string {
  const approvals = stages.some(({ approve }) => approve) ? " plus approvals" : "";
  return `${plural(total, "node")}, in about ${formatDuration(expectedMs)}${approvals}.`;
}

export function describeDisruptions({ disruptions: { restart, drain, reboot } }: FullPlan): string {
  if (drain + reboot === 0) return "No node needs a drain or a reboot.";
  return `Nodes that only restart a service: ${count(restart)}. Drained first: ${count(drain)}. Drained and rebooted: ${count(reboot)}.`;
}

export function renderFullPlan(plan: FullPlan): Line[] {
  const { stages, canaries, diff, fields, kinds, fit, warnings } = plan;
  const zones = [...new Set(stages.flatMap((stage) => Object.keys(stage.zones)))].sort();
  const shown = zones.slice(0, ZONES_SHOWN);
  const hasControlPlane = stages.some(({ controlPlane }) => controlPlane > 0);
  const head = ["Stage", "Total", "Adds", ...shown, ...(hasControlPlane ? ["Control plane"] : []), "Bake", ""];
  const rows = stages.map((stage) => [
    stage.stage,
    count(stage.nodes ?? 0),
    count(stage.adds),
    ...shown.map((zone) => count(Object.hasOwn(stage.zones, zone) ? (stage.zones[zone] ?? 0) : 0)),
    ...(hasControlPlane ? [count(stage.controlPlane)] : []),
    formatDuration(stage.bakeMs),
    dim(
      [
        stage.state === "ahead" ? "" : stage.state,
        stage.stage === `${stage.percent}%` ? "" : `at ${stage.percent}%`,
        stage.approve ? "needs approval" : "",
      ]
        .filter(Boolean)
        .join(", "),
    ),
  ]);
  const unnamed = (stages[0]?.adds ?? 0) - canaries.length;
  return [
    ...table([head.map(bold), ...rows], { right: head.slice(1, -1).map((_, index) => index + 1) }),
    ...(zones.length > shown.length ? [[dim(`${plural(zones.length - shown.length, "more zone")} in --json`)]] : []),
    "",
    describeLength(plan),
    describeDisruptions(plan),
    `First canaries: ${canaries.join(", ") || "none"}${unnamed > 0 ? ` and ${count(unnamed)} more` : ""}`,
    "",
    ...renderFieldChanges(fields),
    ...(fields.length > 0 ? [""] : []),
    ...renderPatch(diff, ": rollout diff"),
    ...(kinds.some(({ files }) => files.length > 0) || kinds.length > 1 ? ["", ...renderKinds(kinds)] : []),
    ...renderFit(fit),
    ...warnings.map(warning),
  ];
}

// A line for each cluster.
import { inWaves, shortRevision } from "../../engine/format.js";
import { EXIT_CODES, type Cluster, type InCluster, type Status, type WavesOptions } from "../../engine/index.js";
import type { Written } from "../../engine/index.js";
import { advice, bold, count, dim, red, table, yellow, type Line, type Span } from "./lines.js";
import type { Output } from "./output.js";
import { progressLog } from "./progress.js";
import { phaseSpan } from "./status.js";
import { nextStep, warning } from "./terminal.js";
import { headline } from "./written.js";

export function renderWaves(clusters: readonly Cluster[]): Line[] {
  return inWaves(clusters).map((wave, index) => [
    dim(`Wave ${index + 1}: `),
    wave.map(({ context }) => context).join(", "),
  ]);
}

function statusRow({ context, wave, result: status, error }: InCluster<Status>): Span[] {
  if (error) return [String(wave), bold(context), red("unknown"), "", "", "", error.message];
  const { phase, percent, old, nodes, actual, reason, frozen, driver, failures, warnings } = status;
  const candidate = status.new ? `${shortRevision(status.new.revision)} at ${percent}%` : "";
  const fleet = nodes ? `${count(actual?.updated ?? 0)}/${count(nodes.total)}` : "";
  const activity = phase === "progressing" && driver?.alive ? driver.activity : undefined;
  const notes = [frozen && "Frozen.", failures.length > 0 && `${failures.length} failed.`, reason?.message ?? activity];
  const note = [...notes, ...warnings].filter(Boolean).join(" ");
  const shownPhase = reason?.code === "wave" ? dim("waiting") : phaseSpan(phase);
  return [String(wave), bold(context), shownPhase, shortRevision(old.revision), candidate, fleet, note];
}

/** Each stable config with the clusters that have it. More than one means that they differ. */
export function stableConfigs(statuses: readonly InCluster<Status>[]): { revision: string; contexts: string[] }[] {
  const revisions = new Set(statuses.flatMap(({ result }) => result?.old.revision ?? []));
  return [...revisions].map((revision) => ({
    revision,
    contexts: statuses.filter(({ result }) => result?.old.revision === revision).map(({ context }) => context),
  }));
}

export function renderClusters(statuses: readonly InCluster<Status>[]): Line[] {
  const header = ["WAVE", "CLUSTER", "PHASE", "OLD", "CANDIDATE", "UPDATED", ""].map(dim);
  const stable = stableConfigs(statuses).map(
    (each) => `${shortRevision(each.revision)} in ${each.contexts.join(", ")}`,
  );
  const differing = stable.length > 1 ? [[yellow("The stable configs differ: "), `${stable.join("; ")}.`]] : [];
  return [...table([header, ...statuses.map(statusRow)]), ...differing];
}

/** Prints one cluster's write, or why there was none. With --json only trouble is printed, on standard error. */
export function showClusterWrite(call: Output, { context, result, error }: InCluster<Written>): void {
  if (error) return call.err.print([[red("error: "), `${context}: ${error.message}`]]);
  call.err.print(result.warnings.map((text) => warning(`${context}: ${text}`)));
  const said = [result.dryRun && "Dry run, nothing written.", headline(result), ...result.notes].filter(Boolean);
  if (!call.json) call.out.print([[bold(context), advice(`: ${said.join(" ")}`)]]);
}

/** Names the clusters where it was not done, and returns the exit code of the first. `more` goes into the JSON. */
export function concludeClusters(call: Output, outcomes: readonly InCluster<unknown>[], more: object = {}): number {
  if (call.json) call.out.json({ ...more, clusters: outcomes });
  const failed = outcomes.filter(({ error }) => error);
  const error = failed[0]?.error;
  if (!error) return 0;
  const names = failed.map(({ context }) => context).join(", ");
  call.err.print([[red(`Not done in ${names}.`)], nextStep(error.next ?? "Run this command again.")]);
  return EXIT_CODES[error.kind];
}

/** On a terminal, a live table of the clusters that have been driven. Otherwise each one's progress, under its name. */
export function showClustersProgress(call: Output, clusters: readonly Cluster[]) {
  const terminal = call.json ? call.err : call.out;
  const logs = new Map(clusters.map(({ context }) => [context, progressLog(call, terminal, `${context}: `)]));
  const latest = new Map<string, Status>();
  const rowOf = ({ context, wave }: Cluster) => {
    const result = latest.get(context);
    return result ? [{ context, wave, result, error: null }] : [];
  };
  return {
    onStatus(context, status) {
      latest.set(context, status);
      if (terminal.live) terminal.draw(renderClusters(clusters.flatMap(rowOf)));
      else logs.get(context)?.onStatus(status);
    },
    onTrouble: (context, message) => logs.get(context)?.onTrouble(message),
  } satisfies WavesOptions;
}

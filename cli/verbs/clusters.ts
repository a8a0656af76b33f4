// The verbs as they are with --contexts.
import { shortRevision, shellWord } from "../../engine/format.js";
import {
  applyWaves,
  currentStrategy,
  EXIT_CODES,
  freeze,
  inEachCluster,
  initClusters,
  parseShare,
  plan,
  planAll,
  readStrategy,
  revertClusters,
  rollback,
  runWaves,
  startWaves,
  statusOfClusters,
  unfreeze,
  waitForWaves,
  watchClusters,
} from "../../engine/index.js";
import type { Cluster, InCluster, Target, WavesDriven, Written } from "../../engine/index.js";
import { PLAN, REVERT, ROLLBACK, STATUS, STRATEGY, WAIT, WRITE } from "../flags/sets.js";
import { readGivenConfig } from "../input/files.js";
import { readGates } from "../input/gates.js";
import type { Invocation } from "../input/invocation.js";
import { initRequest, startRequest } from "../input/start-request.js";
import { concludeClusters, renderClusters, renderWaves, showClustersProgress } from "../render/clusters.js";
import { showClusterWrite, stableConfigs } from "../render/clusters.js";
import { bold, green, red, yellow, type Line } from "../render/lines.js";
import { renderFullPlan, renderPlan } from "../render/plan.js";
import { nextStep } from "../render/terminal.js";
import { planConfigVerb, plansConfig, requireDrivable } from "./plan.js";

/** The waves are printed before the first write. */
async function announced(call: Invocation): Promise<readonly Cluster[]> {
  const clusters = await call.clusters();
  (call.json ? call.err : call.out).print(renderWaves(clusters));
  return clusters;
}

function showWrites(call: Invocation, outcomes: readonly InCluster<Written>[]): number {
  for (const outcome of outcomes) showClusterWrite(call, outcome);
  return concludeClusters(call, outcomes);
}

const asTheyEnd = (call: Invocation) => ({
  onCluster: (outcome: InCluster<Written>) => showClusterWrite(call, outcome),
});

async function writeEverywhere(call: Invocation, write: (target: Target) => Promise<Written>): Promise<number> {
  return concludeClusters(call, await inEachCluster(await announced(call), write, asTheyEnd(call)));
}

function showWavesEnding(call: Invocation, driven: WavesDriven): number {
  const { shortfall, revision, clusters, ending, promoted, notReached } = driven;
  call.err.erase();
  call.show(driven, () => renderClusters(clusters));
  if (shortfall) {
    const colour = ending === "rolled-back" ? red : yellow;
    const { next = "rollout status" } = shortfall;
    const toRevert = [...new Set([...promoted, ...notReached])].join("+");
    const where = ending === "rolled-back" && promoted.length > 0 ? ` --contexts ${shellWord(toRevert)}` : "";
    call.err.print([[colour(shortfall.message)], nextStep(next + where)]);
    return EXIT_CODES[shortfall.kind];
  }
  if (!call.json) call.out.print([[green(`${shortRevision(revision)} is promoted in every cluster.`)]]);
  return 0;
}

async function showPlans<Plan>(
  call: Invocation,
  planOf: (target: Target) => Promise<Plan>,
  render: (plan: Plan) => Line[],
) {
  const plans = await inEachCluster(await announced(call), planOf);
  for (const { context, result, error } of plans) {
    if (error) call.err.print([[red("error: "), `${context}: ${error.message}`]]);
    else if (!call.json) call.out.print(["", [bold(context)], ...render(result)]);
  }
  return concludeClusters(call, plans);
}

export async function initVerb(call: Invocation) {
  const given = await readGivenConfig(call);
  const request = await initRequest(call, given);
  return showWrites(call, await initClusters(await announced(call), given.files, request));
}

export async function startVerb(call: Invocation) {
  const given = await readGivenConfig(call);
  const request = await startRequest(call, given);
  const started = await startWaves(await announced(call), given.files, request);
  await requireDrivable(call, given.files, request);
  const code = showWrites(call, started);
  if (!call.json && !request.dryRun) call.out.print([nextStep("rollout plan, then rollout run")]);
  return code;
}

export async function runVerb(call: Invocation) {
  const { dryRun, ...write } = call.read(WRITE);
  const stored = async () => currentStrategy(await call.target());
  const request = { ...write, ...readGates(call), strategy: await readStrategy(call.read(STRATEGY), stored) };
  if (dryRun) return showPlans(call, (target) => planAll(target, request), renderFullPlan);
  const clusters = await announced(call);
  const progress = showClustersProgress(call, clusters);
  return showWavesEnding(call, await runWaves(clusters, { ...request, ...progress, signal: call.signal }));
}

export async function applyVerb(call: Invocation) {
  const given = await readGivenConfig(call);
  const { files } = given;
  const request = { ...(await startRequest(call, given)), ...readGates(call) };
  const clusters = await announced(call);
  if (request.dryRun) {
    const started = await startWaves(clusters, files, { ...request, ifChanged: true });
    await requireDrivable(call, files, { ...request, ifChanged: true });
    return showWrites(call, started);
  }
  const onStarted = (started: readonly InCluster<Written>[]) => started.forEach((each) => showClusterWrite(call, each));
  const driving = { ...showClustersProgress(call, clusters), onStarted, signal: call.signal };
  return showWavesEnding(call, await applyWaves(clusters, files, { ...request, ...driving }));
}

export async function waitVerb(call: Invocation) {
  const clusters = await announced(call);
  const request = { ...call.read(WAIT), ...showClustersProgress(call, clusters), signal: call.signal };
  return showWavesEnding(call, await waitForWaves(clusters, request));
}

export function planVerb(call: Invocation) {
  if (plansConfig(call)) return planConfigVerb(call);
  const { to } = call.read(PLAN);
  if (to === undefined) return showPlans(call, (target) => planAll(target), renderFullPlan);
  parseShare(to);
  return showPlans(call, (target) => plan(target, to), renderPlan);
}

export async function statusVerb(call: Invocation) {
  const { out } = call;
  const clusters = await call.clusters();
  if (!call.read(STATUS).watch) {
    const statuses = await call.busy("Reading the clusters", statusOfClusters(clusters));
    call.show({ stable: stableConfigs(statuses), clusters: statuses }, () => renderClusters(statuses));
    return statuses.some(({ error }) => error) ? EXIT_CODES.unavailable : 0;
  }
  let last: string | undefined;
  await watchClusters(clusters, call.signal, (statuses) => {
    if (out.live && !call.json) return out.draw(renderClusters(statuses));
    // A pipe gets each change, and not each tick of a driver's clock.
    const timeless = statuses.map((each) =>
      each.error ? each : { ...each, result: { ...each.result, driver: null } },
    );
    const key = JSON.stringify(renderClusters(timeless));
    if (key === last) return;
    if (call.json) out.json({ stable: stableConfigs(statuses), clusters: statuses }, { compact: true });
    else out.print([...(last === undefined ? [] : [""]), ...renderClusters(statuses)]);
    last = key;
  });
  return 0;
}

export function rollbackVerb(call: Invocation) {
  const { now, paced, ...request } = call.read({ ...ROLLBACK, ...WRITE });
  parseShare(request.to ?? "0");
  return writeEverywhere(call, (target) => rollback(target, { ...request, paced: now ? false : paced }));
}

export async function revertVerb(call: Invocation) {
  const request = { ...call.read({ ...REVERT, ...WRITE }), ...asTheyEnd(call), signal: call.signal };
  return concludeClusters(call, await revertClusters(await announced(call), request));
}

export function freezeVerb(call: Invocation) {
  return writeEverywhere(call, (target) => freeze(target, call.read(WRITE)));
}

export function unfreezeVerb(call: Invocation) {
  return writeEverywhere(call, (target) => unfreeze(target, call.read(WRITE)));
}

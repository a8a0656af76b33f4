// Moving Nodes into a group. Each move is a rollout of one node, kept in memory and judged by the driver's own step.
import { scoped } from "../base/clock.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { listSome } from "../base/text.js";
import { askGates, gatesToAsk } from "../driver/asked-gates.js";
import type { DriveOptions } from "../driver/drive.js";
import { Lookout } from "../health/fleet-cache.js";
import { step, type Asked } from "../driver/step.js";
import { badInput, failed, refused, unavailable } from "../base/errors.js";
import { groupOf } from "../fleet/group.js";
import { isGroup, sameRef } from "../fleet/placement.js";
import { nameFromArgument, type FleetNode } from "../fleet/node.js";
import { parseSelector } from "../fleet/selector.js";
import { NO_FILES } from "../record/files.js";
import { formatRef, handWritten, phaseOf, type Ref, type RolloutRecord } from "../record/record.js";
import { FULL } from "../record/share.js";
import { mergeStrategy, resolveStrategy, type Strategy } from "../record/strategy.js";
import { enterStage, requireSeals } from "../record/transitions.js";
import type { Standing } from "../health/survey.js";
import type { NodeSource } from "../store/store.js";
import { load, requireRecord, stampOf, type Target } from "../store/target.js";
import { requireMetrics } from "./run.js";

export interface AssignOptions extends Pick<DriveOptions, "metrics" | "gates" | "signal"> {
  readonly nodes?: readonly string[] | undefined;
  /** Also the Nodes that match this. */
  readonly selector?: string | undefined;
  /** Over the group's standing strategy. The bake is for each node. */
  readonly strategy?: StrategySpec | undefined;
  readonly dryRun?: boolean | undefined;
  readonly onProgress?: ((node: string, activity: string) => void) | undefined;
}

export interface Assigned extends Ref {
  readonly location: string;
  readonly dryRun: boolean;
  readonly moved: readonly string[];
  /** Those that were in the group already. */
  readonly unchanged: readonly string[];
}

async function chosenNodes(source: NodeSource, { nodes = [], selector }: AssignOptions): Promise<FleetNode[]> {
  const names = new Set(nodes.map(nameFromArgument));
  const matches = selector?.trim() ? parseSelector(selector) : () => false;
  const chosen = (await source.list()).filter(({ name, labels }) => names.delete(name) || matches(labels));
  if (names.size > 0)
    throw badInput("no-node", `There is no Node ${listSome([...names])}.`, { next: "kubectl get nodes" });
  if (chosen.length === 0) throw badInput("no-node", "No Node is named, or matches the selector.");
  return chosen;
}

/** The node as the only member of the new side. Here a failure of the group's old side is a failure too. */
function asCanary(standing: Standing): Standing {
  const { report, state } = standing;
  const progress = report?.state === "failed" ? "failed" : report ? state : "pending";
  return { ...standing, side: "new", bucket: 0, state: progress };
}

/** Resolves with the trial's record once it has ended, or undefined if the signal aborts. */
async function judgeMove(
  target: Target,
  name: string,
  strategy: Strategy,
  lookout: Lookout,
  options: AssignOptions & { signal: AbortSignal },
) {
  const { signal } = options;
  const unmoved = handWritten(0, { old: NO_FILES, new: new Map([["move", new Uint8Array()]]) });
  const began = stampOf(target);
  let trial: RolloutRecord = enterStage(unmoved, { stage: 0, goal: FULL }, FULL, began);
  let [asked, blockedSinceMs]: [Asked | null, number | undefined] = [null, undefined];
  while (!signal.aborted && phaseOf(trial) === "progressing") {
    const { record } = await load(target);
    const stamp = stampOf(target);
    const standings = (lookout.survey(record)?.standings ?? []).filter(({ node }) => node.name === name).map(asCanary);
    const survey = { standings, buckets: new Uint32Array(standings.length), outsiders: [] };
    const seen = { heartbeats: lookout.cluster.heartbeats.items, ledger: undefined, watchingSinceMs: began.nowMs };
    const { move, activity } = step({
      record: trial,
      strategy,
      survey,
      stamp,
      until: "promoted",
      force: false,
      asked,
      blockedSinceMs,
      ...seen,
    });
    options.onProgress?.(name, activity);
    blockedSinceMs = move.kind === "wait" && move.blocked ? (blockedSinceMs ?? stamp.nowMs) : undefined;
    if (move.kind === "write") trial = move.record;
    if (move.kind === "wait") await target.clock.sleep(Math.min(move.forMs, 1000), signal);
    if (move.kind === "ask") {
      const gates = gatesToAsk(strategy.spec, options, 0);
      const { attempt, old } = record.meta;
      const question = {
        ...target.ref,
        attempt,
        revision: old.revision,
        percent: 100,
        baked: move.baked,
        nodes: { new: [name], old: [] },
      };
      asked = { baked: move.baked, verdicts: await askGates(gates, question, signal), atMs: target.store.now() };
    }
  }
  return signal.aborted ? undefined : trial;
}

async function loadGroup(target: Target): Promise<RolloutRecord> {
  const { store, ref } = target;
  const found = await store.get(ref);
  if (!found) throw refused("no-group", `There is no group ${formatRef(ref)}.`, { next: "rollout init --group PATH" });
  const { record } = requireRecord(target, found);
  if (!isGroup(ref, record.meta))
    throw refused("no-group", `${formatRef(ref)} was not made with --group.`, { next: "rollout start --group PATH" });
  requireSeals(record);
  return record;
}

/** Points Nodes at this record, one at a time. The first that does not pass is pointed back, and the rest stay. */
export async function assign(target: Target, options: AssignOptions): Promise<Assigned> {
  const { store, ref } = target;
  const source = store.nodes;
  if (!source) throw badInput("no-cluster", "Groups are made of Nodes, and a directory has none.");
  const spec = mergeStrategy((await loadGroup(target)).meta.standing, options.strategy);
  const strategy = resolveStrategy({
    ...spec,
    stages: [100],
    maxFailures: 0,
    maxMissing: 0,
    evidence: "reports",
    pacedRollback: false,
  });
  requireMetrics(strategy.spec, options.metrics, "assign");
  const chosen = await chosenNodes(source, options);
  const movers = chosen.filter((node) => !sameRef(groupOf(node), ref));
  const unchanged = chosen.filter((node) => !movers.includes(node)).map(({ name }) => name);

  await scoped(options.signal, async (signal) => {
    if (options.dryRun) return;
    const lookout = new Lookout({ ...target, fleet: movers });
    void lookout.watch(signal);
    for (; lookout.behind && !signal.aborted; await lookout.wakeup.wait(target.clock, 1000, signal))
      if (lookout.behind.error instanceof Error) throw lookout.behind.error;
    for (const [index, { name, follows }] of movers.entries()) {
      if (!signal.aborted) await source.assign(name, formatRef(ref));
      const trial = await judgeMove(target, name, strategy, lookout, { ...options, signal }).catch(
        async (error: unknown) => {
          await source.assign(name, follows).catch(() => undefined);
          throw error;
        },
      );
      if (trial && phaseOf(trial) === "stable") continue;
      await source.assign(name, follows);
      const outcome = `${name} is back in its former group, after ${index} of ${movers.length} moved.`;
      if (!trial)
        throw unavailable("interrupted", `Interrupted. ${outcome}`, { next: "Run the same command to go on." });
      const stop = phaseOf(trial) === "rolled-back" ? failed : refused;
      throw stop("not-assigned", `${outcome} ${trial.meta.reason?.message ?? ""}`, { next: "rollout doctor" });
    }
  });
  return {
    ...ref,
    location: store.location,
    dryRun: options.dryRun ?? false,
    moved: movers.map(({ name }) => name),
    unchanged,
  };
}

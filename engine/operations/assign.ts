// Moving Nodes into a group, one at a time. driver/move.ts makes each move a rollout of one node.
import { scoped } from "../base/clock.js";
import { badInput, failed, refused, unavailable } from "../base/errors.js";
import { listSome } from "../base/text.js";
import { Move, strategyOfMove } from "../driver/move.js";
import { reconcile, Reconciler, type Driven, type DriveOptions } from "../driver/reconcile.js";
import { groupOf, isGroup, sameRef } from "../fleet/group.js";
import { nameFromArgument, type FleetNode } from "../fleet/node.js";
import { parseSelector } from "../fleet/selector.js";
import type { Activity } from "../gates/ledger.js";
import { lookAt } from "../gates/look.js";
import { FleetCache, readFleet } from "../health/fleet-cache.js";
import { attemptId, formatRef, type Ref, type RolloutRecord } from "../record/record.js";
import type { StrategySpec } from "../record/strategy-schema.js";
import { mergeStrategy } from "../record/strategy.js";
import { requireSeals } from "../record/transitions.js";
import type { Status } from "../status/status.js";
import { keepLooking } from "../store/keep-looking.js";
import type { NodeSource } from "../store/store.js";
import { requireRecord, type Target } from "../store/target.js";
import { writerFor, type Writer } from "../store/writer.js";
import { admitOnce, requireAdmitted } from "./by-hand.js";
import { requireArrived } from "./endings.js";
import { requireMetrics } from "./run.js";

export interface AssignOptions extends Pick<DriveOptions, "metrics" | "gates" | "testImage" | "signal" | "onTrouble"> {
  readonly nodes?: readonly string[] | undefined;
  /** Also the Nodes that match this. */
  readonly selector?: string | undefined;
  /** Over the group's default strategy. The bake is for each node. */
  readonly strategy?: StrategySpec | undefined;
  readonly dryRun?: boolean | undefined;
  readonly onProgress?: ((node: string, activity: string, code: Activity) => void) | undefined;
}

export interface Assigned extends Ref {
  readonly location: string;
  readonly dryRun: boolean;
  readonly moved: readonly string[];
  /** Those that were in the group already. */
  readonly unchanged: readonly string[];
}

/** For an agent to hear that its Node points back, and to say what that takes. */
const RETURN_MS = 180_000;

async function chosenNodes(source: NodeSource, { nodes = [], selector }: AssignOptions): Promise<FleetNode[]> {
  const names = new Set(nodes.map(nameFromArgument));
  const matches = selector?.trim() ? parseSelector(selector) : () => false;
  const chosen = (await source.list()).filter(({ name, labels }) => names.delete(name) || matches(labels));
  if (names.size > 0)
    throw badInput("no-node", `There is no Node ${listSome([...names])}.`, { next: "kubectl get nodes" });
  if (chosen.length === 0) throw badInput("no-node", "No Node is named, or matches the selector.");
  return chosen;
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

/** A node that was drained to join a group is uncordoned for it, and may then ask its former group for another drain. */
async function drainBack(group: Target, node: FleetNode, signal: AbortSignal, onTrouble: AssignOptions["onTrouble"]) {
  const { store, clock } = group;
  const ref = groupOf(node);
  const endMs = clock.elapsedMs() + RETURN_MS;
  await keepLooking({ clock, signal, patienceMs: () => RETURN_MS, onTrouble }, async () => {
    const report = ref && (await store.report(ref, node.name));
    const hasHeard = report?.drain !== undefined || (report?.state !== "left" && report?.state !== "applying");
    if (hasHeard || clock.elapsedMs() >= endMs) return true;
    await clock.sleep(1000, signal);
    return undefined;
  });
  await reconcile(group, { signal, onTrouble });
  if (ref && (await store.get(ref))) await reconcile({ ...group, ref }, { signal, onTrouble });
}

/** Refuses as `advance` would, before the Node is touched. */
async function beginMove(
  group: Writer,
  fleet: FleetCache,
  node: FleetNode,
  options: AssignOptions & { strategy: StrategySpec },
) {
  const { testImage, onTrouble, signal } = options;
  const move = await Move.begin(group, fleet, node, options.strategy);
  const context = { target: group, fleet, use: group.dryRun ? "glance" : "step", testImage } as const;
  const rulings = await admitOnce(context, lookAt(move.record, move.health({}), group.store.now()), [node], signal);
  for (const warning of requireAdmitted(rulings, 'give a strategy that has "workload: false"')) onTrouble?.(warning);
  return move;
}

async function moveNode(
  group: Writer,
  fleet: FleetCache,
  node: FleetNode,
  options: AssignOptions & { strategy: StrategySpec; signal: AbortSignal },
): Promise<Driven> {
  const { signal, onProgress, onTrouble } = options;
  const move = await beginMove(group, fleet, node, options);
  const onStatus = ({ driver }: Status) => driver && onProgress?.(node.name, driver.activity, driver.code);
  const reconciler = new Reconciler(group, move, fleet, { ...options, attempt: attemptId(move.record), onStatus });
  const { driven } = await reconciler.run(signal).catch(async (error: unknown) => {
    if (move.record.state.name !== "stable") await move.point(false).catch(() => undefined);
    throw error;
  });
  if (move.record.state.name === "stable") return { ...driven, ending: "promoted" };
  await move.point(false);
  if (move.askedForDrain) await drainBack(group, node, signal, onTrouble);
  return driven;
}

/** Points Nodes at this record, one at a time. The first that does not pass is pointed back, and the rest stay. */
export async function assign(target: Target, options: AssignOptions): Promise<Assigned> {
  const writer = writerFor(target, options);
  const { store, ref, dryRun } = writer;
  const source = store.nodes;
  if (!source) throw badInput("no-cluster", "Groups are made of Nodes, and a directory has none.");
  const strategy = strategyOfMove(mergeStrategy((await loadGroup(writer)).meta.standing, options.strategy));
  requireMetrics(strategy, options.metrics, "assign");
  const chosen = await chosenNodes(source, options);
  const movers = chosen.filter((node) => !sameRef(groupOf(node), ref));
  const unchanged = chosen.filter((node) => !movers.includes(node)).map(({ name }) => name);
  const result = { ...ref, location: store.location, dryRun, moved: movers.map(({ name }) => name), unchanged };
  if (dryRun) {
    const fleet = await readFleet({ ...writer, fleet: movers }, { need: "kubelets", tolerant: true });
    for (const node of movers) await beginMove(writer, fleet, node, { ...options, strategy });
    return result;
  }

  return scoped(options.signal, async (signal) => {
    const fleet = new FleetCache({ ...writer, fleet: movers });
    void fleet.watch(signal);
    while (fleet.behind && !signal.aborted) await fleet.waitForWatches(signal);
    for (const [index, node] of movers.entries()) {
      const { ending, status } = await moveNode(writer, fleet, node, { ...options, strategy, signal });
      if (ending === "promoted") continue;
      const outcome = `${node.name} is back in its former group, after ${index} of ${movers.length} moved.`;
      if (ending === "interrupted")
        throw unavailable("interrupted", `Interrupted. ${outcome}`, { next: "Run the same command to go on." });
      const stop = ending === "rolled-back" ? failed : refused;
      throw stop("not-assigned", `${outcome} ${status.reason?.message ?? ""}`, { next: "rollout doctor" });
    }
    // An earlier `assign` that was killed may have left a node cordoned, or waiting for its drain.
    requireArrived((await reconcile(writer, { signal, onTrouble: options.onTrouble })).driven);
    return result;
  });
}

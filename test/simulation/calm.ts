// After the faults have stopped: the fleet comes to rest, and a good config gets through.
import * as engine from "../../engine/index.js";
import { revisionOf, type Files } from "../../engine/record/files.js";
import type { Cluster } from "./cluster.js";
import * as commands from "./commands.js";
import { disruptionOf, newConfig } from "./configs.js";
import { overwrite, syncFromGit } from "./edits.js";
import { newLine } from "./link.js";
import { Process } from "./process.js";
import { poolIn } from "./provenance.js";
import { readStored } from "./stored.js";
import { type } from "./terminal.js";
import type { TrackedRecord } from "./tracked-record.js";

/** The longest that an agent waits before it tries again, and a little more. */
const CALM_MS = 90_000;
const DRAINS_MS = 900_000;
const ROLLOUT_MS = 3_600_000;

export function requireNoneOut({ world, drains }: Cluster): Promise<void> {
  const stillOut = () => `still out: ${drains.leftOut}`;
  return world.requireWithin(DRAINS_MS, () => !drains?.leftOut.length, stillOut);
}

export async function requireRest(cluster: Cluster): Promise<void> {
  const isAtRest = () => cluster.services.every((service) => service.isAtRest && !service.isRecovering);
  await cluster.world.requireWithin(CALM_MS, isAtRest, () => "a node has not loaded the files that it has");
  await requireNoneOut(cluster);
}

/** Ends whatever the storm left under way, as the runbook says to. */
export async function tidyUp(record: TrackedRecord): Promise<void> {
  const { world, drains } = record.cluster;
  if (!record.current) await type([record], commands.restore);
  // With no readable record there is no driver, and the manual says to restore it first.
  if (drains?.leftOut.length && !record.current) overwrite(record, record.versions.findLast(readStored));
  const { isRevert, meta } = record.current ?? {};
  if ((isRevert || (meta?.old.reverts && !meta.new)) && world.random.chance(0.7)) await type([record], commands.revert);
  await type([record], commands.rollbackNow);
  if (record.current?.meta.frozen) await type([record], commands.unfreeze);
}

async function startGoodConfig(record: TrackedRecord): Promise<Files> {
  const { world } = record.cluster;
  const { shape, random } = world;
  const { old } = record.current?.meta ?? {};
  const isAgain =
    shape.hasTemplates && world.natureOf(old?.revision) === "good" && poolIn(world.sides.get(old.revision));
  const reapply = Boolean(isAgain) && !record.current.marksBad(old.revision) && random.chance(0.5);
  const files = reapply ? world.sides.get(old.revision) : newConfig(world, "good");
  // A node that was tolerated as missing could miss this rollout too, and then hold for good reason.
  const strategy = { ...shape.strategy, maxMissing: 0 };
  if (shape.story === "git" && !reapply && record.current) {
    syncFromGit(record, files);
    const hasStarted = () =>
      [record.current.meta.new, record.current.meta.old].some((seal) => seal?.revision === revisionOf(files));
    await world.requireWithin(DRAINS_MS, hasStarted, () => "the controller did not start a good commit");
    return files;
  }
  const options = { strategy, auto: true, replace: true, salt: 1, byReference: false, reapply };
  const { error } = await type([record], commands.start(files, options));
  if (error) throw new Error(`convergence: a good config was not started: ${error.message}`);
  return files;
}

export async function requireGoodConfigGetsThrough(record: TrackedRecord): Promise<void> {
  const { cluster, ref } = record;
  const { world, store } = cluster;
  // Git may still be on its way to start an earlier commit. A watch that was cut begins again within 10 s.
  if (world.shape.story === "git") await world.time.sleep(15_000);
  const files = await startGoodConfig(record);
  // In a directory the fleet is whoever has reported, so no stage waits for a node that has yet to.
  const known = record.services.filter(({ name }) => store.nodes ?? store.reportsOf(ref).items.has(name));
  await world.requireWithin(
    ROLLOUT_MS,
    () => record.current.phase !== "progressing",
    () => "the last rollout never ended",
  );
  const { new: candidate, reason } = record.current.meta;
  world.require(!candidate, "convergence", () => `a good config was not promoted: ${reason?.message}`);

  const target = { ...cluster.targetFor(new Process(world.time, world.random), newLine("person"), ref), store };
  const status = async () => (await engine.status(target)).actual;
  const hasIt = ({ provenance, loaded, machine }) =>
    provenance.isOn(revisionOf(files)) && (!poolIn(files) || poolIn(loaded) === machine.pool);
  const isDone = async () => known.every(hasIt) && (await status()).updated >= known.length;
  await world.requireWithin(
    CALM_MS,
    isDone,
    async () => `not every node runs the good config: ${JSON.stringify(await status())}`,
  );
  await requireNoneOut(cluster);
  const hasBootedOnIt = ({ bootedOn }) => String(bootedOn.get("a")) === String(files.get("a"));
  const needsReboot = cluster.drains && disruptionOf(files) === "reboot" && record.current.meta.old.ancestors[0];
  world.require(
    !needsReboot || known.every(hasBootedOnIt),
    "convergence",
    () => "a node is ready on a config that it has not booted on",
  );
}

/** Types `uninstall` until it is done. It may ask for `--force`, as when a node holds. */
export async function requireUninstalls(record: TrackedRecord): Promise<void> {
  const { cluster } = record;
  const { world } = cluster;
  if (!record.current) await type([record], commands.rollbackNow);
  let { error } = await type([record], commands.uninstall);
  // A revert whose own files fail is for a person to decide.
  if (error && record.current.isReverting) await type([record], commands.revertNow);
  if (error) ({ error } = await type([record], commands.uninstallByForce));
  world.require(!error, "convergence", () => `uninstall did not finish: ${error.message}`);
  world.count("uninstalls");
  await requireRest(cluster);
}

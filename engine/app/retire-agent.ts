// The last acts of an agent whose record is retired.
import { rmdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { systemClock } from "../adapters/host/clock.js";
import { hostDisk } from "../adapters/host/disk.js";
import type { Agent, AgentEvent } from "../agent/agent.js";
import { replace, type StoredFile } from "../agent/disk.js";
import { decodeState, STATE_FILE } from "../agent/state.js";
import { keepTrying } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { sayOnce } from "../base/say-once.js";
import { splitName, TARGET } from "../layout/node-files.js";
import { revisionOf, shortRevision } from "../record/files.js";
import type { NodeLink } from "./node-link.js";

/** By name, since the directory may hold things that are not ours. */
const STATE_ENTRIES = ["staged", "spare", "roots", "kubelet-root-dir", `${STATE_FILE}.damaged`, STATE_FILE];

export interface Retiring {
  readonly latest: Agent["latest"];
  readonly stateDir: string;
  readonly send: NodeLink["send"];
  readonly emit: (event: AgentEvent) => void;
}

/** The files that the agent replaced, by their full paths. Its state has the only copy of them. */
async function originalsIn(stateDir: string): Promise<Map<string, StoredFile>> {
  const stored = await hostDisk.read(join(stateDir, STATE_FILE));
  const state = stored && decodeState(stored.bytes).value;
  const found = new Map<string, StoredFile>();
  for (const { target, originals } of state ? [state, ...(state.formerTargets ?? [])] : []) {
    for (const original of originals) {
      const { root, path } = splitName(original.name);
      const fullPath = join((root === TARGET ? target : state?.rootDirs?.[root]) ?? root, path);
      const present = await hostDisk.read(fullPath);
      if (!present || Buffer.compare(present.bytes, original.bytes) !== 0) found.set(fullPath, original);
    }
  }
  return found;
}

/** Returns the folder, if there is one. It is named for its content, so it overwrites nothing of an earlier uninstall. */
async function keepOriginals(stateDir: string): Promise<string | undefined> {
  const originals = await originalsIn(stateDir);
  const revision = revisionOf(new Map([...originals].map(([path, { bytes }]) => [path, bytes])));
  const folder = join(stateDir, `originals-${shortRevision(revision)}`);
  for (const [path, file] of originals) {
    const directory = join(folder, dirname(path));
    await hostDisk.makeDirectory(directory, 0o700);
    await replace(hostDisk, directory, new Map([[basename(path), file]]));
  }
  return originals.size > 0 ? folder : undefined;
}

async function removeState(stateDir: string): Promise<void> {
  for (const name of STATE_ENTRIES) await hostDisk.remove(join(stateDir, name));
  // This fails, as it should, for a directory that is not empty or is a pod's mount point.
  await rmdir(stateDir).catch(() => undefined);
}

/**
 * Removes the state, reports that the node has left, and idles until it is stopped: a process that exited would only be
 * started again. One that is killed midway finds the record still retired, and does all this again.
 */
export async function retireAgent({ latest, stateDir, send, emit }: Retiring, signal: AbortSignal): Promise<void> {
  const folder = await keepOriginals(stateDir);
  if (folder)
    emit({ level: "info", event: "state", message: `The files that hashroll replaced are kept in ${folder}.` });
  await removeState(stateDir);
  const message =
    "The record is retired. This agent has removed its state, and does nothing more until it is restarted.";
  emit({ level: "info", event: "state", message });

  const warn = sayOnce((text) => emit({ level: "warn", event: "report", message: text }));
  const sayLeft = async () => latest && send?.(latest.ref, { ...latest.report, state: "left" }, signal);
  await keepTrying(systemClock, signal, sayLeft, (error) => warn(`Cannot report: ${messageOf(error)}`));
  await systemClock.sleep(Infinity, signal);
}

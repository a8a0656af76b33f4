// The last acts of an agent whose record is retired.
import { rmdir } from "node:fs/promises";
import { join } from "node:path";
import { systemClock } from "../adapters/host/clock.js";
import { hostDisk } from "../adapters/host/disk.js";
import type { Agent, AgentEvent } from "../agent/agent.js";
import { STATE_FILE } from "../agent/state.js";
import { keepTrying } from "../base/clock.js";
import { messageOf } from "../base/errors.js";
import { sayOnce } from "../base/say-once.js";
import type { NodeLink } from "./node-link.js";

/** By name, since the directory may hold things that are not ours. */
const STATE_ENTRIES = ["staged", "spare", "roots", "kubelet-root-dir", `${STATE_FILE}.damaged`, STATE_FILE];

export interface Retiring {
  readonly latest: Agent["latest"];
  readonly stateDir: string;
  readonly send: NodeLink["send"];
  readonly emit: (event: AgentEvent) => void;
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
  await removeState(stateDir);
  const message =
    "The record is retired. This agent has removed its state, and does nothing more until it is restarted.";
  emit({ level: "info", event: "state", message });

  const warn = sayOnce((text) => emit({ level: "warn", event: "report", message: text }));
  const sayLeft = async () => latest && send?.(latest.ref, { ...latest.report, state: "left" }, signal);
  await keepTrying(systemClock, signal, sayLeft, (error) => warn(`Cannot report: ${messageOf(error)}`));
  await systemClock.sleep(Infinity, signal);
}

// `--preset kubelet` on a node: the checks around the agent's own hooks.
import type { Change, Problem, Service } from "../../service.js";
import type { Clock } from "../../../base/clock.js";
import { listSome } from "../../../base/text.js";
import { hasCode, messageOf } from "../../../base/errors.js";
import { compareConfigz } from "../configz.js";
import { explainMismatch } from "../launch.js";
import { takeoverFields } from "../risks.js";
import type { Files } from "../../../record/files.js";
import { hostDisk } from "../../../adapters/host/disk.js";
import type { Credentials } from "../../../adapters/kubernetes/credentials.js";
import { readConfigz } from "./configz.js";
import { KubeletHealth } from "./health.js";
import { readsFrom, type KubeletProcess } from "./process.js";

export interface KubeletContext {
  readonly node: string;
  readonly targetDir: string;
  /** The takeover fields that this node accepts. */
  readonly allow: readonly string[];
  /** What to show the kubelet. Without them nothing is read back. */
  readonly credentials: (() => Promise<Credentials>) | undefined;
  /** How long a /configz that cannot be read is tried again. */
  readonly patienceMs: number;
  readonly clock: Clock;
  readonly onWarning: (message: string) => void;
}

const RETRY_MS = 1000;

/** Replacing a local drop-in takes its settings away, which hands over a node as well as setting them does. */
async function refuseTakeover({ files, changed }: Change, { targetDir, allow }: KubeletContext): Promise<Problem> {
  const replaced = new Map<string, Uint8Array>();
  for (const name of changed) {
    const present = await hostDisk.read(`${targetDir}/${name}`);
    if (present) replaced.set(name, present.bytes);
  }
  const lost = [...replaced].flatMap((file) => {
    try {
      return takeoverFields(new Map([file]), allow);
    } catch {
      // A broken local file must not stand in the way of its repair.
      return [];
    }
  });
  try {
    const keys = [...new Set([...takeoverFields(files, allow), ...lost])];
    if (keys.length === 0) return undefined;
    return `Changing ${listSome(keys, 8)} can hand over the node, and this agent allows that only with its own --allow-field ${keys[0] ?? ""}.`;
  } catch (error) {
    if (!hasCode(error, "unparsable")) throw error;
    return `${messageOf(error)}.`;
  }
}

async function configDirProblem(kubelet: KubeletProcess, targetDir: string): Promise<Problem> {
  if (await readsFrom(kubelet, targetDir)) return undefined;
  const configDir = kubelet.flags.get("config-dir");
  return configDir
    ? `The kubelet reads drop-ins from ${configDir}, not ${targetDir}. Give the agent --target ${configDir}.`
    : `The kubelet runs with no --config-dir, so it reads no drop-ins. Add --config-dir=${targetDir} to its flags (with kubeadm, to KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet) and restart it.`;
}

/** Adds to `hooks`, whose reload restarts the kubelet. None of this runs on the way back to files that ran well, but the probe. */
export function kubeletService(hooks: Service, context: KubeletContext): Service {
  const { targetDir, credentials, clock } = context;
  const health = new KubeletHealth(context.node, targetDir, clock);
  const probe = async (signal: AbortSignal) => (await health.probe(signal)) ?? hooks.probe?.(signal);

  /** Throws if /configz cannot be read. */
  async function readBack(files: Files, signal: AbortSignal): Promise<Problem> {
    const kubelet = await health.process();
    if (!kubelet) throw new Error("the kubelet is not running");
    const misdirected = files.size > 0 ? await configDirProblem(kubelet, targetDir) : undefined;
    if (misdirected !== undefined || !credentials) return misdirected;
    const mismatches = compareConfigz(files, await readConfigz(kubelet, await credentials(), signal));
    return mismatches.map((mismatch) => explainMismatch(mismatch, kubelet)).join(" ") || undefined;
  }
  const unreadable = (error: unknown) => `Cannot read /configz: ${messageOf(error).replace(/\.$/, "")}.`;

  /** What is wrong with the node and not with the files. The node holds, restarts nothing, and goes on once it is put right. */
  async function obstacle({ side }: Change, signal: AbortSignal): Promise<Problem> {
    const kubelet = await health.process();
    // A kubelet that is down may be what these files repair.
    if (!kubelet) return undefined;
    const misdirected = await configDirProblem(kubelet, targetDir);
    if (misdirected !== undefined || side === "old" || (await health.probe(signal)) !== undefined) return misdirected;
    return readBack(new Map(), signal).catch(
      (error: unknown) => `${unreadable(error)} Put that right, or give the agent --no-read-back.`,
    );
  }

  return {
    ...hooks,
    probe,
    validate: async (change, signal) => (await refuseTakeover(change, context)) ?? hooks.validate?.(change, signal),
    before: async (change, signal) => (await obstacle(change, signal)) ?? hooks.before?.(change, signal),
    reload: async (change) => hooks.reload?.(change).finally(() => health.forget()),

    // A kubelet has the API server check who is asking, so an outage makes /configz unreadable. The candidate may be the
    // cause of that outage, so it does not stay unproven. An old side stays: the fleet has proved it.
    async verify({ side, files }, signal) {
      const endsMs = clock.elapsedMs() + context.patienceMs;
      for (;;) {
        try {
          return await readBack(files, signal);
        } catch (error) {
          if (signal.aborted || clock.elapsedMs() >= endsMs) {
            if (side === "new") return `${unreadable(error)} A candidate does not stay unproven.`;
            context.onWarning(`${unreadable(error)} The old side stays, unchecked.`);
            return health.probe(signal);
          }
        }
        await clock.sleep(RETRY_MS, signal);
      }
    },
  };
}

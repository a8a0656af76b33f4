// `--preset kubelet` on a node: the checks around the agent's own hooks.
import type { Change, Problem, Service } from "../../service.js";
import type { Host } from "../../preset.js";
import { hasCode, messageOf } from "../../../base/errors.js";
import { Checks } from "../../forecast.js";
import { riskyValuesOf } from "../changes.js";
import { compareConfigz } from "../configz.js";
import { disruptionBetween, disruptionFor } from "../draining.js";
import { explainMismatch } from "../launch.js";
import type { Files } from "../../../record/files.js";
import { NEEDS_PROXY, readConfigz } from "./configz.js";
import { foresee } from "./foresee.js";
import { KubeletHealth } from "./health.js";
import { ManagerState } from "./manager-state.js";
import { findKubelet, readsFrom } from "./process.js";
import { refuseTakeover } from "./takeover.js";
import { wrongDirectoryOf } from "./wrong-directory.js";

const RETRY_MS = 1000;

/** Adds to `hooks`, whose reload restarts the kubelet. On the way back to files that ran well, only the probe runs. */
export function kubeletService(hooks: Service, host: Host): Service {
  const { targetDir, clock } = host;
  const credentials = host.readBack ? host.credentials : undefined;
  if (host.readBack && !credentials) host.warn("With no credentials for the cluster, /configz is not read back.");
  const health = new KubeletHealth(host);
  let unread: Problem;
  async function probe(signal: AbortSignal): Promise<Problem> {
    const problem = await health.probe(signal);
    unread = health.last && (await wrongDirectoryOf(health.last, targetDir));
    return problem ?? hooks.probe?.(signal);
  }

  /** Throws if /configz cannot be read. */
  async function readBack(files: Files, signal: AbortSignal): Promise<Problem> {
    const kubelet = await health.process();
    if (!kubelet) throw new Error("the kubelet is not running");
    const wrongDirectory = files.size > 0 ? await wrongDirectoryOf(kubelet, targetDir) : undefined;
    if (wrongDirectory !== undefined || !credentials) return wrongDirectory;
    const mismatches = compareConfigz(files, await readConfigz(kubelet, await credentials(), signal));
    return mismatches.map((mismatch) => explainMismatch(mismatch, kubelet)).join(" ") || undefined;
  }
  const unreadable = (error: unknown) => `Cannot read /configz: ${messageOf(error).replace(/\.$/, "")}.`;

  /** What is wrong with the node and not with the files. The node holds, restarts nothing, and goes on once it is put right. */
  async function nodeProblem({ side }: Change, signal: AbortSignal): Promise<Problem> {
    const kubelet = await health.process();
    // A kubelet that is down may be what these files repair.
    if (!kubelet) return undefined;
    const wrongDirectory = await wrongDirectoryOf(kubelet, targetDir);
    if (wrongDirectory !== undefined || side === "old" || (await health.probe(signal)) !== undefined)
      return wrongDirectory;
    return readBack(new Map(), signal).catch((error: unknown) =>
      hasCode(error, NEEDS_PROXY)
        ? undefined
        : `${unreadable(error)} Put that right, or give the agent --no-read-back.`,
    );
  }

  const checks = new Checks();
  async function foreseeHarm(change: Change, signal: AbortSignal): Promise<Problem> {
    const kubelet = await health.process();
    // `nodeProblem` will hold this node.
    if (kubelet && !(await readsFrom(kubelet, targetDir))) return undefined;
    return foresee(kubelet, change, { checks, stateDir: host.stateDir }, signal);
  }

  async function validate(change: Change, signal: AbortSignal): Promise<Problem> {
    const refusal = (await refuseTakeover(change, await health.process(), host)) ?? (await foreseeHarm(change, signal));
    return refusal === undefined ? hooks.validate?.(change, signal) : `Refused, with no restart. ${refusal}`;
  }

  const managerState = new ManagerState(host.stateDir);
  const running = () => findKubelet(host.node, targetDir);
  async function restart(change: Change, signal: AbortSignal): Promise<Problem> {
    if (change.disruption === "restart") return hooks.reload?.(change, signal);
    await managerState.remove(await running());
    const problem = await hooks.reload?.(change, signal);
    const kubelet = await running();
    if (signal.aborted || !(await managerState.isLeftOver(kubelet))) return problem;
    await managerState.remove(kubelet);
    return hooks.reload?.(change, signal);
  }

  return {
    ...hooks,
    probe,
    validate,
    unchecked: (revision) => checks.unchecked(revision),
    unread: () => unread,
    riskyValues: () => riskyValuesOf(health.last?.settings ?? []).values(),
    sizing: () => health.last?.sizing,
    before: async (change, signal) => (await nodeProblem(change, signal)) ?? hooks.before?.(change, signal),
    disruption: ({ files, replacements }, leaving) =>
      health.last ? disruptionFor(health.last, replacements) : disruptionBetween(leaving, files),
    reload: (change, signal) => restart(change, signal).finally(() => health.forget()),
    // No container has started, so what the managers saved is of no use, and it may be from another policy.
    async beforeStart() {
      if (!(await running())) await managerState.remove(undefined);
    },

    // A kubelet has the API server check who is asking, so an outage makes /configz unreadable. A candidate may have
    // caused that outage, so it is reverted. An old side is kept, since the rest of the fleet already runs it.
    async verify(change, signal) {
      const { side, files } = change;
      const endsMs = clock.elapsedMs() + host.probeTimeoutMs;
      for (;;) {
        try {
          return await readBack(files, signal);
        } catch (error) {
          if (hasCode(error, NEEDS_PROXY)) {
            checks.note(change, `The config was not read back: ${messageOf(error)}.`);
            return undefined;
          }
          if (signal.aborted || clock.elapsedMs() >= endsMs) {
            if (side === "new") return `${unreadable(error)} A candidate does not stay unproven.`;
            host.warn(`${unreadable(error)} The old side stays, unchecked.`);
            return health.probe(signal);
          }
        }
        await clock.sleep(RETRY_MS, signal);
      }
    },
  };
}

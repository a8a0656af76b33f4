// The containerd preset on a node: the checks around the agent's own hooks. A restart leaves containers running.
import { NO_FILES, type Files } from "../../../record/files.js";
import { describeFinding } from "../../finding.js";
import { describeTakeover } from "../../flat-settings.js";
import { Checks } from "../../forecast.js";
import type { Host } from "../../preset.js";
import type { Change, Problem, Service } from "../../service.js";
import { fileFindings } from "../lint.js";
import { risksBetween, riskyValues } from "../risks.js";
import { containerdSettings, isRegistryFile } from "../settings.js";
import { probeCri } from "./cri.js";
import { askContainerd, foreseeRewrite, readConfigFolder, withReplacements } from "./foresee.js";
import { findContainerd, type Containerd } from "./process.js";

const RETRY_MS = 500;

const only = (files: Files, isKept: (path: string) => boolean) => new Map([...files].filter(([path]) => isKept(path)));
const needsRestart = (changed: readonly string[]) => !changed.every(isRegistryFile);

export function containerdService(hooks: Service, host: Host): Service {
  const { targetDir, allowFields, clock } = host;
  /** Kept while it answers, since finding it means reading all of /proc. */
  let wellDaemon: Containerd | undefined;
  let ownValues: readonly string[] = [];
  const checks = new Checks();
  /** The last change that was validated. It has the root as it was, if containerd was not running to be asked. */
  let validated: { readonly revision: string; readonly unasked: Files | undefined } | undefined;

  async function probe(signal: AbortSignal): Promise<Problem> {
    if (wellDaemon && (await probeCri(wellDaemon.socket, signal)) === undefined) return hooks.probe?.(signal);
    const daemon = await findContainerd(targetDir);
    const problem = daemon
      ? await probeCri(daemon.socket, signal)
      : `No containerd runs with its config in ${targetDir}.`;
    wellDaemon = problem === undefined ? daemon : undefined;
    if (wellDaemon)
      ownValues = [...riskyValues(await readConfigFolder(targetDir, daemon).catch(() => NO_FILES)).values()];
    return problem ?? hooks.probe?.(signal);
  }

  async function refusalOf(change: Change, signal: AbortSignal): Promise<Problem> {
    const { files, changed, revision } = change;
    const incoming = only(files, (path) => changed.includes(path));
    const finding = fileFindings(incoming).find(({ severity }) => severity === "error");
    if (finding) return describeFinding(finding);
    const daemon = await findContainerd(targetDir);
    const now = await readConfigFolder(targetDir, daemon);
    validated = { revision, unasked: daemon ? undefined : now };
    const concerned = only(now, (path) => files.has(path) || changed.includes(path));
    const sides = [containerdSettings(concerned), containerdSettings(files)] as const;
    return checks.firstHarm(change, [
      () => ({ harm: describeTakeover(...sides, risksBetween(...sides), allowFields) }),
      () => foreseeRewrite(change, now),
      () => (daemon ? askContainerd(daemon, change, now, host, signal) : {}),
    ]);
  }

  /** A candidate's restart lasts until containerd serves again, so that no kubelet is restarted on a broken one. */
  async function restart(change: Change, signal: AbortSignal): Promise<Problem> {
    const refusal = await hooks.reload?.(change, signal);
    if (refusal !== undefined || change.side === "old") return refusal;
    const endsMs = clock.elapsedMs() + host.probeTimeoutMs;
    for (;;) {
      const problem = await probe(signal);
      if (problem === undefined || signal.aborted || clock.elapsedMs() >= endsMs) return problem;
      await clock.sleep(RETRY_MS, signal);
    }
  }

  /** Makes the check that could not be made before the files were written. */
  async function readBack(change: Change, signal: AbortSignal): Promise<Problem> {
    const earlier = validated?.revision === change.revision ? validated : undefined;
    if (change.changed.length === 0 || (earlier && !earlier.unasked)) return undefined;
    const daemon = await findContainerd(targetDir);
    if (!daemon) return "containerd stopped before it could be asked about its config.";
    // An agent that was restarted meanwhile has only the files as they now are.
    const now = earlier?.unasked ?? withReplacements(await readConfigFolder(targetDir, daemon), change.replacements);
    const lateNote = earlier ? undefined : "The config was not compared with the earlier one: the agent restarted.";
    return checks.firstHarm(change, [
      () => askContainerd(daemon, change, now, host, signal),
      () => ({ unchecked: lateNote }),
    ]);
  }

  return {
    ...hooks,
    probe,
    disrupts: needsRestart,
    riskyValues: () => ownValues,
    async validate(change, signal) {
      const refusal = await refusalOf(change, signal);
      return refusal === undefined ? hooks.validate?.(change, signal) : `Refused, with no restart. ${refusal}`;
    },
    unchecked: (revision) => checks.unchecked(revision),
    reload: async (change, signal) => (needsRestart(change.changed) ? restart(change, signal) : undefined),
    verify: readBack,
  };
}

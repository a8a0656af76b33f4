// An agent in a pod needs a kubelet to start it, so it cannot rescue a node that boots on a config that stops the
// kubelet. It leaves a guard on the host for that: a copy of itself, and a systemd unit that runs the copy at boot.
//
// The guard is an ordinary agent on the same state directory, with no record to follow. Such an agent can only finish
// or take back what the last one began, and it notes a failure where the next one will find it.
import { copyFile, symlink } from "node:fs/promises";
import { dirname, join } from "node:path";
import { hostDisk, replaceFile } from "../adapters/host/disk.js";
import { runShell } from "../adapters/host/shell.js";
import { messageOf } from "../base/errors.js";
import { quote } from "../base/text.js";
import { KUBELET_UNITS } from "../presets/kubelet/distributions.js";
import type { AgentSettings } from "./agent-settings.js";

export interface GuardPlace {
  /** The host's directory of systemd units, as this process sees it. */
  readonly unitDir: string;
  /** These two must have the same paths on the host. */
  readonly stateDir: string;
  readonly targetDir: string;
}

const UNIT = "hashroll-guard.service";
const WANTED_BY = "multi-user.target";
const TRIAL_RUN_MS = 60_000;
const [PASSES, PASS_EVERY_S] = [10, 30];

function pathsOf({ unitDir, stateDir }: GuardPlace) {
  const home = join(stateDir, "guard");
  return {
    home,
    program: join(home, "rollout"),
    config: join(home, "agent.json"),
    watch: join(home, "watch.sh"),
    noRecord: join(home, "no-record"),
    unit: join(unitDir, UNIT),
    link: join(unitDir, `${WANTED_BY}.wants`, UNIT),
  };
}

function unitText(place: GuardPlace): string {
  const { home, program, config, watch } = pathsOf(place);
  return `# Left by hashroll's agent pod. To remove it: systemctl disable ${UNIT}, then delete this file and ${home}.
[Unit]
Description=Take back a config that keeps the kubelet from starting
Wants=network-online.target
After=network-online.target
Before=${KUBELET_UNITS}
RequiresMountsFor=${home}

[Service]
# Before the kubelet starts: take back a change that the reboot interrupted. Whatever happens, the kubelet starts.
ExecStartPre=-${program} agent --config ${config} --boot
TimeoutStartSec=90
# While it starts: take back a candidate that ran well until this boot.
ExecStart=/bin/sh ${watch}
# 3 means that there was nothing to do, and 4 that it took something back.
SuccessExitStatus=3 4

[Install]
WantedBy=${WANTED_BY}
`;
}

/**
 * At boot a kubelet can answer /healthz for half a minute before it reaches what it dies of, so one look is not enough.
 * Between passes the state directory is free for the pod's agent, and once that has it a pass does nothing.
 */
function watchText(place: GuardPlace): string {
  const { program, config } = pathsOf(place);
  return `for pass in $(seq ${PASSES}); do
  ${program} agent --config ${config} --once
  code=$?
  [ $code = 3 ] || exit $code
  sleep ${PASS_EVERY_S}
done
exit 3
`;
}

function guardSettings(place: GuardPlace, agent: AgentSettings): AgentSettings {
  const { node, preset, distribution, root, roots, allowFields, reload, reloads, reboot, probe, after } = agent;
  return {
    node,
    preset,
    distribution,
    root,
    roots,
    allowFields,
    reload,
    reloads,
    reboot,
    probe,
    target: place.targetDir,
    state: place.stateDir,
    // An empty directory in place of a cluster, so that it uses no kubeconfig that it finds on the host.
    dir: pathsOf(place).noRecord,
    readBack: false,
    // A service takes longer to start at boot.
    probeTimeout: distribution === "k3s" || distribution === "rke2" ? "5m" : "90s",
    // An uncordon needs the pod's credentials. A hook that fails stays owed, and the pod's agent then runs the real one.
    after: after === undefined ? undefined : "exit 1",
  };
}

/** A copy that an earlier agent left stays until the new one is whole and has been seen to run. */
async function copyThisProgram(path: string): Promise<void> {
  const { isSea } = await import("node:sea");
  if (!isSea()) throw new Error("this agent is not the single executable, so it cannot copy itself");
  const copy = `${path}.new`;
  try {
    await copyFile(process.execPath, copy);
    await hostDisk.sync(copy);
    const { code, output } = await runShell('"$COPY" --version', { env: { COPY: copy }, timeoutMs: TRIAL_RUN_MS });
    if (code !== 0) throw new Error(`a program cannot be run from ${dirname(path)}: ${output}`);
    await hostDisk.rename(copy, path);
  } finally {
    await hostDisk.remove(copy);
  }
}

/** Leaves the guard, or renews it. The unit is enabled last, so a crash leaves none that lacks its files. */
async function installGuard(place: GuardPlace, agent: AgentSettings): Promise<void> {
  const { home, program, config, watch, noRecord, unit, link } = pathsOf(place);
  if (!/^[\w./-]+$/.test(home)) throw new Error(`${quote(home)} has characters that mean something in a systemd unit`);
  await hostDisk.makeDirectory(noRecord, 0o700);
  await copyThisProgram(program);
  await replaceFile(config, `${JSON.stringify(guardSettings(place, agent), null, 2)}\n`, { mode: 0o644 });
  await replaceFile(watch, watchText(place), { mode: 0o644 });
  await hostDisk.sync(place.stateDir);

  await hostDisk.makeDirectory(dirname(link), 0o755);
  await replaceFile(unit, unitText(place), { mode: 0o644 });
  const isEnabled = (await hostDisk.list(dirname(link))).includes(UNIT);
  if (!isEnabled) await symlink(`../${UNIT}`, link);
  await hostDisk.sync(dirname(link));
}

async function removeGuard(place: GuardPlace): Promise<void> {
  const { link, unit, home } = pathsOf(place);
  for (const path of [link, unit, home]) await hostDisk.remove(path);
}

export interface Guarded {
  readonly place: GuardPlace;
  readonly settings: AgentSettings;
  /** Runs the agent until it is told to stop. */
  readonly run: () => Promise<void>;
  /** Whether the node is well on its old side, where a guard would have nothing to take back. */
  readonly isAtRest: () => boolean;
  readonly warn: (message: string) => void;
}

/**
 * Runs an agent with the guard in place. One that stops at rest takes the guard away, so that deleting the DaemonSet
 * cleans the hosts. An agent that cannot leave a guard runs all the same, since it may have a node to rescue now.
 */
export async function runGuarded({ place, settings, run, isAtRest, warn }: Guarded): Promise<void> {
  await installGuard(place, settings).catch((error: unknown) => {
    warn(`Cannot leave the reboot guard: ${messageOf(error)}. A reboot on a bad config may leave this node down.`);
  });
  await run();
  if (!isAtRest()) return;
  await removeGuard(place).catch((error: unknown) => warn(`Cannot remove the reboot guard: ${messageOf(error)}.`));
}

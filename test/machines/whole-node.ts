// One change to the kubelet, containerd and a kernel setting together: examples/whole-node, with a config.toml.
import { join } from "node:path";
import { readConfigFiles } from "../../engine/index.js";
import { ROOT } from "../support/rollout.js";
import type { Machine } from "./machine.js";
import { NODES_OWN, type Rig } from "./rig.js";
import { unmet, type Scenario } from "./scenario.js";
import { runTrial, verdictOf } from "./trial.js";

const CRI = '[plugins."io.containerd.grpc.v1.cri"';
const HARMLESS = `\n[timeouts]\n"io.containerd.timeout.task.state" = "20s"\n`;
/** containerd loads this and starts, and its CRI plugin does not. */
const NOT_A_DURATION = 'stream_idle_timeout = "soon"';

/** It adopts the nodes' own config.toml, risky fields and all, with no flag. */
async function sideWith(criSetting: string) {
  const { files } = await readConfigFiles([join(ROOT, "examples/whole-node")]);
  const texts = Object.fromEntries([...files].map(([path, bytes]) => [path, String(bytes)]));
  const config = NODES_OWN.replace(`${CRI}]\n`, `$&${criSetting}\n`) + HARMLESS;
  return { ...texts, "containerd/config.toml": config };
}

const EVICTION_THRESHOLD_MI = 100;
const FILES = "cd /etc; find containerd sysctl.d kubernetes/kubelet.conf.d | sort; md5sum containerd/config.toml";
const INOTIFY = "cat /proc/sys/fs/inotify/max_user_instances";
const CONTAINERD_RUN = "readlink /run/systemd/units/invocation:containerd.service";
const stateOf = async (rig: Rig) => String(await rig.onEach(`${FILES}; ${INOTIFY}`));

async function runsItsOwnReservation({ cluster }: Rig, machine: Machine): Promise<number | undefined> {
  const memoryMi = Number(await machine.shell("awk '/MemTotal/ { print int($2 / 1024) }' /proc/meminfo"));
  const reservedMi = Math.floor(memoryMi / 16) + 255;
  const { capacity, allocatable } = JSON.parse(await cluster.admin(`get node ${machine.name} -o json`)).status;
  const withheldMi = (parseInt(capacity.memory) - parseInt(allocatable.memory)) / 1024;
  return withheldMi === reservedMi + EVICTION_THRESHOLD_MI ? reservedMi : undefined;
}

async function badContainerd(rig: Rig) {
  await rig.giveRoots();
  const [before, runsBefore] = [await stateOf(rig), await rig.onEach(CONTAINERD_RUN)];
  const trial = await runTrial(rig, { settings: "", files: await sideWith(NOT_A_DURATION) });
  const restarted = (await rig.onEach(CONTAINERD_RUN)).filter((run, index) => run !== runsBefore[index]);
  return {
    ...trial,
    podsLost: trial.failedPods.length,
    verdict: verdictOf(trial),
    failures: unmet({
      "it is rolled back": trial.ending === "rolled-back",
      "the verdict names containerd": trial.reason?.includes("containerd:") === true,
      "it reaches one node": restarted.length === 1,
      "every file and the running kernel setting are as before": (await stateOf(rig)) === before,
      "no kubelet fails a pod": trial.failedPods.length === 0,
    }),
  };
}

async function threeServices(rig: Rig) {
  await rig.giveRoots();
  const [before, runsBefore] = [await stateOf(rig), await rig.onEach(CONTAINERD_RUN)];
  const trial = await runTrial(rig, { settings: "", files: await sideWith("") });
  const reserved = await Promise.all(rig.cluster.machines.map((machine) => runsItsOwnReservation(rig, machine)));
  const [runs, inotify] = [await rig.onEach(CONTAINERD_RUN), await rig.onEach(INOTIFY)];
  const mirrors = await rig.onEach("cat /etc/containerd/certs.d/docker.io/hosts.toml || true");

  if (trial.ending === "promoted") await rig.cluster.operator("revert");
  await rig.restoreHealth();
  return {
    ...trial,
    podsLost: trial.failedPods.length,
    verdict: `${verdictOf(trial)} The kubelets reserve ${reserved.map((each) => `${each}Mi`).join(" and ")}.`,
    failures: unmet({
      "it is promoted": trial.ending === "promoted",
      "each kubelet runs the reservation for its own size":
        !reserved.includes(undefined) && reserved[0] !== reserved[1],
      "both containerds restart": runs.every((run, index) => run !== runsBefore[index]),
      "both have the mirror": mirrors.every((text) => text.includes("mirror.example.com")),
      "both kernels have the setting": inotify.every((value) => value === "1024"),
      "no kubelet fails a pod": trial.failedPods.length === 0,
      "a revert leaves every file and the kernel setting as before": (await stateOf(rig)) === before,
    }),
  };
}

export const WHOLE_NODE: Scenario[] = [
  {
    name: "bad-containerd",
    settings: "examples/whole-node",
    meanwhile: "its config.toml has a timeout that is no duration",
    agents: "DaemonSet",
    run: badContainerd,
  },
  { name: "three-services", settings: "examples/whole-node", agents: "DaemonSet", run: threeServices },
];

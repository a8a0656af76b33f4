// The machine's memory, disks and processes, measured as its kubelet measures them for eviction.
import { statfs } from "node:fs/promises";
import type { Gauge, Measurements } from "../headroom.js";
import { fieldIn } from "../launch.js";
import type { KubeletProcess } from "./process.js";
import { textOf } from "../../linux/node/proc.js";

/** Where each runtime keeps its images unless told otherwise, by a word in the name of its socket. */
const IMAGE_DIRECTORIES = {
  crio: "/var/lib/containers/storage",
  docker: "/var/lib/docker",
  containerd: "/var/lib/containerd",
};
/** The pods' control group, under the systemd driver and under cgroupfs. */
const POD_CGROUPS = ["kubepods.slice", "kubepods"];

/** The number after a name, in a file of one on each line. NaN if it is not there. */
function figureIn(text: string, name: string): number {
  const line = text.split("\n").find((each) => each.startsWith(`${name} `));
  return parseInt(line?.slice(name.length) ?? "");
}

/** A kubelet counts all as available but the working set: anonymous memory, and the file cache that is in active use. */
async function memoryGauge(): Promise<Gauge> {
  const meminfo = await textOf("/proc/meminfo");
  const bytes = (name: string) => figureIn(meminfo, `${name}:`) * 1024;
  const capacity = bytes("MemTotal");
  return { capacity, available: capacity - bytes("Active") - bytes("Inactive(anon)") };
}

async function pidGauge(): Promise<Gauge> {
  const limits = await Promise.all(["pid_max", "threads-max"].map((name) => textOf(`/proc/sys/kernel/${name}`)));
  const capacity = Math.min(...limits.map((limit) => parseInt(limit)));
  // Its fourth field is like 2/613: the threads that run, and all that exist.
  const threads = parseInt((await textOf("/proc/loadavg")).split("/")[1] ?? "");
  return { capacity, available: capacity - threads };
}

async function diskGauges(disk: string, directory: string): Promise<[string, Gauge][]> {
  const found = await statfs(directory).catch(() => undefined);
  if (!found) return [];
  return [
    [`${disk}.available`, { capacity: found.blocks * found.bsize, available: found.bavail * found.bsize }],
    [`${disk}.inodesFree`, { capacity: found.files, available: found.ffree }],
  ];
}

async function podMemory({ pathOf }: KubeletProcess): Promise<number | undefined> {
  const layouts = POD_CGROUPS.flatMap((name) => [
    { directory: `/sys/fs/cgroup/${name}`, usage: "memory.current", idle: "inactive_file" },
    { directory: `/sys/fs/cgroup/memory/${name}`, usage: "memory.usage_in_bytes", idle: "total_inactive_file" },
  ]);
  for (const { directory, usage, idle } of layouts) {
    const read = (file: string) => textOf(pathOf(`${directory}/${file}`));
    const workingSet = parseInt(await read(usage)) - figureIn(await read("memory.stat"), idle);
    if (!Number.isNaN(workingSet)) return workingSet;
  }
  return undefined;
}

/** The machine's, and not only those that this process may use. */
async function cpuCount(): Promise<number> {
  return (await textOf("/proc/stat")).match(/^cpu\d/gm)?.length ?? Infinity;
}

export async function measure(kubelet: KubeletProcess): Promise<Measurements> {
  const socket = fieldIn(kubelet, "containerRuntimeEndpoint") ?? "containerd";
  const [, imageDirectory] = Object.entries(IMAGE_DIRECTORIES).find(([runtime]) => socket.includes(runtime)) ?? [];
  const gauges: [string, Gauge][] = [
    ["memory.available", await memoryGauge()],
    ["pid.available", await pidGauge()],
    ...(await diskGauges("nodefs", kubelet.pathOf(kubelet.flags.get("root-dir") ?? "/var/lib/kubelet"))),
    ...(imageDirectory ? await diskGauges("imagefs", kubelet.pathOf(imageDirectory)) : []),
  ];
  // Some file systems, such as btrfs, say that they have no inodes.
  const isKnown = ([, { capacity, available }]: [string, Gauge]) => capacity > 0 && !Number.isNaN(available);
  return { cpus: await cpuCount(), gauges: new Map(gauges.filter(isKnown)), podMemory: await podMemory(kubelet) };
}

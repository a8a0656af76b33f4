// Compares podPidsLimit with the processes that this machine's pods run. It holds only for new pods, so no stage shows it.
import { readdir, readFile } from "node:fs/promises";
import type { Forecast } from "../../forecast.js";
import { fieldIn, type Launch } from "../launch.js";
import type { KubeletProcess } from "./process.js";

/** As the cgroupfs driver names a pod's control group, and as the systemd driver does. */
const POD_CGROUP = /(?:^|-)pod([\da-f][-_\da-f]{31,})(?:\.slice)?$/;
/** The groups above a pod's. The first is the usual `cgroupRoot`, where there is one. */
const ABOVE_PODS = /^(?:kubelet|.*kubepods.*|burstable|besteffort)(?:\.slice)?$/;

const namesIn = (directory: string) => readdir(directory).catch((): string[] => []);

/** The threads of each pod under a control group, by the pod's UID. */
async function threadsByPod(cgroup: string): Promise<[uid: string, threads: number][]> {
  const under = async (name: string): Promise<[string, number][]> => {
    const uid = POD_CGROUP.exec(name)?.[1]?.replaceAll("_", "-");
    if (uid === undefined) return ABOVE_PODS.test(name) ? threadsByPod(`${cgroup}/${name}`) : [];
    const threads = parseInt(await readFile(`${cgroup}/${name}/pids.current`, "utf8").catch(() => ""));
    return Number.isNaN(threads) ? [] : [[uid, threads]];
  };
  return (await Promise.all((await namesIn(cgroup)).map(under))).flat();
}

/** A pod's logs are in a folder named NAMESPACE_NAME_UID. */
async function nameOfPod(kubelet: KubeletProcess, uid: string): Promise<string> {
  const folders = await namesIn(kubelet.pathOf(fieldIn(kubelet, "podLogsDir") ?? "/var/log/pods"));
  return (
    folders
      .find((name) => name.endsWith(`_${uid}`))
      ?.split("_", 2)
      .join("/") ?? uid
  );
}

function limitOf(launch: Launch): number {
  const limit = Number(fieldIn(launch, "podPidsLimit"));
  return limit > 0 ? limit : Infinity;
}

export async function foreseePodLimit(kubelet: KubeletProcess, next: Launch): Promise<Forecast> {
  const limit = limitOf(next);
  if (limit >= limitOf(kubelet)) return {};
  // Control groups of version 2, and of version 1.
  const hierarchies = ["/sys/fs/cgroup", "/sys/fs/cgroup/pids"].map(kubelet.pathOf);
  const [largest] = (await Promise.all(hierarchies.map(threadsByPod))).flat().sort(([, a], [, b]) => b - a);
  if (!largest) return { unchecked: "podPidsLimit was not checked: no pod's control group was found." };
  const [uid, threads] = largest;
  if (threads < limit) return {};
  const pod = await nameOfPod(kubelet, uid);
  return { harm: `podPidsLimit would be ${limit}, and the pod ${pod} runs ${threads} processes and threads now.` };
}

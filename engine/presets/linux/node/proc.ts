// Reading /proc, where a process may end between any two reads.
import { readdir, readFile, readlink, stat } from "node:fs/promises";

/** For `.catch`. */
export const orNothing = () => undefined;

/** Empty for a file that cannot be read. */
export const textOf = (path: string) => readFile(path, "utf8").catch(() => "");

/**
 * The machine's own processes whose command lines `match`. Any pod can name a process "kubelet", but it cannot be root
 * in the process namespace that the agent is in.
 */
export async function* hostProcesses(match: (program: string, args: string[]) => boolean) {
  const namespace = await readlink("/proc/self/ns/pid").catch(() => "");
  const isOfHost = async (pid: string) =>
    (await readlink(`/proc/${pid}/ns/pid`)) === namespace && (await stat(`/proc/${pid}`)).uid === 0;
  for (const pid of (await readdir("/proc").catch(() => [])).filter((name) => /^\d+$/.test(name))) {
    const [program = "", ...args] = (await textOf(`/proc/${pid}/cmdline`)).replace(/\0$/, "").split("\0");
    if (match(program, args) && (await isOfHost(pid).catch(orNothing))) yield { pid, program, args };
  }
}

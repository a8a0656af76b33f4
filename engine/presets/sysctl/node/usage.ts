// Compares a limit that is being lowered with what the machine uses now.
import { readdir, readlink, stat } from "node:fs/promises";
import type { Forecast } from "../../forecast.js";
import { KERNEL_LIMITS, type Resource } from "../limits.js";
import { integerOf } from "../values.js";
import { runningValue } from "./kernel.js";
import { textOf } from "../../linux/node/proc.js";

/** A process may end between any two reads. */
const namesIn = (path: string) => readdir(path).catch(() => []);
const linkOf = (path: string) => readlink(path).catch(() => "");
const processes = async () => (await namesIn("/proc")).filter((name) => /^\d+$/.test(name));
const counter = async (key: string) => parseInt((await runningValue(key)) ?? "");
const linesIn = async (path: string) => (await textOf(path)).split("\n").length - 1;

async function mostInOneProcess(count: (directory: string) => Promise<number>): Promise<number> {
  let most = 0;
  for (const pid of await processes()) most = Math.max(most, await count(`/proc/${pid}`));
  return most;
}

/** `count` is given what the kernel says of one instance. */
async function mostInotifyOfOneUser(count: (info: string) => number): Promise<number> {
  const byUser = new Map<number | undefined, number>();
  for (const pid of await processes()) {
    const user = (await stat(`/proc/${pid}`).catch(() => undefined))?.uid;
    const files = await namesIn(`/proc/${pid}/fd`);
    const links = await Promise.all(files.map((file) => linkOf(`/proc/${pid}/fd/${file}`)));
    for (const file of files.filter((_, index) => links[index] === "anon_inode:inotify"))
      byUser.set(user, (byUser.get(user) ?? 0) + count(await textOf(`/proc/${pid}/fdinfo/${file}`)));
  }
  return Math.max(0, ...byUser.values());
}

/** The machine's own does not count against the limit. */
async function namespaces(type: string): Promise<number> {
  const links = await Promise.all((await processes()).map((pid) => linkOf(`/proc/${pid}/ns/${type}`)));
  const found = new Set(links.filter((link) => link !== ""));
  return found.size === 0 ? NaN : found.size - 1;
}

/** Root's line is like `0: 9 8/8 3/1000000 40/25000000`, and ends with its keys and their bytes, each of its quota. */
async function rootsKeys() {
  const [, keys, bytes] = /^ *0: .* (\d+)\/\d+ (\d+)\/\d+$/m.exec(await textOf("/proc/key-users")) ?? [];
  return { keys: Number(keys), bytes: Number(bytes) };
}

/** NaN if it cannot be read. */
async function inUse(resource: Resource): Promise<number> {
  switch (resource) {
    case "threads":
      // Its fourth field is like 2/613: the threads that run, and all that exist.
      return parseInt((await textOf("/proc/loadavg")).split("/")[1] ?? "");
    case "open files":
      return counter("fs.file-nr");
    case "tracked connections":
      return counter("net.netfilter.nf_conntrack_count");
    case "asynchronous requests":
      return counter("fs.aio-nr");
    case "terminals":
      return counter("kernel.pty.nr");
    case "mounts":
      return (await linesIn("/proc/1/mountinfo")) || NaN;
    case "keys of root":
      return (await rootsKeys()).keys;
    case "bytes in the keys of root":
      return (await rootsKeys()).bytes;
    case "files open in one process":
      return mostInOneProcess(async (directory) => (await namesIn(`${directory}/fd`)).length);
    case "memory maps in one process":
      return mostInOneProcess((directory) => linesIn(`${directory}/maps`));
    case "inotify instances of one user":
      return mostInotifyOfOneUser(() => 1);
    case "inotify watches of one user":
      return mostInotifyOfOneUser((info) => info.match(/^inotify /gm)?.length ?? 0);
    default:
      return namespaces(resource.replace(" namespaces", ""));
  }
}

/** A limit that rises is never refused, however full the machine is. */
export async function foreseeLimits(values: ReadonlyMap<string, string>): Promise<Forecast> {
  const unread = [];
  for (const [key, { of: resource }] of KERNEL_LIMITS) {
    const limit = Number(integerOf(values.get(key) ?? ""));
    const meansNoLimit = resource === "tracked connections" && limit === 0;
    if (meansNoLimit || !(limit < (await counter(key)))) continue;
    const used = await inUse(resource);
    if (Number.isNaN(used)) unread.push(key);
    else if (used > 0 && used >= limit)
      return { harm: `${key} would be ${limit}, and this machine has ${used} ${resource} now.` };
  }
  return unread.length > 0 ? { unchecked: `${unread.join(", ")} was not checked: its use cannot be read.` } : {};
}

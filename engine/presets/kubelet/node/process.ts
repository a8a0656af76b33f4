// The running kubelet, as /proc shows it. A pod with hostPID sees the same, and the host's files under /proc/PID/root.
import { readdir, readFile, readlink, stat } from "node:fs/promises";
import { uptime } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { normalizeName } from "../../../fleet/node.js";
import { NO_FILES, type Files } from "../../../record/files.js";
import type { NodeSizing } from "../../../record/report.js";
import type { Change } from "../../service.js";
import { DISTRIBUTIONS } from "../distributions.js";
import { mergeConfig, parseFlags, type Launch } from "../launch.js";
import { sizingOfLaunch } from "../sizing.js";
import { hostProcesses, orNothing } from "../../linux/node/proc.js";

export interface KubeletProcess extends Launch {
  readonly pid: string;
  /** Its command line, after the program's name. */
  readonly args: readonly string[];
  /** Then the process is k3s, and most of the kubelet's flags are not known. */
  readonly isInsideK3s: boolean;
  /** Seconds after boot. With the pid, it tells one run of the kubelet from the next. */
  readonly startedAt: number;
  /** The files that its settings came from. */
  readonly main: Files;
  readonly dropIns: Files;
  readonly sizing: NodeSizing | undefined;
  /** One of the kubelet's own paths, as this process can open it. */
  readonly pathOf: (path: string) => string;
}

/** Linux reports process times in hundredths of a second on every architecture that a kubelet runs on. */
const TICKS_PER_SECOND = 100;

async function startOf(pid: string): Promise<number | undefined> {
  const line = await readFile(`/proc/${pid}/stat`, "utf8").catch(orNothing);
  const fields = line?.slice(line.lastIndexOf(")") + 2).split(" ");
  return fields && fields[0] !== "Z" ? Number(fields[19]) / TICKS_PER_SECOND : undefined;
}

export async function isRunning({ pid, startedAt }: KubeletProcess): Promise<boolean> {
  return (await startOf(pid)) === startedAt;
}

export function ageMs({ startedAt }: KubeletProcess): number {
  return (uptime() - startedAt) * 1000;
}

/** k3s runs the kubelet inside its own process, and replaces its command line with one of these. */
const K3S_TITLE = /^(?:\S*\/)?k3s[ -](?:server|agent)(?: |$)/;
/** k3s writes this, with the port and the certificate, into the directory that its kubelet reads. */
const K3S_DEFAULTS = "00-k3s-defaults.conf";

/** Of the flags that k3s gives its kubelet, only this one can be told from outside. */
async function k3sArgs(pid: string, targetDir: string): Promise<string[]> {
  for (const directory of [targetDir, DISTRIBUTIONS.k3s.target]) {
    if (await stat(`/proc/${pid}/root${directory}/${K3S_DEFAULTS}`).catch(orNothing))
      return [`--config-dir=${directory}`];
  }
  return [];
}

type Command = Pick<KubeletProcess, "args" | "isInsideK3s">;

const isK3s = (program: string, args: readonly string[]) => K3S_TITLE.test([program, ...args].join(" "));
const isKubelet = (program: string, args: readonly string[]) =>
  (basename(program) === "kubelet" || isK3s(program, args)) && !args.includes("--version");

/** Follows a link by hand: kubelet-server-current.pem is an absolute one, which the kernel would look up in our own root. */
export async function readAsKubelet({ pathOf }: Pick<KubeletProcess, "pathOf">, path: string): Promise<Buffer> {
  const target = await readlink(pathOf(path)).catch(orNothing);
  return readFile(pathOf(target === undefined ? path : resolve(dirname(path), target)));
}

/** Each drop-in under its name in the directory, in the order of the kubelet's walk. */
async function readDropIns(directory: string, replacements: Change["replacements"]): Promise<Files> {
  const entries = await readdir(directory, { recursive: true }).catch(() => []);
  const names = [...new Set([...entries, ...replacements.keys()])].filter((name) => name.endsWith(".conf"));
  const depthFirst = (name: string) => name.replaceAll("/", "\0");
  const read = (name: string) => readFile(`${directory}/${name}`).catch(orNothing);
  const found = new Map<string, Uint8Array>();
  for (const name of names.sort((a, b) => (depthFirst(a) < depthFirst(b) ? -1 : 1))) {
    const bytes = replacements.has(name) ? replacements.get(name) : await read(name);
    if (bytes) found.set(name, bytes);
  }
  return found;
}

/** What a kubelet with these flags would load now, once the drop-ins in `replacements` were written or removed. */
export async function configAfter(
  { flags, pathOf }: Pick<KubeletProcess, "flags" | "pathOf">,
  replacements: Change["replacements"],
): Promise<{ main: Files; dropIns: Files; settings: Launch["settings"] }> {
  const [config, configDir] = [flags.get("config"), flags.get("config-dir")];
  const bytes = config ? await readAsKubelet({ pathOf }, config).catch(orNothing) : undefined;
  const main = config && bytes ? new Map([[config, bytes]]) : NO_FILES;
  const dropIns = configDir ? await readDropIns(pathOf(configDir), replacements) : NO_FILES;
  return { main, dropIns, settings: mergeConfig(main, dropIns) };
}

async function inspect(pid: string, command: Command): Promise<KubeletProcess | undefined> {
  const [startedAt, cwd] = await Promise.all([startOf(pid), readlink(`/proc/${pid}/cwd`).catch(() => "/")]);
  const pathOf = (path: string) => `/proc/${pid}/root${resolve(cwd, path)}`;
  const flags = parseFlags(command.args);
  const { main, dropIns, settings } = await configAfter({ flags, pathOf }, new Map());
  const sizing = sizingOfLaunch(main, dropIns, flags);
  return startedAt === undefined
    ? undefined
    : { pid, ...command, startedAt, flags, main, dropIns, settings, sizing, pathOf };
}

export async function isSameDirectory(...paths: [string, string]): Promise<boolean> {
  const [one, other] = await Promise.all(paths.map((path) => stat(path).catch(orNothing)));
  return one !== undefined && one.dev === other?.dev && one.ino === other.ino;
}

/** Whether its `--config-dir` is this directory, under whatever name. */
export async function readsFrom(kubelet: KubeletProcess, directory: string): Promise<boolean> {
  const configDir = kubelet.flags.get("config-dir");
  if (!configDir) return false;
  return resolve(configDir) === directory || isSameDirectory(kubelet.pathOf(configDir), directory);
}

/** This node's kubelet: the one that reads `targetDir`, or failing that one that was not given another node's name. */
export async function findKubelet(node: string, targetDir: string): Promise<KubeletProcess | undefined> {
  let other: KubeletProcess | undefined;
  for await (const { pid, program, args } of hostProcesses(isKubelet)) {
    const isInsideK3s = isK3s(program, args);
    const kubelet = await inspect(pid, { args: isInsideK3s ? await k3sArgs(pid, targetDir) : args, isInsideK3s });
    if (!kubelet) continue;
    if (await readsFrom(kubelet, targetDir)) return kubelet;
    if ([node, ""].includes(normalizeName(kubelet.flags.get("hostname-override") ?? ""))) other ??= kubelet;
  }
  return other;
}

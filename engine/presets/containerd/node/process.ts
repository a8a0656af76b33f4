// The running containerd, as /proc shows it, and what its own binary makes of a config.
import { execFile } from "node:child_process";
import { mkdir, readFile, readlink, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import type { TomlTable } from "smol-toml";
import { unavailable } from "../../../base/errors.js";
import { clip, oneLine } from "../../../base/text.js";
import type { Files } from "../../../record/files.js";
import { isSameDirectory } from "../../kubelet/node/process.js";
import { leavesOf, MAIN_FILE, parseToml } from "../settings.js";
import { hostProcesses, orNothing } from "../../linux/node/proc.js";

export interface Containerd {
  readonly pid: string;
  /** As containerd itself sees it. */
  readonly configPath: string;
  /** As this process can reach it. */
  readonly socket: string;
}

const DEFAULT_CONFIG = `/etc/containerd/${MAIN_FILE}`;
const DEFAULT_SOCKET = "/run/containerd/containerd.sock";
const SOCKET_SETTING = /^(plugins\.io\.containerd\.server\.v1\.)?grpc\.address$/;
const FLAGS = { config: { type: "string", short: "c" }, address: { type: "string", short: "a" } } as const;
const DUMP_TIMEOUT_MS = 60_000;

const isContainerd = (program: string, args: string[]) => basename(program) === "containerd" && !args.includes("dump");

async function inspect(pid: string, args: string[], targetDir: string | undefined): Promise<Containerd | undefined> {
  const { values } = parseArgs({ args, options: FLAGS, strict: false });
  const configPath = resolve("/", String(values.config ?? DEFAULT_CONFIG));
  const root = `/proc/${pid}/root`;
  if (targetDir !== undefined && !(await isSameDirectory(root + dirname(configPath), targetDir))) return undefined;
  const config = await readFile(root + configPath)
    .then(parseToml)
    .catch(orNothing);
  const inConfig = leavesOf(config ?? {}).find(([key, value]) => SOCKET_SETTING.test(key) && value !== "")?.[1];
  const address = values.address ?? inConfig ?? DEFAULT_SOCKET;
  return { pid, configPath, socket: root + String(address) };
}

/** The containerd whose config is in `targetDir`. Docker, for one, may run another. With no folder, the first. */
export async function findContainerd(targetDir?: string): Promise<Containerd | undefined> {
  for await (const { pid, args } of hostProcesses(isContainerd)) {
    const found = await inspect(pid, args, targetDir).catch(orNothing);
    if (found) return found;
  }
  return undefined;
}

/** In a mount namespace of its own, the staged files hide the real folder, so that every import finds them. */
const DUMP_STAGED = 'mount -n -t tmpfs tmpfs "$1" && cp -R "$2/." "$1" && exec "$0" --config "$3" config dump';

/**
 * What its binary would load if its folder held `files`, or its reason for rejecting them. That starts nothing, and
 * writes only under `scratch`. Throws `no-answer`.
 */
export async function dumpConfig(
  { pid, configPath }: Containerd,
  files: Files,
  scratch: string,
  signal: AbortSignal,
): Promise<TomlTable | string> {
  const clear = () => rm(scratch, { recursive: true, force: true });
  await clear();
  await mkdir(scratch, { recursive: true, mode: 0o700 });
  for (const [name, bytes] of files) {
    await mkdir(dirname(join(scratch, name)), { recursive: true });
    await writeFile(join(scratch, name), bytes);
  }
  // After an upgrade of its package, the next restart runs the new file at that path.
  const program = (await readlink(`/proc/${pid}/exe`)).replace(/ \(deleted\)$/, "");
  const args = [
    ...["--target", pid, "--mount", "--root", "--wd", "--", "unshare", "--mount", "--propagation", "private", "--"],
    ...[
      "sh",
      "-c",
      DUMP_STAGED,
      program,
      dirname(configPath),
      `/proc/${process.pid}/root${resolve(scratch)}`,
      configPath,
    ],
  ];
  const options = { env: { PATH: process.env.PATH }, timeout: DUMP_TIMEOUT_MS, encoding: "buffer", signal } as const;
  const { error, stdout, stderr } = await new Promise<{ error: Error | null; stdout: Buffer; stderr: Buffer }>(
    (done) => {
      execFile("nsenter", args, options, (error, stdout, stderr) => done({ error, stdout, stderr }));
    },
  ).finally(clear);
  if (!error) return parseToml(stdout);
  const lastWords = clip(oneLine(String(stderr).trim().split("\n").at(-1) ?? ""), 400);
  const reason = /^containerd: (?:\(\d+, \d+\): )?(.*)/.exec(lastWords)?.[1];
  if (reason === undefined) throw unavailable("no-answer", lastWords || "it gave no answer");
  return reason;
}

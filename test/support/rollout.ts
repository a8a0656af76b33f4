import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { startProcess, tempDir, type ProcessOptions } from "./processes.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** The built command. */
export const ROLLOUT = join(ROOT, "dist/cli/rollout.js");

export interface RolloutOptions extends ProcessOptions {
  /** Another build of the command, such as a release's. */
  script?: string;
}

/** Runs the command to its end. With `--json`, `json` is what it printed. */
export async function rollout(args: readonly string[], options?: RolloutOptions) {
  const exit = await startRollout(args, options).exited;
  return { ...exit, json: args.includes("--json") && exit.stdout ? JSON.parse(exit.stdout) : undefined };
}

export function startRollout(args: readonly string[], options?: RolloutOptions) {
  return startProcess(process.execPath, [options?.script ?? ROLLOUT, ...args], options);
}

/** A new directory that holds these files. */
export function directoryOf(files: Record<string, string | Uint8Array>): string {
  const directory = tempDir("files");
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  return directory;
}

/** Files as the library takes them. */
export function filesOf(files: Record<string, string | Uint8Array>) {
  return new Map(Object.entries(files).map(([name, content]) => [name, Buffer.from(content)]));
}

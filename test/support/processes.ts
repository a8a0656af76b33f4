import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { mkdtempSync, realpathSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const STOP_GRACE_MS = 5_000;

export interface ProcessOptions {
  /** Added to this process's environment; `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string | Uint8Array;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

export type Child = ReturnType<typeof startProcess>;

/** Starts a program in its own process group, which ends with it, and at the latest with this process. */
export function startProcess(command: string, args: readonly string[] = [], options: ProcessOptions = {}) {
  const child = spawn(command, args, { cwd: options.cwd, env: { ...process.env, ...options.env }, detached: true });
  const text = { stdout: "", stderr: "", output: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (chunk: string) => {
      text[stream] += chunk;
      text.output += chunk;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on("error", () => {}).end(options.input);
  child.on("error", (error) => (text.output = text.stderr = error.message));

  const pid = child.pid;
  let running = pid !== undefined;
  if (pid !== undefined) {
    const killGroup = whenOrphaned('kill -s KILL -- "-$0"', String(pid));
    child.on("exit", () => {
      running = false;
      killGroup();
    });
  }
  const exited = new Promise<Exit>((resolve) =>
    child.on("close", (code, signal) => resolve({ code, signal, stdout: text.stdout, stderr: text.stderr })),
  );

  return {
    pid,
    exited,
    running: () => running,
    stdout: () => text.stdout,
    stderr: () => text.stderr,
    /** Both streams, in the order they arrived. */
    output: () => text.output,
    signal: (signal: NodeJS.Signals) => void child.kill(signal),
    /** Sends the signal, then SIGKILL if the program lingers. */
    async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<Exit> {
      child.kill(signal);
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS);
      return exited.finally(() => clearTimeout(timer));
    },
    /** As `until`, but fails as soon as the program exits, and shows what it last printed. */
    async until<T>(check: () => T | Promise<T>, what: string, timeoutMs?: number): Promise<Truthy<T>> {
      const gone = new AbortController();
      void exited.then((exit) => gone.abort(`${basename(command)} exited with ${exit.signal ?? exit.code}`));
      try {
        return await until(check, what, timeoutMs, gone.signal);
      } catch (cause) {
        throw new Error(`${(cause as Error).message}\n${text.output.slice(-4_000)}`, { cause });
      }
    },
  };
}

/** Runs a program to its end. A failing exit code is a result, not an error. */
export function runProcess(command: string, args: readonly string[] = [], options?: ProcessOptions): Promise<Exit> {
  return startProcess(command, args, options).exited;
}

/**
 * Has a shell run `script` once this process is gone, or when the returned function is called. The shell waits for the
 * end of a pipe, because a test worker that is killed runs no exit handlers.
 */
function whenOrphaned(script: string, argument: string): () => void {
  const shell = spawn("/bin/sh", ["-c", `read -r _; ${script}`, argument], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  return () => shell.stdin.end();
}

type Truthy<T> = Exclude<T, false | 0 | "" | null | undefined>;

/** Polls until `check` gives something truthy, and returns that. A check that throws has not passed yet. */
export async function until<T>(
  check: () => T | Promise<T>,
  what: string,
  timeoutMs = 30_000,
  signal?: AbortSignal,
): Promise<Truthy<T>> {
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 10; ; pauseMs = Math.min(pauseMs * 2, 100)) {
    const givenUp = signal?.aborted;
    let last: string;
    try {
      const value = await check();
      if (value) return value as Truthy<T>;
      last = `gave ${JSON.stringify(value)}`;
    } catch (error) {
      last = `threw ${String(error)}`;
    }
    if (givenUp) throw new Error(`Gave up waiting for ${what}: ${String(signal?.reason)}. The last check ${last}`);
    if (performance.now() > deadline) throw new Error(`Waited ${timeoutMs} ms for ${what}. The last check ${last}`);
    await sleep(pauseMs);
  }
}

/**
 * A loopback port that stays free while its server restarts: it lies below the range that outgoing connections draw
 * from, and holding the UDP port of the same number keeps other test files from choosing it.
 */
export async function freePort(): Promise<number> {
  for (let attempt = 1; ; attempt++) {
    const port = randomInt(20_000, 32_000);
    const claim = createSocket("udp4").unref();
    try {
      await once(claim.bind(port, "127.0.0.1"), "listening");
      const server = createServer().listen(port, "127.0.0.1");
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      claim.close();
      if (attempt === 100) throw error;
    }
  }
}

let tempRoot: string | undefined;

/** A new, empty directory that is removed when this process ends, however it ends. */
export function tempDir(label = "dir"): string {
  if (tempRoot === undefined) {
    tempRoot = realpathSync(mkdtempSync(join(tmpdir(), "hashroll-")));
    // The second try is for a child that wrote a last file as it was being killed.
    whenOrphaned('rm -rf "$0"; sleep 1; chmod -R u+rwx "$0"; rm -rf "$0"', tempRoot);
  }
  return mkdtempSync(join(tempRoot, `${label}-`));
}

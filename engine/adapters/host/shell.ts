import { spawn } from "node:child_process";
import { formatDuration } from "../../base/duration.js";
import { systemClock } from "./clock.js";

export interface ShellOptions {
  readonly timeoutMs: number;
  /** Added to this process's environment. This is how names reach a command: never in its text. */
  readonly env?: Readonly<Record<string, string>>;
  readonly input?: string;
  readonly signal?: AbortSignal | undefined;
}

export interface ShellResult {
  /** Null if it was killed or could not start. */
  readonly code: number | null;
  /** "exited with 1", "timed out after 30s". */
  readonly ending: string;
  /** The end of what it printed, on either stream. */
  readonly output: string;
}

const KEPT_CHARACTERS = 700;
/** A service that the command leaves running may hold its output open for ever, so the end of output is not awaited. */
const DRAIN_MS = 50;

/** Runs a command line in `sh`, in a process group of its own that is killed whole on a timeout or an abort. */
export function runShell(command: string, { timeoutMs, env, input, signal }: ShellOptions): Promise<ShellResult> {
  return new Promise((resolve) => {
    const child = spawn("/bin/sh", ["-c", command], { env: { ...process.env, ...env }, detached: true });
    let output = "";
    let killed: string | undefined;
    const kill = (why: string) => {
      killed = why;
      try {
        if (child.pid !== undefined) process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has ended by itself.
      }
    };
    const abort = () => kill("was stopped");
    const stopTiming = systemClock.after(timeoutMs, () => kill(`timed out after ${formatDuration(timeoutMs)}`));
    const finish = (code: number | null, ending: string) =>
      resolve({ code, ending: killed ?? ending, output: output.trim() });
    const release = () => {
      stopTiming();
      signal?.removeEventListener("abort", abort);
    };
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();

    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (chunk: string) => (output = (output + chunk).slice(-KEPT_CHARACTERS)));
    }
    child.stdin.on("error", () => undefined).end(input);
    child.on("error", (error) => {
      release();
      finish(null, `could not start: ${error.message}`);
    });
    child.on("exit", (code, by) => {
      release();
      const done = () => {
        clearTimeout(drain);
        for (const stream of [child.stdout, child.stderr]) (stream as unknown as { unref(): void }).unref();
        finish(code, code === null ? `was killed by ${by ?? "a signal"}` : `exited with ${code}`);
      };
      const drain = setTimeout(done, DRAIN_MS);
      child.on("close", done);
    });
  });
}

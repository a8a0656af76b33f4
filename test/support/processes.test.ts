import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runProcess, startProcess, until } from "./processes.js";

test("a wait says what it waited for, and what the program printed before it died", async () => {
  await expect(until(() => 0, "a miracle", 20)).rejects.toThrow("Waited 20 ms for a miracle. The last check gave 0");
  const child = startProcess("sh", ["-c", "echo no such flag >&2; exit 7"]);
  await expect(child.until(() => false, "its port")).rejects.toThrow(/its port: sh exited with 7.*\nno such flag/);
});

test("a killed test leaves no process and no directory behind", async () => {
  const script = `
    import { startProcess, tempDir } from ${JSON.stringify(new URL("processes.ts", import.meta.url))};
    console.log(JSON.stringify([startProcess("sleep", ["600"]).pid, tempDir()]));
    process.kill(process.pid, "SIGKILL");`;
  const { stdout, signal } = await runProcess(process.execPath, ["--import=tsx", "--input-type=module", "-e", script]);
  expect(signal).toBe("SIGKILL");
  const [pid, dir] = JSON.parse(stdout);
  // A container's init may never reap the orphan, which then stays as a zombie with no command line.
  await until(() => !existsSync(`/proc/${pid}`) || readFileSync(`/proc/${pid}/cmdline`).length === 0, "sleep to end");
  await until(() => !existsSync(dir), "the directory to go");
});

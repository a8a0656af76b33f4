import { join } from "node:path";
import { expect } from "vitest";
import { runProcess, type ProcessOptions } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

export async function succeed(command: string, args: string[], options?: ProcessOptions): Promise<string> {
  const { code, stdout, stderr } = await runProcess(command, args, options);
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

/** Runs one of the scripts that fetch what they build from. `before` is a line of shell. */
export function runScript(name: string, output: string, before = ""): Promise<string> {
  const command = [process.execPath, join(ROOT, "scripts", name), output];
  const env = { NODE_EXTRA_CA_CERTS: process.env.REGISTRY_CA_CERTS };
  return succeed("sh", ["-ec", `${before}\nexec "$@"`, "sh", ...command], { env });
}

// An admin's terminal, for scenarios that type a page of the manual.
import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { runProcess, tempDir } from "../support/processes.js";
import { tool } from "../support/tools.js";
import { log } from "./observer.js";
import type { Rig } from "./rig.js";

export const codeBlocksOf = (page: string) => [...page.matchAll(/```\w+\n([^]*?)```/g)].map(([, block]) => block);

/** `rollout` is that program there. `type` stops at the first command that fails. */
export function openTerminal({ cluster }: Rig, rollout: string) {
  const cwd = tempDir("terminal");
  symlinkSync(rollout, join(cwd, "rollout"));
  const PATH = [cwd, dirname(tool("kubectl")), process.env.PATH].join(":");
  const env = { PATH, KUBECONFIG: cluster.kubeconfig, KUBECACHEDIR: cwd };
  async function type(commands: string) {
    const exit = await runProcess("bash", ["-c", `set -e -o pipefail\n${commands}`], { cwd, env });
    log(`$ ${commands}\n${exit.stdout}${exit.stderr}exit ${exit.code}`);
    return exit;
  }
  return { cwd, type };
}

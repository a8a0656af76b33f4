import { spawn, type SpawnOptions } from "node:child_process";
import { Socket } from "node:net";
import type { ClusterEntry, UserEntry } from "./kubeconfig-file.js";

/** Time enough to log in through a browser. */
const PLUGIN_MS = 180_000;

/** Plugins learn from this variable which version to answer in; the client does not set it. */
export function execInfo(cluster: ClusterEntry, exec: NonNullable<UserEntry["exec"]>) {
  const { extensions, "certificate-authority": _file, ...known } = cluster;
  const config = extensions.find(({ name }) => name === "client.authentication.k8s.io/exec")?.extension;
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? { ...known, config } : undefined };
  const value = JSON.stringify({ kind: "ExecCredential", apiVersion: exec.apiVersion, spec });
  return { name: "KUBERNETES_EXEC_INFO", value };
}

/**
 * Starts a credential plugin in place of the client, which would hide its "visit this URL to log in", leave it waiting
 * on standard input, and wait for it for ever.
 */
export function spawnPlugin(command: string, args: string[], options: SpawnOptions) {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  if (process.stderr.isTTY) child.stderr.on("data", (text: string) => process.stderr.write(text));
  const pipes = [child.stdout, child.stderr].filter((pipe) => pipe instanceof Socket);
  const timer = setTimeout(() => {
    child.kill("SIGKILL");
    for (const pipe of pipes) pipe.destroy();
  }, PLUGIN_MS);
  child.once("close", () => clearTimeout(timer));
  // A request that waits for the plugin keeps the process alive; once that gives up, nothing should.
  for (const handle of [child, timer, ...pipes]) handle.unref();
  return child;
}

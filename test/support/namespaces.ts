import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

export const NAMESPACES_SCRIPT = fileURLToPath(new URL("namespaces.sh", import.meta.url));
export const NODE_IP = "192.0.2.10";

/** The marker is on a file system that only namespaces.sh mounts, and is the last thing that it sets up. */
export function insideNamespaces(): boolean {
  return existsSync("/run/hashroll-test-namespaces");
}

/** Undefined where private namespaces can be made. */
export function whyNoNamespaces(): string | undefined {
  if (process.platform !== "linux") return "A real kubelet needs Linux.";
  const { status, stderr, error } = spawnSync("sh", [NAMESPACES_SCRIPT, "true"], { encoding: "utf8" });
  if (status === 0) return undefined;
  const cause = error?.message ?? stderr.trim();
  return `Private namespaces are not permitted here (${cause}). Run as root, with CAP_SYS_ADMIN and CAP_NET_ADMIN.`;
}

// The image of this node's pod sandboxes. Every node that runs pods has it, so a test pod can run it with no pull.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Clock } from "../../../base/clock.js";
import { leavesOf, parseToml } from "../settings.js";
import { findContainerd } from "./process.js";

const SETTING = /\.(sandbox_image|pinned_images\.sandbox)$/;
const ASK_EVERY_MS = 60_000;

async function askContainerd(): Promise<string | undefined> {
  const daemon = await findContainerd();
  if (!daemon) return undefined;
  const args = ["--config", daemon.configPath, "config", "dump"];
  const { stdout } = await promisify(execFile)(`/proc/${daemon.pid}/exe`, args, {
    timeout: ASK_EVERY_MS,
    encoding: "buffer",
  });
  return leavesOf(parseToml(stdout)).find(([key]) => SETTING.test(key))?.[1];
}

/** Gives what is known, and asks in the background until it knows. containerd may start after the agent does. */
export function sandboxImageFinder(clock: Clock): () => string | undefined {
  let image: string | undefined;
  let askedMs = -Infinity;
  return () => {
    if (image === undefined && clock.elapsedMs() - askedMs >= ASK_EVERY_MS) {
      askedMs = clock.elapsedMs();
      askContainerd().then(
        (found) => (image = found),
        () => undefined,
      );
    }
    return image;
  };
}

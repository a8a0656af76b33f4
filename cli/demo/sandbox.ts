import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { messageOf } from "../../engine/format.js";
import { unavailable } from "../../engine/index.js";

/** The store, relative to the sandbox. */
export const STORE_DIR = "cluster";

/**
 * Moves this process into a new temporary directory that holds these files, and points every command at a store
 * inside it, so that nothing in the user's environment can lead one to a real record. It is removed on exit.
 */
export function enterSandbox(files: Readonly<Record<string, string>>): string {
  let root: string;
  try {
    root = mkdtempSync(resolve(tmpdir(), "rollout-demo-"));
  } catch (cause) {
    throw unavailable("disk", `The demo needs a temporary directory: ${messageOf(cause)}`, {
      next: "TMPDIR=. rollout demo",
      cause,
    });
  }
  const home = process.cwd();
  process.once("exit", () => {
    process.chdir(home);
    rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });
  process.chdir(root);
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  Object.assign(process.env, { ROLLOUT_DIR: STORE_DIR, ROLLOUT_NAME: "", ROLLOUT_NAMESPACE: "" });
  return root;
}

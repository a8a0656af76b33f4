import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Runs a script's work in a temporary folder. An error is printed without its stack, and ends the script. */
export async function inScratchFolder(work) {
  const folder = mkdtempSync(join(tmpdir(), "hashroll-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  try {
    await work(folder);
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}

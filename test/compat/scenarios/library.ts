import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runProcess } from "../../support/processes.js";
import type { Session } from "../session.js";

/** Runs program.js in a project that has this version installed. */
export async function useLibrary({ version, cwd, note }: Session) {
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(version.root, join(cwd, "node_modules/hashroll"));
  cpSync(join(import.meta.dirname, "program.js"), join(cwd, "program.mjs"));
  const { code, stdout, stderr } = await runProcess(process.execPath, ["program.mjs"], { cwd });
  expect(code, `${version.name}: ${stderr}`).toBe(0);
  for (const [label, value] of JSON.parse(stdout)) note(label, value);
}

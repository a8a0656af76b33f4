import { readConfigFiles } from "../../engine/adapters/host/config-files.js";
import { readInputFile } from "../../engine/adapters/host/input-file.js";
import { checkFiles } from "../../engine/codec/check-files.js";
import { LIMITS } from "../../engine/limits.js";
import type { Files } from "../../engine/rollout/files.js";
import type { Invocation } from "../invocation.js";

export interface CheckFlags {
  readonly schema?: string;
}

/** The files that the arguments name, checked as the flags ask. */
export async function readFiles({ args, flags, err }: Invocation<CheckFlags>): Promise<Files> {
  const { files, notes } = await readConfigFiles([...args]);
  err.print(notes.map((note) => `note: ${note}`));
  const source = flags.schema;
  await checkFiles(
    files,
    source === undefined ? undefined : { source, bytes: await readInputFile(source, LIMITS.documentBytes) },
  );
  return files;
}

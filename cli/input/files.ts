import { readConfigFiles } from "../../engine/adapters/host/config-files.js";
import { readInputFile } from "../../engine/adapters/host/input-file.js";
import { checkFiles } from "../../engine/record/check-files.js";
import { LIMITS } from "../../engine/base/limits.js";
import { describeFinding, type Finding } from "../../engine/presets/finding.js";
import { lint, requireClean } from "../../engine/presets/lint.js";
import type { Files } from "../../engine/record/files.js";
import type { Invocation } from "../invocation.js";
import { red, type Line } from "../render/lines.js";
import { warning } from "../render/terminal.js";

export interface CheckFlags {
  readonly schema?: string;
  readonly preset?: "kubelet";
  readonly allowField?: string[];
}

export function findingLine(finding: Finding): Line {
  return finding.severity === "error" ? [red("error: "), describeFinding(finding)] : warning(describeFinding(finding));
}

/** The files for a side. Only `--preset` makes a finding a refusal, but a KubeletConfiguration is checked regardless. */
export async function readFiles(call: Invocation<CheckFlags>): Promise<Files> {
  const { preset, allowField: allow } = call.flags;
  const files = await readCheckedFiles(call);
  const findings = lint(files, { preset, allow }).map((each) =>
    preset ? each : { ...each, severity: "warning" as const },
  );
  const first = findings.find(({ severity }) => severity === "error");
  call.err.print(findings.filter((finding) => finding !== first).map(findingLine));
  if (first) requireClean([first], preset);
  return files;
}

/** The files that the arguments name, once they parse and fit any schema. */
export async function readCheckedFiles({ args, flags, err }: Invocation<CheckFlags>): Promise<Files> {
  const { files, notes } = await readConfigFiles([...args]);
  err.print(notes.map((note) => `note: ${note}`));
  const source = flags.schema;
  await checkFiles(
    files,
    source === undefined ? undefined : { source, bytes: await readInputFile(source, LIMITS.documentBytes) },
  );
  return files;
}

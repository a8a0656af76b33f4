import { describeFinding } from "../../engine/format.js";
import { checkFiles, LIMITS, lint, readConfigFiles, readInputFile, requireClean } from "../../engine/index.js";
import type { Files, Finding } from "../../engine/index.js";
import { CHECKS } from "../flags/sets.js";
import { red, type Line } from "../render/lines.js";
import { warning } from "../render/terminal.js";
import type { Invocation } from "./invocation.js";

export function findingLine(finding: Finding): Line {
  return finding.severity === "error" ? [red("error: "), describeFinding(finding)] : warning(describeFinding(finding));
}

/** The files that the arguments name, and what lint finds in them. Throws if one does not parse or breaks the schema. */
export async function lintArguments(call: Invocation): Promise<{ files: Files; findings: Finding[] }> {
  const { preset, allow, schema: source } = call.read(CHECKS);
  const { files, notes } = await readConfigFiles([...call.args]);
  call.err.print(notes.map((note) => `note: ${note}`));
  const schema =
    source === undefined ? undefined : { source, bytes: await readInputFile(source, LIMITS.documentBytes) };
  await checkFiles(files, schema);
  return { files, findings: lint(files, { preset, allow }) };
}

/** The files for a side. With `--preset` an error refuses them. Without it, every finding is only a warning. */
export async function readSide(call: Invocation): Promise<Files> {
  const { preset } = call.read(CHECKS);
  const { files, findings } = await lintArguments(call);
  const shown = preset ? findings : findings.map((finding): Finding => ({ ...finding, severity: "warning" }));
  const firstError = shown.find(({ severity }) => severity === "error");
  call.err.print(shown.filter((finding) => finding !== firstError).map(findingLine));
  if (firstError) requireClean([firstError], preset);
  return files;
}

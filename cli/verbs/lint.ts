import { plural } from "../../engine/format.js";
import { EXIT_CODES } from "../../engine/index.js";
import { findingLine, lintArguments } from "../input/files.js";
import type { Invocation } from "../input/invocation.js";

export async function lintVerb(call: Invocation) {
  const { files, findings } = await lintArguments(call);
  const errors = findings.filter(({ severity }) => severity === "error").length;
  call.show({ ok: errors === 0, findings }, () => [
    ...findings.map(findingLine),
    `${plural(files.size, "file")}: ${plural(errors, "error")}, ${plural(findings.length - errors, "warning")}.`,
  ]);
  return errors === 0 ? 0 : EXIT_CODES.input;
}

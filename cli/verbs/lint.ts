import { plural } from "../../engine/base/text.js";
import { EXIT_CODES } from "../../engine/base/errors.js";
import { lint } from "../../engine/presets/lint.js";
import { findingLine, readCheckedFiles, type CheckFlags } from "../input/files.js";
import type { Invocation } from "../invocation.js";

export default async function (call: Invocation<CheckFlags>) {
  const files = await readCheckedFiles(call);
  const findings = lint(files, { preset: call.flags.preset, allow: call.flags.allowField });
  const errors = findings.filter(({ severity }) => severity === "error").length;
  call.show({ ok: errors === 0, findings }, () => [
    ...findings.map(findingLine),
    `${plural(files.size, "file")}: ${plural(errors, "error")}, ${plural(findings.length - errors, "warning")}.`,
  ]);
  return errors === 0 ? 0 : EXIT_CODES.input;
}

import { badInput } from "../base/errors.js";
import { plural } from "../base/text.js";
import type { Files } from "../record/files.js";
import { findCredentials } from "./credentials.js";
import { describeFinding, type Finding } from "./finding.js";
import type { PresetName } from "./names.js";
import { parsePresetName, PRESETS } from "./registry.js";

export interface LintOptions {
  /** Every file must be for this preset's program. Without it, each preset checks the files that it recognises. */
  readonly preset?: PresetName | undefined;
  /** Dotted paths of risky or unknown fields that the operator vouches for. A path covers all that is under it. */
  allow?: readonly string[] | undefined;
}

/** What the presets find in these files, and any credentials. */
export function lint(files: Files, { preset, allow }: LintOptions = {}): Finding[] {
  const findings = preset
    ? PRESETS[parsePresetName(preset, "The preset")].lint(files, { allow })
    : Object.values(PRESETS).flatMap((each) => {
        const recognised = [...files].filter(([name, bytes]) => each.recognises(name, bytes));
        return each.lint(new Map(recognised), { allow });
      });
  return [...findings, ...findCredentials(files)];
}

/** Throws the first error among the findings. `preset` is the one that `lint` was given. */
export function requireClean(findings: readonly Finding[], preset?: PresetName): void {
  const [first, ...others] = findings.filter(({ severity }) => severity === "error");
  if (!first) return;
  const more = others.length > 0 ? ` (and ${plural(others.length, "more error")})` : "";
  const next = preset ? `rollout lint --preset ${preset} PATH` : "rollout lint PATH";
  throw badInput("lint", describeFinding(first) + more, { next });
}

import { badInput } from "../base/errors.js";
import { plural, quote } from "../base/text.js";
import { NO_FILES, type Files } from "../record/files.js";
import { findCredentials } from "./credentials.js";
import { describeFinding, type Finding } from "./finding.js";
import { lintKinds, type KnownNode } from "./lint-kinds.js";
import type { PresetName } from "./names.js";
import { parsePresetName } from "./registry.js";
import { summarizeRisks } from "./risk-summary.js";
import { findFalseIndentation, findLeftovers } from "./slips.js";

export interface LintOptions {
  /** Every file outside a root must be for this preset's program. Without it, each preset checks the files that it recognises. */
  readonly preset?: PresetName | undefined;
  /** Dotted paths of risky or unknown fields that the operator vouches for. A path covers all that is under it. */
  allow?: readonly string[] | undefined;
  /** The old side. A risky field needs `allow` only where the two differ. Without it, every field counts as a change. */
  readonly old?: Files | undefined;
  /** Whom a layout is rendered for. Without them, example nodes stand in. */
  readonly nodes?: readonly KnownNode[] | undefined;
  /** Such as "1.35". By default, those that `nodes` have. */
  readonly kubeletVersions?: readonly string[] | undefined;
}

/** What the presets find in these files, then any credentials and leftovers. */
export function lint(files: Files, options: LintOptions = {}): Finding[] {
  const { preset, allow = [], old = NO_FILES, nodes, kubeletVersions } = options;
  const misread = kubeletVersions?.find((version) => !/^v?1\.\d+(\.\d+\S*)?$/.test(version));
  if (misread !== undefined) throw badInput("bad-version", `${quote(misread)} is no kubelet version, such as 1.35.`);
  const findings = lintKinds(files, {
    preset: preset && parsePresetName(preset, "The preset"),
    allow,
    old,
    nodes,
    kubeletVersions,
  });
  return [...findings, ...findCredentials(files), ...findLeftovers(files), ...findFalseIndentation(files)];
}

/** Throws the first error among the findings. `preset` is the one that `lint` was given, and `wayOut` the next step. */
export function requireClean(findings: readonly Finding[], preset?: PresetName, wayOut?: string): void {
  const [first, ...others] = summarizeRisks(findings).filter(({ severity }) => severity === "error");
  if (!first) return;
  const more = others.length > 0 ? ` (and ${plural(others.length, "more error")})` : "";
  const seeAll = preset ? `rollout lint --preset ${preset} PATH` : "rollout lint PATH";
  throw badInput("lint", describeFinding(first) + more, { next: wayOut ?? seeAll });
}

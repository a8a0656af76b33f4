// The presets' findings on a side, as each kind of node would have it.
import { LIMITS } from "../base/limits.js";
import { listSome, plural } from "../base/text.js";
import { kindsToCheck, needsLabels, type Kind } from "../layout/kinds.js";
import { inRoot, type NodeFacts } from "../layout/node-files.js";
import { sideFrom } from "../layout/side.js";
import { OPEN } from "../layout/template.js";
import { LAYOUT_FILE } from "../record/features.js";
import type { Files } from "../record/files.js";
import { filesFor } from "./changes.js";
import type { Finding } from "./finding.js";
import { PRESET_NAMES, type PresetName } from "./names.js";
import { PRESETS } from "./registry.js";
import { isRisk } from "./risk-summary.js";
import { findLayoutSlips } from "./slips.js";

export interface KnownNode extends NodeFacts {
  readonly kubeletVersion?: string | undefined;
  /** As its agent's report has it. */
  readonly own?: string | undefined;
}

export interface KindsLint {
  readonly preset: PresetName | undefined;
  readonly allow: readonly string[];
  readonly old: Files;
  readonly nodes: readonly KnownNode[] | undefined;
  readonly kubeletVersions: readonly string[] | undefined;
}

const UNRENDERED = `It holds ${OPEN}, and nodes get that as it is. For a template, give it template: true in ${LAYOUT_FILE}.`;
const LABELS_UNKNOWN = "It reads labels, so it is checked only against a fleet: pass --fleet FILE.";
const warning = (code: string, file: string, message: string): Finding => ({
  severity: "warning",
  code,
  file,
  message,
});

function findingsOn(kind: Kind, { preset, allow, nodes: fleet = [], kubeletVersions: told }: KindsLint): Finding[] {
  const { old, candidate } = kind;
  // A kind that has no nodes yet is taken to be like the rest of the fleet.
  const nodes: readonly KnownNode[] = kind.nodes.length > 0 ? kind.nodes : fleet;
  const kubeletVersions = told ?? [...new Set(nodes.flatMap(({ kubeletVersion }) => kubeletVersion ?? []))];
  return PRESET_NAMES.flatMap((name) => {
    const inItsRoot = [...inRoot(name, candidate).keys(), ...inRoot(name, old).keys()];
    const sidePathOf = (file: string) => (inItsRoot.includes(file) ? `${name}/${file}` : file);
    const files = filesFor(name, candidate, preset);
    const findings = PRESETS[name].lint(files, { allow, old: filesFor(name, old, preset), kubeletVersions });
    // To set a value that every node has already is no risk.
    const values = nodes.length > 0 && findings.some(isRisk) ? PRESETS[name].riskyValues?.(files) : undefined;
    const isOwn = (value: string | undefined) => value !== undefined && nodes.every(({ own }) => own?.includes(value));
    return findings
      .filter((finding) => !isRisk(finding) || !isOwn(values?.get(finding.key ?? "")))
      .map((finding) => ({ ...finding, file: sidePathOf(finding.file) }));
  });
}

/** Each finding once. One that holds for only some kinds says for which. */
function merged(kinds: readonly Kind[], options: KindsLint): Finding[] {
  const found = new Map<string, { finding: Finding; kinds: Set<Kind> }>();
  for (const kind of kinds) {
    for (const finding of findingsOn(kind, options)) {
      const key = JSON.stringify(finding);
      found.set(key, { finding, kinds: (found.get(key)?.kinds ?? new Set<Kind>()).add(kind) });
    }
  }
  return [...found.values()].map(({ finding, kinds: where }) => {
    if (where.size === kinds.length) return finding;
    const which = listSome([...where].map(({ description }) => description));
    return { ...finding, message: `On nodes ${which}: ${finding.message}` };
  });
}

export function lintKinds(files: Files, options: KindsLint): Finding[] {
  const { kinds, failures } = kindsToCheck(options.old, files, options.nodes);
  const findings = merged(kinds.slice(0, LIMITS.kindsChecked), options);
  findings.push(...findLayoutSlips(files, options.nodes ?? []));
  for (const file of sideFrom(files).files) {
    const isUnrendered = !file.template && /\$\{\{\s*node\./.test(Buffer.from(file.bytes).toString("latin1"));
    if (isUnrendered) findings.push(warning("not-a-template", file.path, UNRENDERED));
    if (!options.nodes?.length && needsLabels(file)) findings.push(warning("not-checked", file.path, LABELS_UNKNOWN));
  }
  const [failure] = failures;
  if (failure) {
    const message = `A template fails on ${plural(failures.length, "node")}, which would hold. ${failure.message}`;
    const severity = failures.length === options.nodes?.length ? "error" : "warning";
    findings.push({ severity, code: "template-failed", file: LAYOUT_FILE, message });
  }
  if (kinds.length > LIMITS.kindsChecked) {
    const message = `It makes ${plural(kinds.length, "kind")} of node, and only the ${LIMITS.kindsChecked} largest were checked.`;
    findings.push(warning("not-checked", LAYOUT_FILE, message));
  }
  return findings;
}

// The one verdict on a config's files, for `lint`, `plan`, `init`, `start` and Git.
import { hasCode } from "../base/errors.js";
import type { FleetNode } from "../fleet/node.js";
import { checkFiles } from "../layout/check-files.js";
import { factsOf } from "../layout/kinds.js";
import { previewKinds, type KindPreview } from "../layout/preview.js";
import { fieldChanges } from "../presets/changes.js";
import { describeFinding, type Finding } from "../presets/finding.js";
import { lint, requireClean, type LintOptions } from "../presets/lint.js";
import type { FieldChange } from "../presets/preset.js";
import { summarizeRisks } from "../presets/risk-summary.js";
import { decodeRecord } from "../record/codec.js";
import { NO_FILES, type Files } from "../record/files.js";
import { sealIsBroken } from "../record/record.js";
import { filesOf } from "../store/archive.js";
import type { Target } from "../store/target.js";
import { filesOfConfig, withConfig } from "./config.js";
import { knownNodes } from "./kinds.js";
import { requireFiles, type ScopeOptions } from "./scope.js";

export interface CheckOptions extends Pick<LintOptions, "preset" | "allow"> {
  /** A JSON Schema that the files must meet, and its name for messages. */
  readonly schema?: { readonly source: string; readonly bytes: Uint8Array } | undefined;
  /** Hears every finding when one is an error, just before the files are refused. It may throw an error of its own. */
  readonly onErrors?: ((findings: readonly Finding[]) => void) | undefined;
}

export interface CheckConfigOptions
  extends Omit<CheckOptions, "onErrors">, Pick<LintOptions, "old" | "kubeletVersions"> {
  /** Whom a layout is rendered for. Without them, example nodes stand in. */
  readonly fleet?: readonly FleetNode[] | undefined;
}

export interface Checked {
  readonly ok: boolean;
  readonly findings: readonly Finding[];
  /** Undefined if no old side was given. */
  readonly fields: readonly FieldChange[] | undefined;
  readonly kinds: readonly KindPreview[];
}

const isError = ({ severity }: Finding) => severity === "error";

/** Throws for a file that does not parse. */
async function findingsOn(files: Files, options: CheckOptions & LintOptions): Promise<Finding[]> {
  requireFiles(files);
  await checkFiles(files, options.schema, options.nodes);
  return lint(files, options);
}

/** Checks a config as `start` would, with no record. */
export async function checkConfig(config: Files, given: CheckConfigOptions = {}): Promise<Checked> {
  const [files, options] = withConfig(config, given);
  const [old, nodes] = [options.old && filesOfConfig(options.old), options.fleet?.map((node) => factsOf(node))];
  const findings = await findingsOn(files, { ...options, old, nodes });
  const fields = old && fieldChanges(old, files);
  return { ok: !findings.some(isError), findings, fields, kinds: previewKinds(files, nodes) };
}

/** An old side that is missing, edited or lost is not known to run anywhere, so every field then counts as a change. */
async function knownOldSide(target: Target): Promise<Files> {
  const stored = await target.store.get(target.ref);
  const record = stored && decodeRecord(stored).record;
  if (!record || sealIsBroken(record, "old")) return NO_FILES;
  try {
    return await filesOf(target, record, "old");
  } catch (error) {
    if (hasCode(error, "revision-missing")) return NO_FILES;
    throw error;
  }
}

/** Judges the files against the record's old side and its nodes. */
export async function findingsFor(
  target: Target,
  files: Files,
  options: CheckOptions & ScopeOptions,
): Promise<Finding[]> {
  const old = await knownOldSide(target);
  return findingsOn(files, { ...options, old, nodes: await knownNodes(target, options, old, files) });
}

/** Throws the first error, and returns the warnings. */
export async function requireSound(
  target: Target,
  files: Files,
  options: CheckOptions & ScopeOptions,
): Promise<string[]> {
  const findings = await findingsFor(target, files, options);
  if (findings.some(isError)) options.onErrors?.(findings);
  requireClean(findings, options.preset);
  return summarizeRisks(findings).map(describeFinding);
}

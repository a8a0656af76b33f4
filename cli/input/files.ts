import { describeFinding, fieldsToAllow, shellWord, summarizeRisks } from "../../engine/format.js";
import { LIMITS, readConfig, readConfigFiles, readInputFile, requireClean } from "../../engine/index.js";
import type { CheckOptions, Config, Files, Finding } from "../../engine/index.js";
import { CHECKS } from "../flags/sets.js";
import { red, type Line } from "../render/lines.js";
import { warning } from "../render/terminal.js";
import type { Invocation } from "./invocation.js";

export function findingLine(finding: Finding): Line {
  return finding.severity === "error" ? [red("error: "), describeFinding(finding)] : warning(describeFinding(finding));
}

export async function readPaths(call: Invocation, paths: readonly string[]): Promise<Files> {
  const { files, notes } = await readConfigFiles([...paths]);
  call.err.print(notes.map((note) => `note: ${note}`));
  return files;
}

/** The command as it was typed, with the flag that lets these findings pass. Undefined if no flag does. */
export function commandThatGoesAhead(findings: readonly Finding[]): string | undefined {
  const fields = fieldsToAllow(findings);
  if (fields.length === 0) return undefined;
  const flag = `--allow-field ${shellWord(fields.join(","))}`;
  const typed = process.argv.slice(2);
  // A URL may hold a token, which a pipeline's log should not get. And after `--`, a flag would be read as a path.
  if (typed.some((word) => word.includes("://") || word === "--")) return `Run this command again with ${flag}`;
  return `rollout ${typed.map(shellWord).join(" ")} ${flag}`;
}

/** Prints all but the first error, which it throws. Clusters with the same old side give the same findings. */
function refuser(call: Invocation, preset: CheckOptions["preset"]): CheckOptions["onErrors"] {
  const printed = new Set<string>();
  return (findings) => {
    const shown = summarizeRisks(findings);
    const first = shown.find(({ severity }) => severity === "error");
    const others = shown.filter((finding) => finding !== first && !printed.has(describeFinding(finding)));
    for (const finding of others) printed.add(describeFinding(finding));
    call.err.print(others.map(findingLine));
    if (first) requireClean([first], preset, commandThatGoesAhead(findings));
  };
}

export interface GivenConfig {
  /** As they were read, for the engine's functions. */
  readonly files: Files;
  readonly config: Config;
  readonly checks: CheckOptions;
}

/** The config that the arguments name. A manifest also chooses the record, unless a flag does. */
export async function readGivenConfig(call: Invocation): Promise<GivenConfig> {
  const { preset, allow, schema: source } = call.read(CHECKS);
  const files = await readPaths(call, call.args);
  const config = readConfig(files);
  call.defaultRecord = config.record;
  const schema =
    source === undefined ? undefined : { source, bytes: await readInputFile(source, LIMITS.documentBytes) };
  return { files, config, checks: { preset, allow, schema, onErrors: refuser(call, preset) } };
}

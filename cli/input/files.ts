import { describeFinding, summarizeRisks, shellWord } from "../../engine/format.js";
import { checkFiles, fieldsToAllow, knownNodes, knownOldSide, lint, requireClean } from "../../engine/index.js";
import { LAYOUT_FILE, LIMITS, type NodeFacts, type Target } from "../../engine/index.js";
import { readConfigFiles, readInputFile, type Files, type Finding } from "../../engine/index.js";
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

/** Throws if a file, as any of these nodes would get it, does not parse or breaks the schema. */
export async function checkArguments(call: Invocation, files: Files, nodes?: readonly NodeFacts[]): Promise<void> {
  const { schema: source } = call.read(CHECKS);
  const schema =
    source === undefined ? undefined : { source, bytes: await readInputFile(source, LIMITS.documentBytes) };
  await checkFiles(files, schema, nodes);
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

/**
 * The files for a side, judged against the record's old side.
 * With `--preset` or a layout an error refuses them. Otherwise every finding is only a warning.
 */
export async function readSide(call: Invocation): Promise<Files> {
  const { preset, allow } = call.read(CHECKS);
  const files = await readPaths(call, call.args);
  const hasLayout = files.has(LAYOUT_FILE);
  // Files that need no fleet to be checked are checked before any connection is made.
  if (!hasLayout) await checkArguments(call, files);
  async function judge(target: Target): Promise<Finding[]> {
    const old = await knownOldSide(target);
    const nodes = await knownNodes(target, old, files);
    if (hasLayout) await checkArguments(call, files, nodes);
    return lint(files, { preset, allow, old, nodes });
  }
  // Clusters with the same old side give the same findings.
  const everywhere = (await Promise.all((await call.targets()).map(judge))).flat();
  const findings = [...new Map(everywhere.map((finding) => [JSON.stringify(finding), finding])).values()];
  const shown = summarizeRisks(findings).map((finding): Finding =>
    preset || hasLayout ? finding : { ...finding, severity: "warning" },
  );
  const firstError = shown.find(({ severity }) => severity === "error");
  call.err.print(shown.filter((finding) => finding !== firstError).map(findingLine));
  if (firstError) requireClean([firstError], preset, commandThatGoesAhead(findings));
  return files;
}

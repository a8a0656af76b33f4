import { plural, summarizeRisks } from "../../engine/format.js";
import { checkConfig, EXIT_CODES } from "../../engine/index.js";
import { FLEET, LINT } from "../flags/sets.js";
import { commandThatGoesAhead, findingLine, readGivenConfig, readPaths } from "../input/files.js";
import { readFleet } from "../input/fleet.js";
import type { Invocation } from "../input/invocation.js";
import { renderFieldChanges } from "../render/diff.js";
import { renderKinds } from "../render/kinds.js";
import { nextStep } from "../render/terminal.js";

const NO_OLD_SIDE =
  "With no old side, every field counts as a change. Give the files that nodes run now as --old PATH.";

export async function lintVerb(call: Invocation) {
  const { oldPaths, kubeletVersions, fleet: fleetPath } = call.read({ ...LINT, ...FLEET });
  const { files, config, checks } = await readGivenConfig(call);
  const fleet = fleetPath === undefined ? undefined : await readFleet(fleetPath, call.err);
  const old = oldPaths && (await readPaths(call, oldPaths));
  const checked = await checkConfig(files, { ...checks, old, fleet, kubeletVersions });
  const { ok, findings, fields, kinds } = checked;

  call.show(checked, () => {
    const shown = summarizeRisks(findings);
    const errors = shown.filter(({ severity }) => severity === "error").length;
    const command = commandThatGoesAhead(findings);
    return [
      ...renderKinds(kinds),
      ...renderFieldChanges(fields ?? []),
      ...shown.map(findingLine),
      `${plural(config.files.size, "file")}: ${plural(errors, "error")}, ${plural(shown.length - errors, "warning")}.`,
      ...(command !== undefined && !old ? [NO_OLD_SIDE] : []),
      ...(command === undefined ? [] : [nextStep(command)]),
    ];
  });
  return ok ? 0 : EXIT_CODES.input;
}

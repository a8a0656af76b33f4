// `plan PATH`: the record that `start` would write, laid out as `plan` lays out a stored one. It writes nothing.
import { HashrollError, refused } from "../base/errors.js";
import { readFleet } from "../health/fleet-cache.js";
import { describeFinding } from "../presets/finding.js";
import { summarizeRisks } from "../presets/risk-summary.js";
import { revisionOf, shortRevision, type Files } from "../record/files.js";
import type { RolloutRecord } from "../record/record.js";
import { hasLiveCandidate, isGivenUp } from "../record/state.js";
import type { Target } from "../store/target.js";
import type { RecordChange } from "../store/write.js";
import { writerFor } from "../store/writer.js";
import { findingsFor } from "./check-config.js";
import { withConfig } from "./config.js";
import { draft, type StartOptions } from "./draft.js";
import { planRecord, sightingOf, type FullPlan, type Refusal } from "./plan.js";

export interface ConfigPlan {
  /** Whether `start` would take the files, and no gate would stop the driver now. */
  readonly ok: boolean;
  readonly revision: string;
  readonly refusals: readonly Refusal[];
  readonly warnings: readonly string[];
  /** Null if the files are the old side already, or if `start` would refuse before it came to a plan. */
  readonly plan: FullPlan | null;
}

/** Sides that are to be held by reference have not been stored, so the record carries them. */
function withFilesInline({ after, byReference = [] }: RecordChange): RolloutRecord {
  return byReference.reduce((record, [side, files]) => {
    const meta = { ...record.meta, [side]: { ...record.meta[side], ref: undefined } };
    return { ...record, meta, files: { ...record.files, [side]: files } };
  }, after);
}

/** What starting this config would do. A refusal is a result, and only a store that cannot be read throws. */
export async function planConfig(given: Target, config: Files, asked: StartOptions = {}): Promise<ConfigPlan> {
  const [files, options] = withConfig(config, asked);
  const target = writerFor(given, { dryRun: true });
  const revision = revisionOf(files);
  const [refusals, warnings]: [Refusal[], string[]] = [[], []];

  async function layOut(): Promise<FullPlan | null> {
    for (const finding of summarizeRisks(await findingsFor(target, files, options))) {
      if (finding.severity === "error") refusals.push({ code: "lint", message: describeFinding(finding) });
      else warnings.push(describeFinding(finding));
    }
    const current = await target.store.get(target.ref);
    const fleet = await readFleet(target, { need: "reports" });
    const change = await draft(target, current, files, { ifChanged: !options.reapply, ...options }, fleet, "start");
    const record = withFilesInline(change);
    if (record.meta.new?.revision !== revision) {
      if (hasLiveCandidate(record)) warnings.push("Another candidate is under way. With --replace it is rolled back.");
      return null;
    }
    if (isGivenUp(record))
      throw refused("rolled-back", `${shortRevision(revision)} was rolled back.`, { next: "rollout retry" });

    const { plan, stops } = await planRecord(given, await sightingOf(given, record, fleet));
    refusals.push(...stops);
    warnings.push(...(change.warnings ?? []), ...plan.warnings);
    return plan;
  }

  const plan = await layOut().catch((error: unknown) => {
    if (!(error instanceof HashrollError) || error.kind === "unavailable") throw error;
    refusals.push({ code: error.code, message: error.message, next: error.next });
    return null;
  });
  const remarks = [...new Set(warnings)].filter((text) => !refusals.some(({ message }) => message === text));
  return { ok: refusals.length === 0, revision, refusals, warnings: remarks, plan };
}

// For `plan`: the stages that would prove nothing about work.
import { HashrollError } from "../base/errors.js";
import { plural } from "../base/text.js";
import { judgesWorkload } from "../driver/workload/workload-gate.js";
import { isWork } from "../fleet/pod.js";
import { NOT_CHECKED } from "../gates/workload/unchecked.js";
import type { RolloutRecord } from "../record/record.js";
import type { PodSource } from "../store/store.js";
import type { Target } from "../store/target.js";

/** As a rule the first node runs work, and one list settles a stage. */
const MAX_NODES_LISTED = 10;

export interface StageNodes {
  /** As a person wrote it: "5%". */
  readonly stage: string;
  /** The nodes that it adds. */
  readonly nodes: readonly { readonly name: string }[];
}

async function runsWork(source: PodSource, nodes: StageNodes["nodes"]): Promise<boolean> {
  for (const { name } of nodes) if ((await source.listOn(name)).some(isWork)) return true;
  return false;
}

/** A warning for each stage whose nodes run no pods but DaemonSets', or one that says why that is not known. */
export async function idleStageWarnings(
  target: Target,
  record: RolloutRecord,
  stages: readonly StageNodes[],
): Promise<string[]> {
  const source = target.store.pods;
  if (!source || !judgesWorkload(target, record)) return [];
  const warnings: string[] = [];
  try {
    for (const { stage, nodes } of stages) {
      const listed = nodes.slice(0, MAX_NODES_LISTED);
      if (listed.length === 0 || (await runsWork(source, listed))) continue;
      const which = `${listed.length < nodes.length ? "first " : ""}${plural(listed.length, "node")}`;
      warnings.push(`The stage at ${stage} proves nothing about work: no pods but DaemonSets' run on its ${which}.`);
    }
  } catch (error) {
    if (!(error instanceof HashrollError)) throw error;
    warnings.push(`The plan has ${NOT_CHECKED}. ${error.message}`);
  }
  return warnings;
}

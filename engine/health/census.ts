import type { HeardReport } from "../record/report.js";
import { HashrollError } from "../base/errors.js";
import type { FleetNode } from "../fleet/node.js";
import { membersOf, lineupOf } from "../fleet/placement.js";
import type { Meta, RolloutRecord } from "../record/record.js";
import { reportersOf, surveyOf, type Survey } from "./survey.js";
import type { Target } from "../store/target.js";

/** What was read about the fleet. */
export interface Headcount {
  /** Every Node of the cluster; undefined where a fleet file or a directory stands in. */
  readonly nodes: readonly FleetNode[] | undefined;
  readonly reports: readonly HeardReport[];
}

/** The fleet file, else the cluster's matching Nodes, else whoever has reported. Undefined if there is none of these. */
export function fleetOf(
  target: Target,
  meta: Pick<Meta, "group" | "selector">,
  count: Headcount,
): readonly FleetNode[] | undefined {
  if (target.fleet) return target.fleet;
  if (target.store.nodes) return count.nodes && membersOf(target.ref, meta, count.nodes);
  const reporters = reportersOf(count.reports);
  return reporters.length > 0 ? reporters : undefined;
}

export function surveyFrom(target: Target, record: RolloutRecord, count: Headcount): Survey | undefined {
  const fleet = fleetOf(target, record.meta, count);
  if (!fleet) return undefined;
  const names = count.nodes && new Set(count.nodes.map((node) => node.name));
  const census = {
    lineup: lineupOf(fleet, record.meta.salt),
    reports: new Map(count.reports.map((report) => [report.node, report])),
    exists: names && ((name: string) => names.has(name)),
  };
  return surveyOf(record, census, target.store.now());
}

export interface HeadcountOptions {
  /** Read reports even where the fleet does not depend on them. */
  readonly reports: boolean;
  /** Given, a part that cannot be read is left out and described here instead of thrown. */
  readonly warnings?: string[] | undefined;
  readonly signal?: AbortSignal | undefined;
}

export async function takeHeadcount({ store, ref, fleet }: Target, options: HeadcountOptions): Promise<Headcount> {
  const { warnings, signal } = options;
  const tolerate = (what: string) => (error: unknown) => {
    if (!warnings || !(error instanceof HashrollError || signal?.aborted)) throw error;
    warnings.push(
      `${what} could not be read${error instanceof HashrollError && !signal?.aborted ? `: ${error.message}` : " in time."}`,
    );
    return undefined;
  };
  const [nodes, reports] = await Promise.all([
    fleet ? undefined : store.nodes?.list(signal).catch(tolerate("The fleet")),
    options.reports || (!fleet && !store.nodes) ? store.reports(ref, signal).catch(tolerate("Reports")) : undefined,
  ]);
  return { nodes, reports: reports ?? [] };
}

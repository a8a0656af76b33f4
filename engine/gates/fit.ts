// Whether a node's pods would still fit in what it offers under the candidate, and how to say so. Pure.
import { listSome, plural } from "../base/text.js";
import type { Pod, Range, Resources } from "../fleet/pod.js";
import { NOT_CHECKED } from "./workload/unchecked.js";

/** In cores, bytes or pieces. */
export interface Shortage {
  readonly resource: string;
  /** By the node's pods. */
  readonly requested: number;
  /** By the node under the candidate, at the most. */
  readonly offered: number;
}

export interface Misfit {
  readonly node: string;
  readonly shortages: readonly Shortage[];
  /** It will fit once the pods that are being deleted have gone. */
  readonly isEmptying: boolean;
}

/** What was found of the nodes that a candidate would resize. */
export interface Fit {
  /** The nodes whose pods would not fit, in the order that they would take the candidate. */
  readonly misfits: readonly Misfit[];
  /** The nodes that could not be worked out. */
  readonly unknown: readonly string[];
  /** Why pods could not be read. The nodes that were not reached are then in neither list. */
  readonly unchecked: string | null;
}

/** Sums of decimal fractions of a core are not exact. */
const ROUNDING = 1e-6;
const exceeds = (amount: number, limit: number) => amount > limit + ROUNDING;

/** Only what may shrink is judged, so a node that is overfull already never holds up the change that gives it room. */
export function mayShrink(offers: ReadonlyMap<string, Range>, allocatable: Resources): Map<string, Range> {
  return new Map([...offers].filter(([resource, { least }]) => exceeds(allocatable[resource] ?? 0, least)));
}

function shortagesOf(pods: readonly Pod[], offers: ReadonlyMap<string, Range>, bound: keyof Range): Shortage[] {
  return [...offers].flatMap(([resource, range]) => {
    const requested = pods.reduce((sum, { requests }) => sum + (requests[resource] ?? 0), 0);
    return exceeds(requested, range[bound]) ? { resource, requested, offered: range[bound] } : [];
  });
}

/** A restarted kubelet admits every pod that has not ended, even one that is being deleted. */
export function judgeFit(
  node: string,
  pods: readonly Pod[],
  offers: ReadonlyMap<string, Range>,
): Misfit | "fits" | "unknown" {
  const shortages = shortagesOf(pods, offers, "most");
  if (shortages.length === 0) return shortagesOf(pods, offers, "least").length === 0 ? "fits" : "unknown";
  const staying = pods.filter(({ state }) => state !== "terminating");
  return { node, shortages, isEmptying: shortagesOf(staying, offers, "most").length === 0 };
}

const MEBIBYTE = 2 ** 20;

function formatAmount(resource: string, amount: number, round = Math.round): string {
  return resource === "cpu" ? `${Math.round(amount * 1000)}m` : `${round(amount / MEBIBYTE)}Mi`;
}

function describeShortage({ resource, requested, offered }: Shortage): string {
  if (resource === "pods")
    return `holds ${plural(requested, "pod")} and would take ${offered} (${requested - offered} too many)`;
  const [needs, has] = [formatAmount(resource, requested), formatAmount(resource, offered)];
  const missing = formatAmount(resource, requested - offered, Math.ceil);
  return `has requests for ${needs} of ${resource} and would offer ${has} (${missing} short)`;
}

export function describeMisfit({ node, shortages, isEmptying }: Misfit): string {
  const until = isEmptying ? ", until the pods that are being deleted have gone" : "";
  return `${node} ${shortages.map(describeShortage).join(", and ")}${until}`;
}

const MISFITS_DESCRIBED = 3;

export function describeMisfits(misfits: readonly Misfit[]): string {
  const described = misfits.slice(0, MISFITS_DESCRIBED).map(describeMisfit).join("; ");
  const others = misfits.slice(MISFITS_DESCRIBED).map(({ node }) => node);
  const more = others.length > 0 ? ` Nor would they on ${listSome(others, 5)}.` : "";
  return `Pods would no longer fit: ${described}.${more}`;
}

/** What the check could not tell. None of it stops a rollout. */
export function doubtsOf({ unknown, unchecked }: Fit): string[] {
  const doubts: string[] = [];
  if (unknown.length > 0) {
    const why = "that depends on a Node's status, or on settings outside the record, which are not known";
    doubts.push(`Whether pods would still fit could not be worked out for ${listSome(unknown)}: ${why}.`);
  }
  if (unchecked !== null) doubts.push(`The candidate may shrink nodes, with ${NOT_CHECKED}. ${unchecked}`);
  return doubts;
}

/** What changing a field that sizes `resource` does to the fleet, as words to follow a colon. */
export function describeEffect(resource: string, { misfits }: Fit): string | undefined {
  const shortages = misfits.flatMap((misfit) => misfit.shortages).filter((each) => each.resource === resource);
  const [first] = shortages;
  if (!first) return undefined;
  const nodes = plural(shortages.length, "node");
  if (resource !== "pods") return `${nodes} would offer less ${resource} than pods there request`;
  const hold = shortages.length === 1 ? "holds" : "hold";
  const isOneLimit = shortages.every(({ offered }) => offered === first.offered);
  return `${nodes} ${hold} ${isOneLimit ? `more than ${plural(first.offered, "pod")}` : "more pods than they would take"}`;
}

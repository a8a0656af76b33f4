// Reads what it takes to say whether nodes' pods would still fit. gates/fit.ts does the judging.
import { HashrollError, hasCode } from "../../base/errors.js";
import { forEachLimited } from "../../base/parallel.js";
import type { NodeStatus } from "../../fleet/pod.js";
import { judgeFit, mayShrink, type Fit } from "../../gates/fit.js";
import type { NodeFacts } from "../../layout/node-files.js";
import type { Resizing } from "../../presets/preset.js";
import type { NodeSizing } from "../../record/report.js";
import type { PodSource } from "../../store/store.js";

/** Only so many nodes' pods are in memory at once, however large the fleet. */
const PARALLEL_LISTS = 8;

interface NodeToCheck {
  readonly name: string;
  readonly status: NodeStatus | undefined;
  readonly sizing: NodeSizing | undefined;
  readonly facts: NodeFacts;
}

interface FitCheck {
  readonly fit: Fit;
  /** What stopped the reading of pods, unless it was the lack of the right. Trying again may mend it. */
  readonly error: HashrollError | undefined;
}

/** Lists pods node by node, and only where the node may shrink. It stops at the first list that fails. */
export async function checkFit(
  source: PodSource | undefined,
  resizing: Resizing,
  nodes: readonly NodeToCheck[],
  signal?: AbortSignal,
): Promise<FitCheck> {
  async function judge({ name, status, sizing, facts }: NodeToCheck) {
    if (!source || !status?.capacity) return "unknown";
    const { capacity, allocatable } = status;
    const offers = mayShrink(resizing.offers({ capacity, allocatable, sizing, facts }), allocatable);
    return offers.size === 0 ? "fits" : judgeFit(name, await source.listOn(name, signal), offers);
  }

  const found = new Map<NodeToCheck, ReturnType<typeof judgeFit>>();
  let error: HashrollError | undefined;
  try {
    await forEachLimited(nodes, PARALLEL_LISTS, async (node) => found.set(node, await judge(node)));
  } catch (thrown) {
    if (!(thrown instanceof HashrollError)) throw thrown;
    error = thrown;
  }
  const misfits = nodes.map((node) => found.get(node)).filter((each) => typeof each === "object");
  const unknown = nodes.filter((node) => found.get(node) === "unknown").map(({ name }) => name);
  const fit = { misfits, unknown, unchecked: error?.message ?? null };
  return { fit, error: hasCode(error, "forbidden") ? undefined : error };
}

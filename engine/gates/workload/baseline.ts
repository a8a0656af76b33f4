// How each node was before the candidate reached it. It is stored before each slice goes out, so that a driver
// which takes over compares with the same "before".
import * as v from "valibot";
import { readJson } from "../../base/json.js";
import type { Pod } from "../../fleet/pod.js";
import { blankConfigMap, refBeside, type ConfigMap } from "../../record/configmap.js";
import type { Ref } from "../../record/record.js";
import type { Evidence, JudgedNode } from "./evidence.js";

const Amounts = v.record(v.string(), v.number());
const SampledSchema = v.object({
  node: v.string(),
  /** Absent, as is `pods`, if the node took the candidate before a driver could look at it. */
  allocatable: v.optional(Amounts),
  /** `well` has the restart count of each pod that was well. `ailing` names the others. */
  pods: v.optional(v.object({ well: Amounts, ailing: v.array(v.string()) })),
});
const BaselineSchema = v.object({
  format: v.literal(1),
  attempt: v.string(),
  /** Once true, a driver that may not read pods waits instead of going on without them. */
  podsChecked: v.boolean(),
  /** For each node that had any: its bad conditions and the ids of its lost pods. */
  known: v.array(v.tuple([v.string(), v.array(v.string())])),
  /** The nodes whose pods are listed, of both sides. The new side's come in the order of their slices. */
  sample: v.array(SampledSchema),
});

export type Sampled = v.InferOutput<typeof SampledSchema>;
export type Baseline = v.InferOutput<typeof BaselineSchema>;

/** Nodes of each side whose pods are listed. */
export const SAMPLE_SIZE = 20;
/** Each slice gets this many places in the sample. The earliest canaries keep theirs: they have run it longest. */
const [PLACES_FOR_A_SLICE, PLACES_FOR_CANARIES] = [10, 5];
/** Twice the longest back-off, and as much again for a node's clock. A pod that crashed since may be in a loop. */
const CRASH_LOOP_MS = 1_200_000;

export function crashedLately({ crashedMs }: Pod, nowMs: number): boolean {
  return crashedMs !== undefined && nowMs - crashedMs < CRASH_LOOP_MS;
}

/** Takes one node of each zone, size and kind in turn, so that no zone and no small pool of GPU nodes is left out. */
function chooseVaried(nodes: readonly JudgedNode[], count: number): JudgedNode[] {
  const seen = new Map<string, number>();
  const ranked = nodes.map((node) => {
    const allocatable = node.status?.allocatable ?? {};
    const shape = [node.zone, allocatable.cpu, ...Object.keys(allocatable)].join();
    const rank = seen.get(shape) ?? 0;
    seen.set(shape, rank + 1);
    return { node, rank };
  });
  return ranked
    .sort((a, b) => a.rank - b.rank)
    .slice(0, count)
    .map(({ node }) => node);
}

const isOfThisStage = ({ side, passedEarlier }: JudgedNode) => side === "new" && !passedEarlier;

/** So it is when the percentage was raised by hand. */
export function leavesStageUnsampled(baseline: Baseline | undefined, nodes: readonly JudgedNode[]): boolean {
  const sample = new Set(baseline?.sample.map(({ node }) => node));
  const thisStage = nodes.filter(isOfThisStage);
  return thisStage.length > 0 && !thisStage.some(({ name }) => sample.has(name));
}

export interface SamplePlan {
  /** Entries that stay as they are. */
  readonly kept: readonly Sampled[];
  /** Nodes that do not run the candidate yet, whose pods must be listed now. */
  readonly fresh: readonly JudgedNode[];
}

/** The sample once the nodes named in `entering` are on the new side. */
export function planSample(
  previous: Baseline | undefined,
  nodes: readonly JudgedNode[],
  entering: ReadonlySet<string>,
): SamplePlan {
  const newSide = nodes.filter(({ side }) => side === "new");
  const slice = nodes.filter(({ name }) => entering.has(name));
  const oldSide = nodes.filter(({ name, side }) => side === "old" && !entering.has(name));
  const sampledOf = (some: readonly JudgedNode[]) => {
    const names = new Set(some.map(({ name }) => name));
    return previous?.sample.filter(({ node }) => names.has(node)) ?? [];
  };

  const unseen = leavesStageUnsampled(previous, nodes)
    ? chooseVaried(nodes.filter(isOfThisStage), PLACES_FOR_A_SLICE)
    : [];
  const earlier: Sampled[] = [...sampledOf(newSide), ...unseen.map(({ name }) => ({ node: name }))];
  const added = chooseVaried(slice, Math.max(PLACES_FOR_A_SLICE, SAMPLE_SIZE - earlier.length));
  earlier.splice(PLACES_FOR_CANARIES, Math.max(0, earlier.length + added.length - SAMPLE_SIZE));

  // The last in line stay on the old side longest.
  const controls = sampledOf(oldSide);
  const unsampled = oldSide.filter(({ name }) => !controls.some(({ node }) => node === name)).reverse();
  const addedControls = chooseVaried(unsampled, Math.max(0, SAMPLE_SIZE - controls.length));
  return { kept: [...controls.slice(0, SAMPLE_SIZE), ...earlier], fresh: [...addedControls, ...added] };
}

function describeNode({ name, status }: JudgedNode, { lists, nowMs }: Evidence): Sampled {
  const pods = lists.get(name)?.pods;
  const isRunning = ({ state, kind }: Pod) => state === "ready" || (kind === "job" && state === "unready");
  const isWell = (pod: Pod) => isRunning(pod) && !crashedLately(pod, nowMs);
  return {
    node: name,
    allocatable: status?.allocatable,
    pods: pods && {
      well: Object.fromEntries(pods.filter(isWell).map(({ id, restarts }) => [id, restarts])),
      ailing: pods.filter((pod) => !isWell(pod)).map(({ id }) => id),
    },
  };
}

export function byNode(pods: readonly Pod[]): Map<string, Pod[]> {
  const groups = new Map<string, Pod[]>();
  for (const pod of pods) {
    const group = groups.get(pod.node) ?? [];
    group.push(pod);
    groups.set(pod.node, group);
  }
  return groups;
}

/** The baseline to store before `entering` takes the candidate. `evidence` has the lists that `plan` asks for. */
export function nextBaseline(
  attempt: string,
  previous: Baseline | undefined,
  evidence: Evidence,
  { entering, plan }: { readonly entering: ReadonlySet<string>; readonly plan: SamplePlan },
): Baseline {
  const podsChecked = evidence.lost !== undefined;
  const lostOn = byNode(evidence.lost ?? []);
  const troublesBefore = ({ name, status }: JudgedNode, beforeMs: number) => [
    ...Object.entries(status?.problems ?? {}).flatMap(([type, sinceMs]) => (sinceMs < beforeMs ? type : [])),
    ...(lostOn.get(name) ?? []).flatMap(({ id, sinceMs }) => (sinceMs < beforeMs ? id : [])),
  ];

  const known = new Map(previous?.known);
  const isFirstLook = !previous || (podsChecked && !previous.podsChecked);
  for (const node of evidence.nodes) {
    if (!isFirstLook && !entering.has(node.name)) continue;
    // A node that has the candidate already is forgiven only what its timestamps put before the attempt.
    const troubles = troublesBefore(node, node.side === "old" ? Infinity : evidence.startedMs);
    const earlier = node.side === "old" ? [] : (known.get(node.name) ?? []);
    known.set(node.name, [...earlier, ...troubles]);
  }
  return {
    format: 1,
    attempt,
    podsChecked,
    known: [...known].filter(([, troubles]) => troubles.length > 0),
    sample: [...plan.kept, ...plan.fresh.map((node) => describeNode(node, evidence))],
  };
}

const KEY = "baseline.json";

export const baselineRef = (record: Ref) => refBeside(record, "baseline");

export function encodeBaseline(record: Ref, baseline: Baseline, base: ConfigMap | undefined): ConfigMap {
  return { ...(base ?? blankConfigMap(baselineRef(record), "baseline")), data: { [KEY]: JSON.stringify(baseline) } };
}

/** The baseline of this attempt, if that is what the ConfigMap holds. */
export function decodeBaseline(configMap: ConfigMap | undefined, attempt: string | undefined): Baseline | undefined {
  const parsed = readJson(BaselineSchema, configMap?.data?.[KEY] ?? "");
  return parsed.problem === undefined && parsed.value.attempt === attempt ? parsed.value : undefined;
}

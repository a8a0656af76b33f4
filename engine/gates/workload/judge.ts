// The workload gate's whole judgement, with no I/O: the evidence and what earlier looks saw in, a verdict out.
import { listSome, plural } from "../../base/text.js";
import { isWork } from "../../fleet/pod.js";
import { allowed, type Strategy } from "../../record/strategy.js";
import { abstain, fail, pass, wait, type Answer } from "../verdict.js";
import { byNode, type Baseline } from "./baseline.js";
import { blameForNodes, blameForPods, type Comparison, type Examined } from "./blame.js";
import { describeSymptoms, nodesOf } from "./describe.js";
import { patienceOf, type Evidence, type JudgedNode, type Patience } from "./evidence.js";
import { lostSince, withLosses } from "./losses.js";
import { judgePods, roomSymptoms, watchedSymptoms, type JudgedPod, type Symptom } from "./symptoms.js";
import { NOT_CHECKED } from "./unchecked.js";

export interface WorkloadFacts extends Evidence {
  readonly baseline: Baseline;
  readonly strategy: Pick<Strategy, "deadlineMs" | "bakeMs" | "maxFailures">;
  /** The resources that the candidate sizes. */
  readonly planned: ReadonlySet<string>;
  /** Undefined until the bake begins. */
  readonly bakeEndsMs: number | undefined;
}

interface Spell {
  readonly sinceMs: number;
  /** How many times the symptom has come, with a well look between. */
  readonly count: number;
}

/** What one driver has seen, by its own looks and never by a node's clock. A new driver starts over, and so waits. */
export interface Memory {
  /** When each new-side node was first seen running the candidate. */
  readonly updatedMs: ReadonlyMap<string, number>;
  /** By key: the symptoms of the last look, and those that went away lately. */
  readonly spells: ReadonlyMap<string, Spell>;
  readonly endedSpells: ReadonlyMap<string, Spell>;
}

export const NO_MEMORY: Memory = { updatedMs: new Map(), spells: new Map(), endedSpells: new Map() };

/** A symptom that comes this often counts although it never lasts. */
const SPELLS_THAT_COUNT = 3;
const FORGET_AFTER_MS = 300_000;

type Patient = JudgedNode & Examined;

function examine(facts: WorkloadFacts, patience: Patience): Patient[] {
  const { baseline, planned, nowMs } = facts;
  const known = new Map(baseline.known);
  const sample = new Map(baseline.sample.map((sampled) => [sampled.node, sampled]));
  const lostOn = byNode(facts.lost ?? []);
  return facts.nodes.map((node) => {
    const { name, zone, side, passedEarlier, progress, status } = node;
    const sampled = sample.get(name);
    const before = { known: known.get(name) ?? [], sampled };
    const symptoms = watchedSymptoms(node, lostOn.get(name) ?? [], before, facts, patience);
    const list = sampled && facts.lists.get(name);
    if (sampled) symptoms.push(...roomSymptoms(node, sampled.allocatable, list, { planned, nowMs, patience }));
    const pods = list && judgePods(sampled, list, facts.startedMs, patience, node.wasDrained);
    return { name, zone, side, passedEarlier, progress, status, symptoms, pods };
  });
}

function allSymptoms(nodes: readonly Patient[]): Symptom[] {
  const all: Symptom[] = [];
  for (const { symptoms, pods = [] } of nodes) {
    all.push(...symptoms);
    for (const { symptom } of pods) if (symptom) all.push(symptom);
  }
  return all;
}

function remember(memory: Memory, nodes: readonly Patient[], nowMs: number): Memory {
  const spells = new Map<string, Spell>();
  for (const { key, seenMs } of allSymptoms(nodes)) {
    const earlierSpells = memory.endedSpells.get(key)?.count ?? 0;
    spells.set(key, memory.spells.get(key) ?? { sinceMs: seenMs, count: earlierSpells + 1 });
  }
  const endedSpells = new Map<string, Spell>();
  const keepIfEnded = (spell: Spell, key: string) => {
    if (!spells.has(key) && nowMs - spell.sinceMs < FORGET_AFTER_MS) endedSpells.set(key, spell);
  };
  memory.endedSpells.forEach(keepIfEnded);
  memory.spells.forEach(keepIfEnded);

  const updatedMs = new Map<string, number>();
  for (const { name, side, progress } of nodes) {
    const sinceMs = memory.updatedMs.get(name) ?? (progress === "updated" ? nowMs : undefined);
    if (side === "new" && sinceMs !== undefined) updatedMs.set(name, sinceMs);
  }
  return { updatedMs, spells, endedSpells };
}

interface Look {
  readonly facts: WorkloadFacts;
  readonly patience: Patience;
  readonly memory: Memory;
  readonly newSide: readonly Patient[];
  readonly oldSide: readonly Patient[];
  /** The new-side nodes of the sample. */
  readonly sampled: readonly Patient[];
}

const anySymptom = () => true;
const beganMs = ({ memory }: Look, { key, seenMs }: Symptom) => memory.spells.get(key)?.sinceMs ?? seenMs;

function hasLasted(look: Look, symptom: Symptom): boolean {
  const isFlapping = (look.memory.spells.get(symptom.key)?.count ?? 0) >= SPELLS_THAT_COUNT;
  return isFlapping || symptom.seenMs - beganMs(look, symptom) >= symptom.graceMs;
}

type Counts = (symptom: Symptom) => boolean;

function compare(look: Look, ours: Counts, theirs: Counts): Comparison {
  const { memory, patience, newSide, oldSide } = look;
  const promptUntilMs = ({ node }: Symptom) => (memory.updatedMs.get(node) ?? Infinity) + 2 * patience.watchMs;
  return {
    subject: { nodes: newSide, counts: ours },
    control: { nodes: oldSide, counts: theirs },
    isPrompt: (symptom) => beganMs(look, symptom) <= promptUntilMs(symptom),
  };
}

function beyondTolerance({ facts, newSide }: Look, symptoms: Symptom[]): Symptom[] {
  return nodesOf(symptoms).length > allowed(facts.strategy.maxFailures, newSide.length) ? symptoms : [];
}

/**
 * Whether unready pods could as well be an outage, for want of a node to compare with. So it is in the last of
 * several stages, and when trouble begins long after the restart in a zone where the old side has no node.
 */
function lacksControl({ oldSide, newSide }: Look, symptoms: readonly Symptom[], { isPrompt }: Comparison): boolean {
  if (oldSide.length === 0) return newSide.some(({ passedEarlier }) => passedEarlier);
  const troubled = new Set(nodesOf(symptoms));
  const zones = new Set(newSide.filter(({ name }) => troubled.has(name)).map(({ zone }) => zone));
  return zones.size === 1 && !symptoms.some(isPrompt) && !oldSide.some(({ zone }) => zones.has(zone));
}

/** The symptoms to roll back for. Those that lack a control only hold the stage: a rollback restarts kubelets too. */
function harmOf(look: Look): Symptom[] {
  const comparison = compare(look, (symptom) => hasLasted(look, symptom), anySymptom);
  const ofPods = blameForPods(comparison);
  const certain = lacksControl(look, ofPods, comparison) ? [] : ofPods;
  return beyondTolerance(look, [...blameForNodes(comparison), ...certain]);
}

/** The symptoms that would be harm if they lasted, or if those of the old side went away. */
function suspectsOf(look: Look): Symptom[] {
  // Pods come and go all day. Waiting only for the symptoms that were there when the verdict fell due bounds the wait.
  const lastAwaitedMs = verdictDueMs(look) + look.patience.listEveryMs;
  const lasting = (symptom: Symptom) => hasLasted(look, symptom);
  const awaited = (symptom: Symptom) => lasting(symptom) || beganMs(look, symptom) <= lastAwaitedMs;
  const comparisons = [compare(look, awaited, anySymptom), compare(look, lasting, lasting)];
  const suspects = comparisons.flatMap((comparison) => [...blameForNodes(comparison), ...blameForPods(comparison)]);
  return beyondTolerance(look, [...new Set(suspects)]);
}

/** From when on a look at this node shows what the candidate does to it. */
function dueMs({ facts, patience, memory }: Look, { name }: Patient): number {
  const updatedMs = memory.updatedMs.get(name) ?? -Infinity;
  const bakeEndedMs = facts.bakeEndsMs !== undefined && facts.bakeEndsMs <= facts.nowMs ? facts.bakeEndsMs : -Infinity;
  // With no pods in sight there is only pressure to wait for, and a short bake says how long that is worth.
  if (!facts.lost) return updatedMs + Math.min(patience.watchMs, facts.strategy.bakeMs);
  const held = facts.baseline.sample.find(({ node }) => node === name)?.pods;
  const heldAny = held !== undefined && held.ailing.length + Object.keys(held.well).length > 0;
  const isEmpty = !heldAny && facts.lists.get(name)?.pods.length === 0;
  return Math.max(updatedMs + (isEmpty ? 0 : patience.watchMs), bakeEndedMs);
}

function verdictDueMs(look: Look): number {
  return Math.max(...look.sampled.map((node) => dueMs(look, node)));
}

/** Why it is too soon to say that there is no harm, if it is. */
function tooSoon(look: Look): Answer | undefined {
  const { facts, sampled } = look;
  const names = (nodes: readonly Patient[]) => listSome(nodes.map(({ name }) => name));
  const seenMs = ({ name }: Patient) => (facts.lost ? (facts.lists.get(name)?.atMs ?? -Infinity) : facts.nowMs);
  const updated = sampled.filter(({ name }) => look.memory.updatedMs.has(name));
  const unwatched = updated.filter((node) => seenMs(node) < dueMs(look, node));
  if (unwatched.length > 0) return wait(`Watching the pods on ${names(unwatched)}.`);

  const pending = sampled.filter(({ progress }) => progress === "pending");
  const hasWitness = updated.some(({ passedEarlier }) => !passedEarlier);
  if (pending.length > 0 && !hasWitness) return wait(`Waiting for ${names(pending)} to run the candidate.`);

  const suspects = suspectsOf(look);
  return suspects.length > 0 ? wait(`Waiting to see if this lasts. ${describeSymptoms(suspects)}`) : undefined;
}

/** Trouble that cannot be pinned on the candidate, and is so wide that it would hide what the candidate does. */
function outage(look: Look): Answer | undefined {
  const anyWork = (test: (pod: JudgedPod) => boolean) =>
    look.sampled.some(({ pods }) => pods?.some((each) => isWork(each.pod) && test(each)));
  if (anyWork(({ wasWell }) => wasWell) && !anyWork(({ symptom }) => !symptom)) {
    const troubles = describeSymptoms(allSymptoms(look.sampled));
    return wait(`No pod on the new side is well, so nothing shows that the candidate is. ${troubles}`);
  }

  const conditions = (nodes: readonly Patient[]) => allSymptoms(nodes).filter(({ kind }) => kind === "condition");
  const [ours, theirs] = [conditions(look.newSide), conditions(look.oldSide)];
  if (theirs.length === 0 || nodesOf(ours).length * 2 < look.newSide.length) return undefined;
  return wait(`${describeSymptoms(ours)} But so it is on ${listSome(nodesOf(theirs))}, so this looks like an outage.`);
}

function noHarm({ facts, memory, sampled, newSide }: Look): Answer {
  if (!facts.lost) return abstain(`No node turned bad, but ${NOT_CHECKED}: this driver may not list and watch pods.`);
  const unblamed = allSymptoms(newSide);
  const hasStarted = ({ pod }: JudgedPod) =>
    pod.state === "ready" && pod.createdMs >= (memory.updatedMs.get(pod.node) ?? Infinity);
  const started = sampled.flatMap(({ pods = [] }) => pods.filter(hasStarted));
  const notes = [
    `${plural(started.length, "pod")} started on the candidate.`,
    ...(unblamed.length > 0 ? [`Not blamed on the candidate: ${describeSymptoms(unblamed)}`] : []),
  ];
  if (!sampled.some(({ name, passedEarlier }) => !passedEarlier && facts.lists.get(name)?.pods.some(isWork)))
    return abstain(
      ["This stage's nodes run no pods but DaemonSets', so it proves nothing about work.", ...notes].join(" "),
    );
  const judged = sampled.reduce((sum, { pods }) => sum + (pods?.length ?? 0), 0);
  return pass([`No harm to ${plural(judged, "pod")} on ${plural(sampled.length, "node")}.`, ...notes].join(" "));
}

function answerOf(look: Look): Answer {
  if (look.newSide.length === 0) return abstain("No node that is up runs the candidate.");
  const harm = harmOf(look);
  if (harm.length > 0) return fail(describeSymptoms(harm));
  return tooSoon(look) ?? outage(look) ?? noHarm(look);
}

export interface Judgement {
  readonly answer: Answer;
  readonly memory: Memory;
  /** Lists from before this time cannot let the rollout go on. */
  readonly dueMs: number;
}

/** "fail" is harm. "wait" holds the next slice too, and not only the next stage. */
export function judgeWorkload(facts: WorkloadFacts, earlier: Memory): Judgement {
  const patience = patienceOf(facts.strategy);
  const nodes = examine(facts, patience);
  const memory = remember(earlier, nodes, facts.nowMs);
  const newSide = nodes.filter(({ side }) => side === "new");
  const oldSide = nodes.filter(({ side }) => side === "old");
  const sample = new Set(facts.baseline.sample.map(({ node }) => node));
  const sampled = newSide.filter(({ name }) => sample.has(name));
  const look = { facts, patience, memory, newSide, oldSide, sampled };
  const answer = answerOf(look);
  const lost =
    answer.outcome === "fail"
      ? lostSince(facts.baseline, new Set(newSide.map(({ name }) => name)), facts.lost ?? [])
      : [];
  return { answer: withLosses(answer, lost), memory, dueMs: verdictDueMs(look) };
}

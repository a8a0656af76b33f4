// The kinds of node that a layout makes of a fleet: who they are, which go first, and what is worth a warning.
import { badInput, hasCode } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { listSome, plural } from "../base/text.js";
import { isControlPlane, type FleetNode } from "../fleet/node.js";
import { pinsFor } from "../fleet/pins.js";
import { Placement } from "../fleet/placement.js";
import { readFleet, type FleetCache } from "../health/fleet-cache.js";
import { factsOf, kindsOf, type Kind, type Kinds } from "../layout/kinds.js";
import { unprovenWarnings } from "../layout/unproven.js";
import { rootsOf, TARGET, type NodeFacts } from "../layout/node-files.js";
import { previewKind, type KindPreview } from "../layout/preview.js";
import { changesOnNode, filesFor } from "../presets/changes.js";
import type { KnownNode } from "../presets/lint-kinds.js";
import type { LintOptions } from "../presets/lint.js";
import { PRESET_NAMES } from "../presets/names.js";
import type { FieldChange } from "../presets/preset.js";
import { decodeRecord } from "../record/codec.js";
import { LAYOUT_FILE } from "../record/features.js";
import type { Files } from "../record/files.js";
import type { Pins } from "../record/pins.js";
import { emptyRecord, type Meta, type RolloutRecord } from "../record/record.js";
import { cutoffAt } from "../record/share.js";
import { stageViews } from "../status/stages.js";
import type { Target } from "../store/target.js";
import { rootsOfNodes } from "./inventory.js";
import { withPresentValues } from "./present-values.js";
import { withScope, type ScopeOptions } from "./scope.js";

const hasLayout = (...sides: Files[]) => sides.some((files) => files.has(LAYOUT_FILE));

function factsIn(fleet: FleetCache, scope: Pick<Meta, "group" | "selector">): NodeFacts[] {
  return (fleet.members(scope) ?? []).map((node) => factsOf(node, fleet.reports.items.get(node.name)));
}

/** The record's nodes, for `lint` to judge these sides by. Nothing is read if they have no layout and no preset. */
export async function knownNodes(
  target: Target,
  scope: ScopeOptions & Pick<LintOptions, "preset">,
  ...sides: Files[]
): Promise<KnownNode[] | undefined> {
  const isForPreset = (files: Files) => PRESET_NAMES.some((name) => filesFor(name, files, scope.preset).size > 0);
  if (!hasLayout(...sides) && !sides.some(isForPreset)) return undefined;
  const [stored, fleet, systems] = await Promise.all([
    target.store.get(target.ref),
    readFleet(target, { need: "reports", tolerant: true }),
    target.store.nodes?.systems?.().catch((error: unknown) => {
      if (!hasCode(error, "forbidden")) throw error;
    }),
  ]);
  const { meta } = withScope((stored && decodeRecord(stored).record) ?? emptyRecord(), scope);
  return factsIn(fleet, meta).map((facts) => ({
    ...facts,
    kubeletVersion: systems?.get(facts.name)?.kubeletVersion,
    own: fleet.reports.items.get(facts.name)?.own,
  }));
}

/** Undefined if neither side has a layout. `fleet` must have the reports. */
export function fleetKinds(fleet: FleetCache, meta: Meta, old: Files, candidate: Files): Kinds | undefined {
  return hasLayout(old, candidate) ? kindsOf(old, candidate, factsIn(fleet, meta)) : undefined;
}

/** A template that fails on a few odd nodes only makes those hold. One that fails everywhere is a mistake. */
export function requireSomeNodeRenders(found: Kinds | undefined): void {
  const [failure] = found?.failures ?? [];
  if (failure && found?.kinds.length === 0) throw badInput("bad-template", failure.message);
}

/** Adds a node of each kind to those that go first, since a file for GPU nodes is not proved by web nodes. */
export function withEveryKindFirst(
  pins: Pins | undefined,
  kinds: readonly Kind[],
  able: ReadonlySet<string>,
  nodes: readonly FleetNode[],
): Pins | undefined {
  if (kinds.length < 2) return pins;
  const { first = [], last = [] } = pins ?? {};
  const controlPlane = new Set(nodes.filter(isControlPlane).map(({ name }) => name));
  const isWell = (name: string) => able.has(name);
  const canaries = kinds.slice(0, LIMITS.kindsPinned).flatMap((kind) => {
    const names = kind.nodes.map(({ name }) => name).filter((name) => !last.includes(name));
    if (names.some((name) => first.includes(name))) return [];
    return names.find((name) => isWell(name) && !controlPlane.has(name)) ?? names.find(isWell) ?? names.slice(0, 1);
  });
  return canaries.length === 0 ? pins : pinsFor([...first, ...canaries].slice(0, LIMITS.pins), last, nodes);
}

export interface PlannedKind extends KindPreview {
  /** The first stage that has one of them. */
  readonly stage: string;
  readonly fields: readonly FieldChange[];
}

/** For each kind, the first stage that reaches it, and whether that is one of the first stages. */
function reachOf(record: RolloutRecord, fleet: FleetCache, kinds: readonly Kind[]) {
  const placement = new Placement(fleet.members(record.meta) ?? [], record.meta);
  const stages = stageViews(record, placement, 0).map(({ stage, percent }) => ({
    stage,
    names: new Set(placement.between(0, cutoffAt(percent)).map(({ name }) => name)),
  }));
  // The first two, but never the one that takes all the rest, unless it is the only one.
  const earlyStages = Math.max(1, Math.min(2, stages.length - 1));
  return kinds.map((kind) => {
    const index = stages.findIndex(({ names }) => kind.nodes.some(({ name }) => names.has(name)));
    return { kind, stage: stages[index]?.stage ?? "100%", isEarly: index < earlyStages };
  });
}

export function planKinds(
  record: RolloutRecord,
  fleet: FleetCache,
  { kinds }: Kinds,
  files: Files,
  nowMs: number,
): PlannedKind[] {
  const rootsIn = ({ nodes }: Kind) =>
    rootsOfNodes(
      fleet,
      nodes.map(({ name }) => name),
      nowMs,
    ).roots;
  return reachOf(record, fleet, kinds.slice(0, LIMITS.kindsChecked)).map(({ kind, stage }) => ({
    ...previewKind(files, kind),
    stage,
    fields: withPresentValues(changesOnNode(kind.old, kind.candidate), [kind.old, kind.candidate], rootsIn(kind)),
  }));
}

function missingRootWarnings(fleet: FleetCache, kinds: readonly Kind[]): string[] {
  const lacking = new Map<string, string[]>();
  for (const { fileNames, nodes } of kinds) {
    for (const root of rootsOf(fileNames).filter((each) => each !== TARGET)) {
      const names = nodes.map(({ name }) => name);
      const lacks = (name: string) => {
        const host = fleet.reports.items.get(name)?.host;
        return host !== undefined && host.preset !== root && !host.roots.includes(root);
      };
      const found = lacking.get(root) ?? [];
      for (const name of names.filter(lacks)) found.push(name);
      lacking.set(root, found);
    }
  }
  return [...lacking].flatMap(([root, names]) =>
    names.length === 0
      ? []
      : `${plural(names.length, "node")} would hold, for lack of the root ${root}: ${listSome(names.sort())}.`,
  );
}

export function kindWarnings(
  record: RolloutRecord,
  fleet: FleetCache,
  found: Kinds | undefined,
  candidate: Files,
): string[] {
  if (!found) return [];
  const { kinds, failures } = found;
  const warnings = [
    ...missingRootWarnings(fleet, kinds),
    ...unprovenWarnings(candidate, () => factsIn(fleet, record.meta)),
  ];
  if (failures[0]) {
    const names = listSome(failures.map(({ node }) => node));
    warnings.push(
      `A template fails on ${plural(failures.length, "node")}, which would hold (${names}). ${failures[0].message}`,
    );
  }
  const late = kinds.length > 1 ? reachOf(record, fleet, kinds).filter(({ isEarly }) => !isEarly) : [];
  if (late.length > 0) {
    const which = listSome(late.map(({ kind, stage }) => `nodes ${kind.description} wait for ${stage}`));
    const wayOut =
      kinds.length > LIMITS.kindsPinned
        ? `There are ${plural(kinds.length, "kind")}, and only the ${LIMITS.kindsPinned} largest go first.`
        : `Add an early stage of ${kinds.length}nodes.`;
    warnings.push(`The first stages do not reach every kind of node: ${which}. ${wayOut}`);
  }
  return warnings;
}

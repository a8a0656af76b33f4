// What nodes really run, from their reports: groups of nodes with the same settings, and files that are not ours.
import { plural, listSome } from "../base/text.js";
import { readFleet, type FleetCache } from "../health/fleet-cache.js";
import { mergeLayers, textOf, type Effective } from "../presets/layers.js";
import { PRESET_NAMES } from "../presets/names.js";
import { PRESETS } from "../presets/registry.js";
import { decodeRecord } from "../record/codec.js";
import { decodeInventory, type Layer, type RootOnNode } from "../record/inventory.js";
import type { Meta } from "../record/record.js";
import { isFresh } from "../record/report.js";
import type { Target } from "../store/target.js";

export interface InventorySetting {
  /** A dotted path. For a file that no preset reads it is the file's path, and the value is a digest. */
  readonly field: string;
  /** As text. Null if nothing sets the field. */
  readonly value: string | null;
  /** The files or flags that give it that value. Empty for a default. */
  readonly sources: readonly string[];
}

export interface InventoryGroup {
  readonly nodes: readonly string[];
  /** Only the fields in which this group differs from the largest one. For that one, every field in which any does. */
  readonly settings: readonly InventorySetting[];
}

export interface RootInventory {
  /** Its name in a layout. The agent's target goes by its preset, or else is "target". */
  readonly root: string;
  /** The smallest first, since those are the odd ones. */
  readonly groups: readonly InventoryGroup[];
  /** The settings that all its nodes share. */
  readonly common: readonly InventorySetting[];
  /** Files in the root that this record does not manage, the rarest first. */
  readonly unmanaged: readonly { readonly path: string; readonly nodes: readonly string[] }[];
}

export interface Inventory {
  /** How many nodes it covers. */
  readonly nodes: number;
  readonly roots: readonly RootInventory[];
  /** Nodes of the fleet whose agent is silent, or too old to say. */
  readonly unknown: readonly string[];
  readonly warnings: readonly string[];
}

/** Nodes that say the very same of one root. */
export interface AlikeNodes extends RootOnNode {
  readonly nodes: readonly string[];
  readonly isTarget: boolean;
  /** With its program's defaults. */
  readonly effective: ReadonlyMap<string, Effective>;
}

export function inventoryingOf({ preset }: RootOnNode) {
  const name = PRESET_NAMES.find((each) => each === preset);
  return name && PRESETS[name].inventory;
}

function withDefaults(root: RootOnNode): Map<string, Effective> {
  const settings = Object.entries(inventoryingOf(root)?.defaults ?? {});
  const defaults: Layer = { source: "", kind: "base", settings: settings.map(([field, value]) => [[field], value]) };
  return new Map([...mergeLayers([defaults]), ...mergeLayers(root.layers)]);
}

export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export const nodesOf = (items: readonly Pick<AlikeNodes, "nodes">[]) => items.flatMap(({ nodes }) => nodes).sort();

/** Opens each distinct inventory once. `fleet` must have the reports. */
export function rootsOfNodes(fleet: FleetCache, names: readonly string[], nowMs: number) {
  const inventoryOf = (name: string) => {
    const report = fleet.reports.items.get(name);
    return (report && report.state !== "left" && isFresh(report, nowMs) ? report.inventory : undefined) ?? "";
  };
  const opened = [...groupBy(names, inventoryOf)].map(([text, nodes]) => ({ nodes, roots: decodeInventory(text) }));
  const roots = opened.flatMap(({ nodes, roots = [] }) =>
    roots.map((root, index): AlikeNodes => ({ ...root, nodes, isTarget: index === 0, effective: withDefaults(root) })),
  );
  return { roots, unknown: nodesOf(opened.filter(({ roots }) => !roots)) };
}

/** It needs no record, so it works as soon as agents are installed. */
export async function readRoots(target: Target) {
  const { store, ref } = target;
  const [stored, fleet] = await Promise.all([store.get(ref), readFleet(target, { need: "reports" })]);
  const scope: Pick<Meta, "group" | "selector"> = (stored && decodeRecord(stored).record?.meta) ?? {};
  const names = (fleet.members(scope) ?? []).map(({ name }) => name);
  return { total: names.length, ...rootsOfNodes(fleet, names, store.now()) };
}

export function valueIn({ effective }: AlikeNodes, field: string): string | null {
  const setting = effective.get(field);
  return setting ? textOf(setting.value) : null;
}

function settingIn(members: readonly AlikeNodes[], field: string): InventorySetting {
  const sources = new Set(members.map(({ effective }) => effective.get(field)?.layer.source ?? ""));
  return { field, value: members[0] ? valueIn(members[0], field) : null, sources: [...sources].filter(Boolean).sort() };
}

const fewestFirst = (a: { nodes: readonly string[] }, b: { nodes: readonly string[] }) =>
  a.nodes.length - b.nodes.length || ((a.nodes[0] ?? "") < (b.nodes[0] ?? "") ? 1 : -1);

/** The same values make one group, whichever files they come from. */
export function groupsOf(all: readonly AlikeNodes[]) {
  const keyOf = (each: AlikeNodes) =>
    JSON.stringify([...each.effective.keys()].sort().map((field) => [field, valueIn(each, field)]));
  return [...groupBy(all, keyOf).values()].map((members) => ({ members, nodes: nodesOf(members) })).sort(fewestFirst);
}

function differingFields(one: AlikeNodes | undefined, other: AlikeNodes | undefined): string[] {
  if (!one || !other) return [];
  const fields = new Set([...one.effective.keys(), ...other.effective.keys()]);
  return [...fields].filter((field) => valueIn(one, field) !== valueIn(other, field)).sort();
}

function inventoryOfRoot(root: string, all: readonly AlikeNodes[]): RootInventory {
  const groups = groupsOf(all);
  const usual = groups.at(-1)?.members[0];
  const differences = groups.map(({ members }) => differingFields(members[0], usual));
  const varying = new Set(differences.flat());
  const files = all.flatMap(({ unmanaged, nodes }) => unmanaged.map((path) => ({ path, nodes })));
  return {
    root,
    groups: groups.map(({ members, nodes }, index) => {
      const fields = members[0] === usual ? [...varying].sort() : (differences[index] ?? []);
      return { nodes, settings: fields.map((field) => settingIn(members, field)) };
    }),
    common: [...(usual?.effective.keys() ?? [])]
      .sort()
      .flatMap((field) => (varying.has(field) ? [] : settingIn(all, field))),
    unmanaged: [...groupBy(files, ({ path }) => path)]
      .map(([path, each]) => ({ path, nodes: nodesOf(each) }))
      .sort(fewestFirst),
  };
}

const byRoot = (roots: readonly AlikeNodes[]) =>
  [...groupBy(roots, ({ name }) => name || "target")].sort(([a], [b]) => (a < b ? -1 : 1));

export async function inventory(target: Target): Promise<Inventory> {
  const { total, roots, unknown } = await readRoots(target);
  const some = (nodes: readonly string[]) => `${plural(nodes.length, "node")} (${listSome(nodes)})`;
  const warnings = byRoot(roots.filter(({ isPartial }) => isPartial)).map(
    ([root, all]) => `On ${some(nodesOf(all))}, ${root} holds more than a report can carry. Some of it is left out.`,
  );
  if (unknown.length > 0)
    warnings.push(`Nothing is known of ${some(unknown)}, whose agent is silent or too old to say.`);
  const inventories = byRoot(roots).map(([root, all]) => inventoryOfRoot(root, all));
  return { nodes: total - unknown.length, roots: inventories, unknown, warnings };
}

// The words for an inventory that the terminal and the page share.
import { listSome, plural } from "../../engine/format.js";
import type { InventorySetting, RootInventory } from "../../engine/index.js";

const GROUPS_SHOWN = 20;

export const someNodes = (nodes: readonly string[]) => `${plural(nodes.length, "node")}: ${listSome(nodes)}`;

export function sourceOf({ value, sources }: InventorySetting): string {
  if (value === null) return "";
  return sources.length > 0 ? `from ${listSome(sources)}` : "by default";
}

export function summaryOf({ groups, common }: RootInventory): string {
  const nodes = plural(
    groups.reduce((sum, group) => sum + group.nodes.length, 0),
    "node",
  );
  if (groups.length === 1) return `${nodes} with the same ${plural(common.length, "setting")}`;
  return `${nodes} in ${groups.length} groups, with ${plural(common.length, "setting")} in common`;
}

/** The oddest groups, and the largest to compare them with. */
export function groupsToShow({ groups }: RootInventory) {
  const shown = groups.length > GROUPS_SHOWN ? [...groups.slice(0, GROUPS_SHOWN - 1), ...groups.slice(-1)] : groups;
  return { shown: groups.length > 1 ? shown : [], more: groups.length - shown.length };
}

import { listSome, plural } from "../../engine/format.js";
import type { FolderLike, Inventory, InventorySetting, RootInventory } from "../../engine/index.js";
import { groupsToShow, someNodes, sourceOf, summaryOf } from "./inventory-text.js";
import { bold, dim, table, type Line } from "./lines.js";
import { warning } from "./terminal.js";

const FILES_SHOWN = 20;

function renderRoot(root: RootInventory): Line[] {
  const { shown, more } = groupsToShow(root);
  const { unmanaged } = root;
  const rowOf = (setting: InventorySetting) => [setting.field, setting.value ?? "(not set)", dim(sourceOf(setting))];
  const files = unmanaged.slice(0, FILES_SHOWN).map(({ path, nodes }) => [path, someNodes(nodes)]);
  const moreIn = (count: number, noun: string) => (count > 0 ? [[dim(`  ${plural(count, noun)} in --json`)]] : []);
  return [
    [bold(root.root), `: ${summaryOf(root)}`],
    ...shown.flatMap(({ nodes, settings }) => [
      `  ${someNodes(nodes)}`,
      ...table(settings.map(rowOf), { indent: "    " }),
    ]),
    ...moreIn(more, "more group"),
    ...(files.length > 0 ? ["  Files that hashroll does not manage:", ...table(files, { indent: "    " })] : []),
    ...moreIn(unmanaged.length - files.length, "more file"),
  ];
}

export function renderInventory({ roots, warnings }: Inventory): Line[] {
  const lines = roots.flatMap((root, index) => [...(index > 0 ? [""] : []), ...renderRoot(root)]);
  return [...(roots.length > 0 ? lines : ["No agent has said what its node runs."]), ...warnings.map(warning)];
}

export function renderLeftOut(leftOut: FolderLike["leftOut"]): Line[] {
  return leftOut.map(({ root, fields, why }) => `Left out of ${root}. ${why}: ${listSome(fields, 8)}.`);
}

// An agent's look at what is in its roots, for its report.
import { readdir, readFile, stat } from "node:fs/promises";
import type { TakeInventory } from "../agent/agent.js";
import { nameInRoot, TARGET } from "../layout/node-files.js";
import { digestLayers, fitToReport } from "../presets/layers.js";
import type { Preset } from "../presets/preset.js";
import { encodeInventory, MASKED, type Layer, type RootOnNode } from "../record/inventory.js";

export interface RootToList {
  readonly name: string;
  readonly directory: string;
  readonly preset: Preset | undefined;
  readonly presetName: string | undefined;
}

const MAX_ENTRIES = 200;
const MAX_FILE_BYTES = 256 * 1024;
const READABLE_BY_ALL = 0o004;
/** A file may go at any moment, or be closed to this process. */
const orNothing = () => undefined;

/** The regular files in a directory, to any depth. No link to a folder is followed. */
async function readDirectory(directory: string) {
  const files = new Map<string, Uint8Array>();
  const names: string[] = [];
  const secret = new Set<string>();
  const folders = [""];
  let entries = 0;
  for (const folder of folders) {
    const listed = (await readdir(`${directory}/${folder}`, { withFileTypes: true }).catch(orNothing)) ?? [];
    // Names that begin with two dots are the agent's own temporary files.
    for (const entry of listed
      .filter(({ name }) => !name.startsWith(".."))
      .sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (++entries > MAX_ENTRIES) return { files, names, secret, isPartial: true };
      const name = folder + entry.name;
      if (entry.isDirectory()) folders.push(`${name}/`);
      const stats = await stat(`${directory}/${name}`).catch(orNothing);
      if (!stats?.isFile()) continue;
      names.push(name);
      if (!(stats.mode & READABLE_BY_ALL)) secret.add(name);
      const bytes = stats.size <= MAX_FILE_BYTES ? await readFile(`${directory}/${name}`).catch(orNothing) : undefined;
      if (bytes) files.set(name, bytes);
    }
  }
  return { files, names, secret, isPartial: undefined };
}

async function listerOf(node: string, { name, directory, preset, presetName }: RootToList) {
  const layersOf = await preset?.inventory.onNode(node, directory);
  return async (managed: readonly string[]): Promise<RootOnNode> => {
    const { files, names, secret, isPartial } = await readDirectory(directory);
    const isManaged = (path: string) => managed.includes(nameInRoot(name, path));
    // Not even a digest is given of a file that the node keeps from its own users.
    const unlessSecret = (layer: Layer): Layer =>
      secret.has(layer.source) && !isManaged(layer.source) ? { ...layer, settings: [[[layer.source], MASKED]] } : layer;
    const layers = layersOf ? await layersOf(files) : digestLayers(files).map(unlessSecret);
    return {
      name: name === TARGET ? (presetName ?? TARGET) : name,
      preset: presetName,
      layers: fitToReport(layers, node),
      unmanaged: names.filter((path) => !isManaged(path)),
      isPartial,
    };
  };
}

export async function inventoryTaker(node: string, roots: readonly RootToList[]): Promise<TakeInventory> {
  const listers = await Promise.all(roots.map((root) => listerOf(node, root)));
  return async (managed) => encodeInventory(await Promise.all(listers.map((list) => list(managed))));
}

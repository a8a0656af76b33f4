// containerd's config and its imports as layers, and one config made of what they come to.
import { isAbsolute, join } from "node:path/posix";
import picomatch from "picomatch";
import { stringify, type TomlTable } from "smol-toml";
import type { Files } from "../../record/files.js";
import type { Layer } from "../../record/inventory.js";
import { digestLayers, treeOf } from "../layers.js";
import type { Inventorying } from "../preset.js";
import { isConfigFile, isRegistryFile, isTable, MAIN_FILE, parseToml } from "./settings.js";

/** What containerd 2 imports if its config names nothing. */
const DEFAULT_IMPORTS = ["conf.d/*.toml"];

function settingsIn(table: TomlTable, above: string[] = []): Layer["settings"] {
  const plain = (_key: string, value: unknown) => (typeof value === "bigint" ? Number(value) : value);
  return Object.entries(table).flatMap(([name, value]): Layer["settings"] =>
    isTable(value)
      ? settingsIn(value, [...above, name])
      : [[[...above, name], JSON.parse(JSON.stringify(value, plain))]],
  );
}

function layersOf(files: Files): Layer[] {
  const names = [...files.keys()]
    .filter(isConfigFile)
    .sort((a, b) => (a === MAIN_FILE || (b !== MAIN_FILE && a < b) ? -1 : 1));
  const configs = names.flatMap((source): Layer[] => {
    const bytes = files.get(source) ?? new Uint8Array();
    try {
      return [{ source, kind: source === MAIN_FILE ? "base" : "file", settings: settingsIn(parseToml(bytes)) }];
    } catch {
      return digestLayers(new Map([[source, bytes]]));
    }
  });
  const registries = [...files].filter(([path]) => isRegistryFile(path) && path.endsWith(".toml"));
  return [...configs, ...digestLayers(new Map(registries))];
}

/** Leaves out the configs that the main file does not import. */
function loadedLayers(files: Files, directory: string): Layer[] {
  const layers = layersOf(files);
  const main = layers.find(({ source }) => source === MAIN_FILE);
  const [, imports = DEFAULT_IMPORTS] = main?.settings.find(([path]) => path.join() === "imports") ?? [];
  const patterns = [imports]
    .flat()
    .map((each) => (isAbsolute(String(each)) ? String(each) : join(directory, String(each))));
  const isImported = picomatch(patterns);
  return layers.filter(
    (layer) => layer === main || isRegistryFile(layer.source) || isImported(join(directory, layer.source)),
  );
}

export const containerdInventory: Inventorying = {
  layersOf,
  onNode: (_node, directory) => Promise.resolve((files) => Promise.resolve(loadedLayers(files, directory))),
  isWholeConfig: true,
  fileOf: (settings) => [MAIN_FILE, `${stringify(treeOf(settings)).trimEnd()}\n`],
};

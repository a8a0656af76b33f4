// The lines of sysctl.d as layers, and a file made of what they come to.
import type { Layer } from "../../record/inventory.js";
import { textOf } from "../layers.js";
import type { Inventorying } from "../preset.js";
import { riskOf } from "./risks.js";
import { isPattern, kernelSettings, type KernelSettings } from "./settings.js";

function layersOf(settings: KernelSettings): Layer[] {
  const lines = [...settings.values()].filter(({ isExclusion }) => !isExclusion);
  return [...new Set(lines.map(({ file }) => file))].sort().map((source) => ({
    source,
    kind: "file",
    settings: lines.filter(({ file }) => file === source).map(({ key, value }) => [[key], value]),
  }));
}

export const sysctlInventory: Inventorying = {
  layersOf: (files) => layersOf(kernelSettings(files)),
  async onNode(_node, directory) {
    const { settingsAtBoot } = await import("./node/boot.js");
    return async () => layersOf(await settingsAtBoot({ directory, replacements: new Map() }));
  },
  // A pattern may rely on an exclusion, which is not reported.
  isRisky: ({ path: [key = ""], value }) => isPattern(key) || riskOf(key, textOf(value)) !== undefined,
  fileOf: (settings) => [
    "99-zz-kernel.conf",
    settings.map(({ path, value }) => `${path.join(".")} = ${String(value)}\n`).join(""),
  ],
};

import { badInput } from "../base/errors.js";
import { quote } from "../base/text.js";

/** Apart from registry.ts, so that `--help` and an agent with no preset can know the names and load no preset. */
export const PRESET_NAMES = ["kubelet"] as const;
export type PresetName = (typeof PRESET_NAMES)[number];

export function parsePresetName(text: string, source: string): PresetName {
  const name = PRESET_NAMES.find((each) => each === text);
  if (name) return name;
  throw badInput("bad-preset", `${source} is ${quote(text)}, and the presets are: ${PRESET_NAMES.join(", ")}.`);
}

import { kubelet } from "./kubelet/index.js";
import type { PresetName } from "./names.js";
import type { Preset } from "./preset.js";

export const PRESETS: Readonly<Record<PresetName, Preset>> = { kubelet };

import { changesBetween, riskFindings } from "../flat-settings.js";
import type { Preset } from "../preset.js";
import { sysctlInventory } from "./inventory.js";
import { fileFindings, warningsAbout } from "./lint.js";
import { riskOf } from "./risks.js";
import { kernelSettings } from "./settings.js";

export const sysctl: Preset = {
  agentDefaults: { target: "/etc/sysctl.d", state: "/var/lib/hashroll", probeTimeout: "10s" },
  // Many programs have files of KEY = VALUE, so only a root or --preset says that one is for the kernel.
  recognises: () => false,
  lint: (files, { allow, old }) => [
    ...[...files].flatMap(fileFindings),
    ...riskFindings(kernelSettings(old), kernelSettings(files), riskOf, allow),
    ...warningsAbout(files),
  ],
  changes: (old, candidate) => changesBetween(kernelSettings(old), kernelSettings(candidate), riskOf),
  inventory: sysctlInventory,
  service: async (hooks, host) => (await import("./node/service.js")).sysctlService(hooks, host),
};

import { changesBetween, riskFindings } from "../flat-settings.js";
import type { Preset } from "../preset.js";
import { containerdInventory } from "./inventory.js";
import { conflictFindings, fileFindings } from "./lint.js";
import { risksBetween, riskyValues } from "./risks.js";
import { containerdSettings } from "./settings.js";

export const containerd: Preset = {
  agentDefaults: {
    target: "/etc/containerd",
    state: "/var/lib/hashroll",
    // In the host's own mount namespace, so that it is the same command from a pod. A unit that kept dying of a bad
    // config has used up its starts, and gets them back.
    reload: "nsenter --target 1 --mount -- sh -c 'systemctl reset-failed containerd; systemctl restart containerd'",
    probeTimeout: "45s",
    join: "auto",
  },
  // Many programs have a config.toml, so only a root or --preset says that one is containerd's.
  recognises: () => false,
  lint(files, { allow, old }) {
    const sides = [containerdSettings(old), containerdSettings(files)] as const;
    return [
      ...fileFindings(files),
      ...conflictFindings(files),
      ...riskFindings(...sides, risksBetween(...sides), allow),
    ];
  },
  riskyValues,
  changes(old, candidate) {
    const sides = [containerdSettings(old), containerdSettings(candidate)] as const;
    return changesBetween(...sides, risksBetween(...sides));
  },
  inventory: containerdInventory,
  service: async (hooks, host) => (await import("./node/service.js")).containerdService(hooks, host),
};

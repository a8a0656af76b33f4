import { decodeText } from "../../base/text.js";
import type { Preset } from "../preset.js";
import { kubeletInventory } from "./inventory.js";
import { resizing } from "./allocatable.js";
import { kubeletChanges, riskyValuesOf, settingsOfSide } from "./changes.js";
import { DISTRIBUTIONS } from "./distributions.js";
import { disruptionBetween } from "./draining.js";
import { lintKubelet } from "./lint.js";
import { isKubeletConfiguration } from "./yaml.js";

export const kubelet: Preset = {
  agentDefaults: { ...DISTRIBUTIONS.kubeadm, state: "/var/lib/hashroll", join: "auto" },
  // By its kind or, in case that is mistyped, as a drop-in with the kubelet's apiVersion.
  recognises: (name, bytes) =>
    isKubeletConfiguration(bytes) || (name.endsWith(".conf") && decodeText(bytes).includes("kubelet.config.k8s.io/")),
  lint: lintKubelet,
  riskyValues: (files) => riskyValuesOf(settingsOfSide(files).values()),
  changes: kubeletChanges,
  resizing,
  disruption: disruptionBetween,
  inventory: {
    ...kubeletInventory,
    onNode: async (node, directory) => (await import("./node/inventory.js")).kubeletLayers(node, directory),
  },
  // Only an agent loads the part that reads /proc and talks to the kubelet.
  service: async (hooks, host) => (await import("./node/service.js")).kubeletService(hooks, host),
};

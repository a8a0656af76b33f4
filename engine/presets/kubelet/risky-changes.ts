// The changes between two sides that need --allow-field. A risky field that both sides agree on needs nothing.
import type { Finding } from "../finding.js";
import { valueText, type SettingChange } from "./changes.js";
import type { Release } from "./releases.js";
import { byField, riskOf, type Risk } from "./risks.js";

/** The gates that are not harmless to switch on. */
const RISKY_GATES = new Map(
  byField("strand", {
    "changes the limits that running pods are held to": "MemoryQoS QOSReserved",
    "depends on what each node's runtime can do": "EventedPLEG PodAndContainerStatsFromCRI RuntimeClassInImageCriApi",
    "depends on how each host is set up": "KubeletInUserNamespace LocalStorageCapacityIsolationFSQuotaMonitoring",
    "changes which volumes pods can mount": "SELinuxMount InTreePluginPortworxUnregister GitRepoVolumeDriver",
    "can deny pods the images that they start from": "KubeletEnsureSecretPulledImages",
    "must be on in the control plane first":
      "ClientsPreferCBOR WatchListClient ClusterTrustBundleProjection PodCertificateRequest",
  }),
);

function riskOfGate(name: string, { before, after, setting }: SettingChange, { gates }: Release): Risk | undefined {
  if (name === "AllAlpha" || name === "AllBeta") return { kind: "strand", reason: "switches many features at once" };
  if (after?.value === null) return riskOf(setting);
  const gate = gates.get(name);
  // A gate that is newer than the tables may well be on.
  if (!gate && after?.value !== false) return undefined;
  const [wasOn, isOn] = [before, after].map((side) => (side?.value ?? gate?.byDefault ?? true) === true);
  if (wasOn === isOn) return undefined;
  if (isOn) return RISKY_GATES.get(name);
  return { kind: "strand", reason: "would be switched off under whatever uses it now" };
}

function riskOfChange(change: SettingChange, release: Release): Risk | undefined {
  const [field, name] = change.setting.path;
  return field === "featureGates" && name !== undefined ? riskOfGate(name, change, release) : riskOf(change.setting);
}

function actionOf({ before, after }: SettingChange): string {
  if (!after) return "The old side sets it. To drop it";
  return before ? `To change it from ${valueText(before)} to ${valueText(after)}` : "To set it";
}

export function findRisks(changes: readonly SettingChange[], release: Release): Finding[] {
  return changes.flatMap((change): Finding[] => {
    const risk = riskOfChange(change, release);
    if (!risk) return [];
    const { file, key } = change.setting;
    const wayOut = `${actionOf(change)}, pass --allow-field ${key}.`;
    const message =
      risk.kind === "takeover"
        ? `${key} ${risk.reason}, so it can hand over the node. ${wayOut} Each agent needs that flag too, unless its node's value stays the same.`
        : `${key} ${risk.reason}, so it can strand a node or its pods. ${wayOut}`;
    return [{ severity: "error", code: `${risk.kind}-field`, file, key, message }];
  });
}

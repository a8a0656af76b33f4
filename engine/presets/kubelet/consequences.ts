// What a restart alone does not do: changes that have no effect on a running node, and changes that need it drained.
import type { Finding } from "../finding.js";
import type { SettingChange } from "./changes.js";
import { valueOf, whyDrain, type Read } from "./draining.js";
import type { Release } from "./releases.js";
import type { Setting } from "./settings.js";

const AT_REGISTRATION =
  "acts only when a Node is first registered. It will not affect the Nodes that exist, so no stage tests it.";

/** Follows the field's name in a sentence. */
function whyNoEffect({ setting, after }: SettingChange, read: Read, release: Release): string | undefined {
  const [field = "", name = ""] = setting.path;
  if (field === "registerWithTaints") return `${AT_REGISTRATION} For those Nodes, use kubectl taint.`;
  const value = valueOf(after);
  if (value === undefined) return undefined;

  const unless = (key: string, wanted: unknown) =>
    read(key) === wanted ? undefined : `has no effect unless ${key} is ${String(wanted)}.`;
  const unlessGate = (gate: string) =>
    release.gates.get(gate)?.byDefault === false ? unless(`featureGates.${gate}`, true) : undefined;
  switch (field) {
    case "registerNode":
      return value === false ? AT_REGISTRATION : undefined;
    case "podCIDR":
      return "has no effect in a cluster, where the control plane gives each Node its range.";
    case "iptablesDropBit":
    case "iptablesMasqueradeBit":
    case "streamingConnectionIdleTimeout":
      return "is deprecated, and has no effect.";
    case "mergeDefaultEvictionSettings":
      return "has no effect in a drop-in: a kubelet reads it only from its main file. Set each threshold that you want.";
    case "memoryThrottlingFactor":
      return unlessGate("MemoryQoS");
    case "qosReserved":
      return unlessGate("QOSReserved");
    case "reservedMemory":
      return unless("memoryManagerPolicy", "Static");
    case "evictionSoftGracePeriod":
      return read(`evictionSoft.${name}`) === undefined ? `has no effect without evictionSoft.${name}.` : undefined;
    case "evictionHard":
    case "evictionSoft":
      return name.startsWith("containerfs.") ? "has no effect: a kubelet takes it from nodefs or imagefs." : undefined;
    case "tlsCipherSuites":
      return read("tlsMinVersion") === "VersionTLS13"
        ? "has no effect on TLS 1.3, whose ciphers are fixed."
        : undefined;
    case "featureGates":
      return release.gates.get(name)?.locked && release.gates.get(name)?.byDefault === value
        ? `has no effect in kubelet ${release.name}, where it is locked. A later kubelet will stop at its name.`
        : undefined;
    default:
      return undefined;
  }
}

const DRAINED = "So each node is drained first, and again to go back.";

function namesOneMachine({ key, value }: Setting): boolean {
  if (typeof value !== "string" || value === "") return false;
  if (key === "address" || key === "healthzBindAddress") return !/^(0\.0\.0\.0|127\..*|::1?)$/.test(value);
  return key === "providerID";
}

export function findConsequences(
  changes: readonly SettingChange[],
  merged: ReadonlyMap<string, Setting>,
  release: Release,
): Finding[] {
  const read: Read = (key) => valueOf(merged.get(key));
  return changes.flatMap((change) => {
    const { file, key } = change.setting;
    const findings: Finding[] = [];
    const warn = (code: string, message: string) => findings.push({ severity: "warning", code, file, key, message });

    const [noEffect, drain] = [whyNoEffect(change, read, release), whyDrain(change, read)];
    if (noEffect !== undefined) warn("no-effect", `${key} ${noEffect}`);
    if (drain !== undefined) warn("needs-drain", `Changing ${key} ${drain} ${DRAINED}`);
    if (key === "systemCgroups" && valueOf(change.before) !== undefined)
      warn("needs-drain", `Changing ${key} takes full effect only after a reboot. A layout can ask for one.`);
    if (change.after && namesOneMachine(change.after)) {
      warn("one-machine", `${key} names one machine, and every node would get it. Leave it to each node's own config.`);
    }
    return findings;
  });
}

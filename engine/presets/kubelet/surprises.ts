import { asksForDefault, type Setting } from "./settings.js";
import { percentOf, show } from "./values.js";

const HIGH_THRESHOLD_PERCENT = 50;

/** Less than this of memory or disk was not meant as bytes. */
const FEWEST_BYTES = 1_000_000;
const TAKES_BYTES =
  /^((kube|system)Reserved\.(memory|ephemeral-storage)|eviction\w+\.\w+\.available|containerLogMaxSize)$/;

/** The advice for an amount of memory or disk that has lost its unit. */
export function missingUnit({ key, value }: Setting): string | undefined {
  const isSmallNumber = /^[\d.]+$/.test(String(value)) && Number(value) > 0 && Number(value) < FEWEST_BYTES;
  if (!isSmallNumber || !TAKES_BYTES.test(key) || key.endsWith("pid.available")) return undefined;
  return `With no unit, that is bytes. Did you mean ${String(value)}Mi?`;
}

/** What a valid setting does that its author is unlikely to expect, if anything. */
export function surpriseOf(setting: Setting, merged: ReadonlyMap<string, Setting>): string | undefined {
  const { key, path, value } = setting;
  const [field = "", name = ""] = path;
  if (value === null) return `${key} has no value, which discards what the node's own config says of it.`;
  // kubeadm writes "0s" and a flushFrequency of 0 for every default, and means just that.
  const isFromTool = merged.get("syncFrequency")?.value === "0s";
  const looksLikeOff =
    (value === 0 && setting.type !== "durationOrNanoseconds") ||
    (key === "streamingConnectionIdleTimeout" && !isFromTool);
  if (looksLikeOff && asksForDefault(setting)) return `${key}: ${show(value)} means the kubelet's default, not zero.`;

  const unit = missingUnit(setting);
  if (unit !== undefined) return `${key} is ${show(value)}. ${unit}`;
  if (key === "enableDebuggingHandlers" && value === false) {
    return "Without enableDebuggingHandlers a kubelet has no /configz, so an agent cannot read its config back.";
  }
  if (key.endsWith(".splitStream") && value === true) {
    return `A kubelet takes ${key} only from its flag, so an agent will find it unset and revert.`;
  }
  if (/^(kube|system)Reserved\.cpu$/.test(key) && merged.get("reservedSystemCPUs")?.value) {
    return `${key} has no effect beside reservedSystemCPUs.`;
  }
  if (/^(eviction(Hard|Soft)|(kube|system)Reserved|containerLogMaxSize)$/.test(field) && name !== "cpu") {
    if (typeof value === "string" && /\dm$/.test(value)) {
      return `${key} is ${show(value)}, where "m" means thousandths. Did you mean ${show(`${value.slice(0, -1)}Mi`)}?`;
    }
    if (percentOf(value) >= HIGH_THRESHOLD_PERCENT && percentOf(value) < 100) {
      return `${key} evicts pods whenever less than ${show(value)} is free. It is the share left, not the share used.`;
    }
  }
  return undefined;
}

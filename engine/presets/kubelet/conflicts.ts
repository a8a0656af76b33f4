import type { Finding } from "../finding.js";
import { GATES_OFF } from "./fields.js";
import { asksForDefault, type Setting } from "./settings.js";
import { parseGoDuration } from "./types.js";
import { percentOf, show } from "./values.js";

/** A field's value in the merged drop-ins, or else `fallback`, which is the kubelet's default. */
type Read = <T>(key: string, fallback: T) => T;

/** For each requirement, which finishes "A kubelet stops unless …", whether it is broken. */
type Rules = Record<string, (read: Read) => boolean>;

const duration = (read: Read, key: string, fallback = "0s") => parseGoDuration(read(key, fallback)) ?? 0;
const list = (read: Read, key: string) => read<unknown[]>(key, []);
const text = (read: Read, key: string) => read<string>(key, "");
const enforced = (read: Read) => read("enforceNodeAllocatable", ["pods"]);
const gated = (key: string, gate: string, isUsed = (read: Read) => text(read, key) !== ""): Rules => ({
  [`${key} comes with the feature gate ${gate}`]: (read) =>
    isUsed(read) && !read(`featureGates.${gate}`, !GATES_OFF.includes(gate)),
});
const reservedCgroup = (owner: "kube" | "system"): Rules => ({
  [`${owner}ReservedCgroup is set when ${owner}-reserved is enforced`]: (read) =>
    enforced(read).some((entry) => entry.startsWith(owner)) && text(read, `${owner}ReservedCgroup`) === "",
  [`only one of reservedSystemCPUs and ${owner}ReservedCgroup is set`]: (read) =>
    text(read, "reservedSystemCPUs") !== "" && text(read, `${owner}ReservedCgroup`) !== "",
});

const RULES: Rules = {
  "imageGCLowThresholdPercent is below imageGCHighThresholdPercent": (read) =>
    read<number>("imageGCLowThresholdPercent", 80) >= read<number>("imageGCHighThresholdPercent", 85),
  "imageMaximumGCAge is 0s or above imageMinimumGCAge": (read) => {
    const maximum = duration(read, "imageMaximumGCAge");
    return maximum > 0 && maximum <= duration(read, "imageMinimumGCAge", "2m");
  },
  // The main file is given its defaults before drop-ins are merged, so this one does not follow maxParallelImagePulls.
  "serializeImagePulls is false when maxParallelImagePulls is above 1": (read) =>
    read<number>("maxParallelImagePulls", 1) > 1 && read("serializeImagePulls", true),
  "shutdownGracePeriodCriticalPods is at most shutdownGracePeriod": (read) =>
    duration(read, "shutdownGracePeriodCriticalPods") > duration(read, "shutdownGracePeriod"),
  "shutdownGracePeriod is 0s when shutdownGracePeriodByPodPriority is set": (read) =>
    list(read, "shutdownGracePeriodByPodPriority").length > 0 && duration(read, "shutdownGracePeriod") > 0,
  "systemCgroups comes with cgroupRoot": (read) =>
    text(read, "systemCgroups") !== "" && text(read, "cgroupRoot") === "",
  'enforceNodeAllocatable has no repeats, and nothing beside "none"': (read) => {
    const kinds = enforced(read).map((entry) => entry.replace("-compressible", ""));
    return new Set(kinds).size < kinds.length || (kinds.includes("none") && kinds.length > 1);
  },
  "enforceNodeAllocatable is [none] when cgroupsPerQOS is false": (read) =>
    !read<boolean>("cgroupsPerQOS", true) && enforced(read).some((entry) => entry !== "none"),
  ...reservedCgroup("kube"),
  ...reservedCgroup("system"),
  'CPU is reserved when cpuManagerPolicy is "static"': (read) =>
    text(read, "cpuManagerPolicy") === "static" &&
    ["reservedSystemCPUs", "kubeReserved.cpu", "systemReserved.cpu"].every((key) => text(read, key) === ""),
  'reservedMemory is set when memoryManagerPolicy is "Static"': (read) =>
    text(read, "memoryManagerPolicy") === "Static" && list(read, "reservedMemory").length === 0,
  "enableSystemLogQuery comes with enableSystemLogHandler": (read) =>
    read<boolean>("enableSystemLogQuery", false) && !read<boolean>("enableSystemLogHandler", true),
  'logging.format is "text" when logging.vmodule is set': (read) =>
    list(read, "logging.vmodule").length > 0 && read<string>("logging.format", "text") !== "text",
  ...gated(
    "cpuCFSQuotaPeriod",
    "CustomCPUCFSQuotaPeriod",
    (read) => duration(read, "cpuCFSQuotaPeriod", "100ms") !== 1e8,
  ),
  ...gated("crashLoopBackOff.maxContainerRestartPeriod", "KubeletCrashLoopBackOffMax"),
  ...gated("enableSystemLogQuery", "NodeLogQuery", (read) => read("enableSystemLogQuery", false)),
  ...gated("imageMaximumGCAge", "ImageMaximumGCAge", (read) => duration(read, "imageMaximumGCAge") !== 0),
  ...gated("imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages"),
  ...gated("serverTLSBootstrap", "RotateKubeletServerCertificate", (read) => read("serverTLSBootstrap", false)),
  ...gated("shutdownGracePeriod", "GracefulNodeShutdown", (read) => duration(read, "shutdownGracePeriod") > 0),
};

/** Rules about the free keys of a map. */
function rulesFor({ key, path: [field, name = ""], value }: Setting): Rules {
  // These two percentages switch a threshold off.
  if (field === "evictionSoft" && name !== "" && ![0, 100].includes(percentOf(value))) {
    const grace = `evictionSoftGracePeriod.${name}`;
    return { [`${key} comes with ${grace}`]: (read) => text(read, key) !== "" && text(read, grace) === "" };
  }
  if (field === "cpuManagerPolicyOptions" && name !== "") {
    const isBroken = (read: Read) => text(read, key) !== "" && read<string>("cpuManagerPolicy", "none") === "none";
    return { [`cpuManagerPolicy is "static" when ${key} is set`]: isBroken };
  }
  return {};
}

/**
 * Rules between fields, over merged settings of the right types. Drop-ins are only part of a kubelet's config, so a rule
 * that they break by themselves is an error, and one that they break together with a default is a warning.
 */
export function findConflicts(merged: readonly Setting[]): Finding[] {
  const given = merged.filter((setting) => setting.value !== null && !asksForDefault(setting));
  const settings = new Map(given.map((setting) => [setting.key, setting]));
  const rules = [RULES, ...given.map(rulesFor)].flatMap((each) => Object.entries(each));

  return rules.flatMap(([requirement, isBroken]): Finding[] => {
    const used: Setting[] = [];
    const assumed: string[] = [];
    const read: Read = <T>(key: string, fallback: T) => {
      const setting = settings.get(key);
      if (setting) used.push(setting);
      else
        assumed.push(`${key} (${fallback === "" || Array.isArray(fallback) ? "not set" : show(fallback)} by default)`);
      return setting ? (setting.value as T) : fallback;
    };
    const blamed = isBroken(read) ? used[0] : undefined;
    if (!blamed) return [];
    const values = used
      .filter(({ value }) => !Array.isArray(value))
      .map(({ key, value }) => `${key} is ${show(value)}`);
    const message =
      `A kubelet stops unless ${requirement}.` +
      (values.length > 0 ? ` Here ${values.join(" and ")}.` : "") +
      (assumed.length > 0 ? ` Set ${assumed.join(" or ")} too, unless every node's own config does.` : "");
    const severity = assumed.length > 0 ? "warning" : "error";
    return [{ severity, code: "conflict", file: blamed.file, key: blamed.key, message }];
  });
}

import type { Finding } from "../finding.js";
import type { Release } from "./releases.js";
import { asksForDefault, type Setting } from "./settings.js";
import { parseQuantity } from "../../fleet/quantity.js";
import { parseGoDuration } from "./types.js";
import { percentOf, show } from "./values.js";

/** A field's value in the merged drop-ins, or else `fallback`, which is the kubelet's default. */
type Read = <T>(key: string, fallback: T) => T;

/**
 * For each requirement, which finishes "A kubelet stops unless …", whether it is broken.
 * A rule looks a field up in `given` where it would be wrong to count on the node's own config for it.
 */
type Rules = Record<string, (read: Read, given: ReadonlyMap<string, Setting>, release: Release) => boolean>;

interface NumaReservation {
  readonly numaNode?: number | null;
  readonly limits?: Readonly<Record<string, unknown>> | null;
}

const duration = (read: Read, key: string, fallback = "0s") => parseGoDuration(read(key, fallback)) ?? 0;
const list = (read: Read, key: string) => read<unknown[]>(key, []);
const text = (read: Read, key: string) => read<string>(key, "");
const enforced = (read: Read) => read("enforceNodeAllocatable", ["pods"]);
const gated = (key: string, gate: string, isUsed = (read: Read) => text(read, key) !== ""): Rules => ({
  [`${key} comes with the feature gate ${gate}`]: (read, _, { gates }) =>
    isUsed(read) && !read(`featureGates.${gate}`, gates.get(gate)?.byDefault ?? true),
});
const loggingBuffer = (key: string) =>
  gated(key, "LoggingAlphaOptions", (read) => Boolean(parseQuantity(read(key, 0))));
const reservedCgroup = (owner: "kube" | "system"): Rules => ({
  [`${owner}ReservedCgroup is set when ${owner}-reserved is enforced`]: (read) =>
    enforced(read).some((entry) => entry.startsWith(owner)) && text(read, `${owner}ReservedCgroup`) === "",
  [`only one of reservedSystemCPUs and ${owner}ReservedCgroup is set`]: (read) =>
    text(read, "reservedSystemCPUs") !== "" && text(read, `${owner}ReservedCgroup`) !== "",
});

const cpuOption = (read: Read, name: string) => /^[t1]/i.test(text(read, `cpuManagerPolicyOptions.${name}`));
const exclusiveCpuOptions = (one: string, other: string): Rules => ({
  [`only one of the CPU manager's options ${one} and ${other} is on`]: (read) =>
    cpuOption(read, one) && cpuOption(read, other),
});
const numaReservations = (read: Read) => read<NumaReservation[]>("reservedMemory", []);

function reservedMemoryDiffers(read: Read): boolean {
  if (text(read, "memoryManagerPolicy") !== "Static") return false;
  const limits = numaReservations(read).map((reservation) => reservation.limits?.memory ?? 0);
  if (limits.length === 0) return false;
  const threshold = read("evictionHard.memory.available", "100Mi");
  // What a percentage comes to depends on the machine.
  if (threshold.endsWith("%")) return false;
  const sum = (amounts: unknown[]) => amounts.reduce<number>((total, each) => total + (parseQuantity(each) ?? 0), 0);
  return sum(limits) !== sum([text(read, "kubeReserved.memory"), text(read, "systemReserved.memory"), threshold]);
}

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
    text(read, "reservedSystemCPUs") === "" &&
    ["kubeReserved.cpu", "systemReserved.cpu"].every((key) => !parseQuantity(text(read, key))),
  ...exclusiveCpuOptions("full-pcpus-only", "distribute-cpus-across-cores"),
  ...exclusiveCpuOptions("distribute-cpus-across-numa", "distribute-cpus-across-cores"),
  ...exclusiveCpuOptions("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-cores"),
  ...exclusiveCpuOptions("prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"),
  'topologyManagerPolicy is not "single-numa-node" when align-by-socket is on': (read) =>
    cpuOption(read, "align-by-socket") && text(read, "topologyManagerPolicy") === "single-numa-node",
  "reservedMemory adds up to the memory of kubeReserved, systemReserved and evictionHard": reservedMemoryDiffers,
  "reservedMemory has each resource of a NUMA node once": (read) => {
    const entries = numaReservations(read).flatMap(({ numaNode, limits }) =>
      Object.keys(limits ?? {}).map((resource) => `${numaNode ?? 0} ${resource}`),
    );
    return new Set(entries).size < entries.length;
  },
  "tlsCipherSuites has TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 or its ECDSA twin, which HTTP/2 needs below TLS 1.3": (
    read,
    given,
  ) => {
    if (given.get("tlsMinVersion")?.value === "VersionTLS13") return false;
    const suites = read<string[]>("tlsCipherSuites", []);
    return suites.length > 0 && !suites.some((suite) => /^TLS_ECDHE_\w+_WITH_AES_128_GCM_SHA256$/.test(suite));
  },
  "tlsCertFile and tlsPrivateKeyFile come together": (read) =>
    (text(read, "tlsCertFile") === "") !== (text(read, "tlsPrivateKeyFile") === ""),
  'imagePullCredentialsVerificationPolicy is "NeverVerifyAllowlistedImages" when there is an allowlist': (read) =>
    list(read, "preloadedImagesVerificationAllowlist").length > 0 &&
    text(read, "imagePullCredentialsVerificationPolicy") !== "NeverVerifyAllowlistedImages",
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
  ...gated(
    "memoryReservationPolicy",
    "MemoryQoS",
    (read) => !["", "None"].includes(text(read, "memoryReservationPolicy")),
  ),
  ...gated("enableSystemLogQuery", "NodeLogQuery", (read) => read("enableSystemLogQuery", false)),
  ...gated("imageMaximumGCAge", "ImageMaximumGCAge", (read) => duration(read, "imageMaximumGCAge") !== 0),
  ...gated("imagePullCredentialsVerificationPolicy", "KubeletEnsureSecretPulledImages"),
  ...gated("cpuManagerPolicyOptions.align-by-socket", "CPUManagerPolicyAlphaOptions"),
  ...gated("cpuManagerPolicyOptions.distribute-cpus-across-cores", "CPUManagerPolicyAlphaOptions"),
  ...gated('logging.format "json"', "LoggingBetaOptions", (read) => text(read, "logging.format") === "json"),
  ...loggingBuffer("logging.options.text.infoBufferSize"),
  ...loggingBuffer("logging.options.json.infoBufferSize"),
  ...gated(
    "shutdownGracePeriodByPodPriority",
    "GracefulNodeShutdownBasedOnPodPriority",
    (read) => list(read, "shutdownGracePeriodByPodPriority").length > 0,
  ),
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
export function findConflicts(merged: readonly Setting[], release: Release): Finding[] {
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
    const blamed = isBroken(read, settings, release) ? used[0] : undefined;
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

import { quote } from "../../base/text.js";
import { TLS_CIPHER_SUITES } from "./fields.js";
import type { Setting } from "./settings.js";
import { nearest } from "./suggest.js";
import { parseQuantity } from "../../fleet/quantity.js";
import { parseGoDuration } from "./types.js";

/** Given a value of the right type, says what it must be, or nothing if it is fine. */
type Check = (value: unknown) => string | undefined;

const must =
  (expected: string, passes: (value: unknown) => boolean): Check =>
  (value) =>
    passes(value) ? undefined : expected;
const between = (min: number, max: number) =>
  must(`from ${min} to ${max}`, (value) => Number(value) >= min && Number(value) <= max);
const atLeast = (min: number) => must(`${min} or more`, (value) => Number(value) >= min);
const oneOf = (...choices: string[]) =>
  must(`one of ${choices.map((choice) => quote(choice)).join(", ")}`, (value) => choices.includes(String(value)));
const matching = (expected: string, pattern: RegExp) => must(expected, (value) => pattern.test(String(value)));
const seconds = (expected: string, passes: (seconds: number) => boolean) =>
  must(expected, (value) => passes((typeof value === "number" ? value : (parseGoDuration(value) ?? NaN)) / 1e9));

const quantityOf = (value: unknown) => parseQuantity(value) ?? NaN;
export const percentOf = (value: unknown) => quantityOf(/^([\d.]+)%$/.exec(String(value))?.[1]);

const anAmount = must('a quantity such as "512Mi" or "500m"', (value) => quantityOf(value) >= 0);
const notNegative = seconds('a duration of "0s" or more', (value) => value >= 0);
const aThreshold = must(
  'a positive quantity such as "500Mi", or a percentage up to "100%"',
  (value) => quantityOf(value) > 0 || percentOf(value) <= 100,
);
const BYTE = "(?:25[0-5]|2[0-4]\\d|[01]?\\d?\\d)";
const anIp = matching("an IP address", new RegExp(`^(?:(?:${BYTE}\\.){3}${BYTE}|(?=.*:.*:)[\\da-f:.]+)$`, "i"));
const aSwitch = matching('"true" or "false"', /^(?:[tTfF10]|true|True|TRUE|false|False|FALSE)$/);
const aCpuList = must('a list of CPUs such as "0-1,4"', (value) => {
  if (!/^(?:\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)?$/.test(String(value))) return false;
  return [...String(value).matchAll(/(\d+)-(\d+)/g)].every(([, first, last]) => Number(first) <= Number(last));
});
const aCipherSuite = must(
  'a cipher suite that Go implements, such as "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"',
  (value) => TLS_CIPHER_SUITES.includes(String(value)),
);
const LABEL = "[a-zA-Z0-9](?:[-\\w.]{0,61}[a-zA-Z0-9])?";

/** By the fields that they apply to, separated by spaces. `*` stands for any key of a map, and `[]` for any item of a list. */
const CHECKS: Record<string, Check> = {
  "eventBurst eventRecordQPS kubeAPIBurst kubeAPIQPS registryBurst registryPullQPS": atLeast(0),
  "maxOpenFiles maxPods podsPerCore": atLeast(0),
  "nodeLeaseDurationSeconds maxParallelImagePulls containerLogMaxWorkers": atLeast(1),
  containerLogMaxFiles: atLeast(2),
  podPidsLimit: must("2 or more, since a pod's sandbox takes one process", (value) => value !== 1),
  nodeStatusMaxImages: atLeast(-1),
  "port healthzPort readOnlyPort": between(0, 65_535),
  "imageGCHighThresholdPercent imageGCLowThresholdPercent": between(0, 100),
  "iptablesDropBit iptablesMasqueradeBit": between(0, 31),
  "logging.verbosity logging.vmodule[].verbosity": between(0, 2 ** 31 - 1),
  oomScoreAdj: between(-1_000, 1_000),
  "tracing.samplingRatePerMillion": between(0, 1_000_000),
  memoryThrottlingFactor: must("above 0 and at most 1", (value) => Number(value) > 0 && Number(value) <= 1),
  "userNamespaces.idsPerPod": must(
    "a multiple of 65536 below 2^32",
    (ids) => Number(ids) > 0 && Number(ids) < 2 ** 32 && Number(ids) % 65_536 === 0,
  ),
  runOnce: must("false", (value) => value === false),

  "syncFrequency imageMaximumGCAge logging.flushFrequency evictionSoftGracePeriod.*": notNegative,
  "fileCheckFrequency httpCheckFrequency nodeStatusUpdateFrequency runtimeRequestTimeout": notNegative,
  containerLogMonitorInterval: seconds("3s or more", (value) => value >= 3),
  cpuCFSQuotaPeriod: seconds("from 1ms to 1s", (value) => value >= 0.001 && value <= 1),
  "crashLoopBackOff.maxContainerRestartPeriod": seconds("from 1s to 5m", (value) => value >= 1 && value <= 300),
  "shutdownGracePeriod shutdownGracePeriodCriticalPods": seconds(
    "0s, or 1s or more",
    (value) => value === 0 || value >= 1,
  ),

  "kubeReserved.* systemReserved.*": anAmount,
  containerLogMaxSize: must('a quantity such as "10Mi"', (value) => parseQuantity(value) !== undefined),
  "evictionHard.* evictionSoft.*": aThreshold,
  "evictionMinimumReclaim.*": must(
    'a quantity such as "500Mi", or a percentage above 0',
    (value) => quantityOf(value) >= 0 || percentOf(value) > 0,
  ),
  "qosReserved.*": matching('a whole percentage such as "50%"', /^(100|\d\d?)%$/),
  "reservedMemory[].limits.*": must("other than 0", (value) => quantityOf(value) !== 0),

  "authorization.mode": oneOf("Webhook", "AlwaysAllow"),
  cgroupDriver: oneOf("cgroupfs", "systemd"),
  configMapAndSecretChangeDetectionStrategy: oneOf("Watch", "Cache", "Get"),
  contentType: oneOf("application/vnd.kubernetes.protobuf", "application/json", "application/yaml", "application/cbor"),
  cpuManagerPolicy: oneOf("none", "static"),
  "cpuManagerPolicyOptions.* topologyManagerPolicyOptions.prefer-closest-numa-nodes": aSwitch,
  "topologyManagerPolicyOptions.max-allowable-numa-nodes": atLeast(8),
  "enforceNodeAllocatable[]": oneOf(
    "none",
    "pods",
    "kube-reserved",
    "system-reserved",
    "kube-reserved-compressible",
    "system-reserved-compressible",
  ),
  hairpinMode: oneOf("promiscuous-bridge", "hairpin-veth", "none"),
  imagePullCredentialsVerificationPolicy: oneOf(
    "NeverVerify",
    "NeverVerifyPreloadedImages",
    "NeverVerifyAllowlistedImages",
    "AlwaysVerify",
  ),
  "logging.format": oneOf("text", "json"),
  memoryManagerPolicy: oneOf("None", "Static"),
  "memorySwap.swapBehavior": oneOf("NoSwap", "LimitedSwap", ""),
  "registerWithTaints[].effect": oneOf("NoSchedule", "PreferNoSchedule", "NoExecute", ""),
  tlsMinVersion: oneOf("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13", ""),
  topologyManagerPolicy: oneOf("none", "best-effort", "restricted", "single-numa-node"),
  topologyManagerScope: oneOf("container", "pod"),

  "address healthzBindAddress clusterDNS[]": anIp,
  "allowedUnsafeSysctls[]": matching(
    "in a kernel namespace: kernel.shm*, kernel.msg*, kernel.sem, fs.mqueue.* or net.*",
    /^(?=[a-z0-9_./-]+\*?$)(kernel[./](shm|msg|sem$)|fs[./]mqueue[./]|net[./])/,
  ),
  "containerRuntimeEndpoint imageServiceEndpoint": matching(
    'a socket such as "unix:///run/containerd/containerd.sock"',
    /^(?:(?:unix|npipe|tcp):|(?![a-z]+:))/i,
  ),
  "tracing.endpoint": matching(
    "HOST:PORT, or a URL that begins with dns, unix or unix-abstract",
    /^(?:(?:dns|unix|unix-abstract):|(?!.*\/\/))/i,
  ),
  "logging.vmodule[].filePattern": matching('a pattern with no "=" or ","', /^[^=,]+$/),
  showHiddenMetricsForVersion: matching('the minor version before the kubelet\'s own, such as "1.33"', /^(?:1\.\d+)?$/),
  podLogsDir: matching("an absolute, normalized path in ASCII", /^(?!.*\/\.\.?(?:\/|$))(?:\/[ -.0-~]+)+$/),
  "registerWithTaints[].key": matching("a label name", new RegExp(`^(?:[-a-z0-9.]+/)?${LABEL}$`)),
  "registerWithTaints[].value": matching("a label value", new RegExp(`^(?:${LABEL})?$`)),
  "registerWithTaints[].timeAdded": () => "left out",
  reservedSystemCPUs: aCpuList,
  "tlsCipherSuites[]": aCipherSuite,
};
const CHECK_OF_FIELD = new Map(
  Object.entries(CHECKS).flatMap(([fields, check]) => fields.split(" ").map((field) => [field, check] as const)),
);

const SIGNALS = [
  ...["memory", "allocatableMemory", "pid"].map((resource) => `${resource}.available`),
  ...["nodefs", "imagefs", "containerfs"].flatMap((disk) => [`${disk}.available`, `${disk}.inodesFree`]),
];
const RESOURCES = ["cpu", "memory", "ephemeral-storage", "pid"];
const MAP_KEYS = new Map([
  ["evictionHard", SIGNALS],
  ["evictionSoft", SIGNALS],
  ["evictionSoftGracePeriod", SIGNALS],
  ["evictionMinimumReclaim", SIGNALS],
  ["kubeReserved", RESOURCES],
  ["systemReserved", RESOURCES],
  ["qosReserved", ["memory"]],
]);

/** Why a kubelet cannot use a value that has the right type, if it cannot. */
export function valueProblem({ key, path, value, inMap }: Setting): string | undefined {
  const name = path.at(-1) ?? "";
  const parent = key.slice(0, -name.length - 1);
  const names = inMap ? MAP_KEYS.get(parent) : undefined;
  if (names && !names.includes(name)) {
    const guess = nearest(name, names);
    return `${parent} has no ${quote(name)}. ${guess ? `Did you mean ${guess}?` : `It takes ${names.join(", ")}.`}`;
  }
  const pattern = (inMap ? `${parent}.*` : key).replaceAll(/\[\d+\]/g, "[]");
  if (pattern === "reservedMemory[].limits.*" && !/^(memory$|hugepages-)/.test(name)) {
    return `${parent} has no ${quote(name)}. It takes memory and hugepages-SIZE.`;
  }
  const expected = (CHECK_OF_FIELD.get(key) ?? CHECK_OF_FIELD.get(pattern))?.(value);
  return expected && `${key} must be ${expected}, not ${show(value)}.`;
}

export function show(value: unknown): string {
  if (typeof value === "string") return quote(value);
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  return Array.isArray(value) ? "a list" : "a mapping";
}

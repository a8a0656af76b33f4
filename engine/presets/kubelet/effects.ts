// What each field does, in words for `diff` and `plan`.
import { clip } from "../../base/text.js";
import { riskOf } from "./risks.js";
import { asksForDefault, type Setting } from "./settings.js";

/** By top-level field. `{value}` is the new value, and `{name}` the key of a map. Other risky fields give their reason. */
const EFFECTS: Record<string, string> = {
  maxPods: "a node holds at most {value} pods",
  podsPerCore: "a node holds at most {value} pods for each CPU",
  podPidsLimit: "each new pod may run {value} processes",
  kubeReserved: "{value} of {name} is kept from pods, for Kubernetes' own daemons",
  systemReserved: "{value} of {name} is kept from pods, for the system",
  qosReserved: "{value} of the memory that a QoS class requests is kept from lower classes",
  evictionHard: "pods are evicted at once when {name} falls below {value}",
  evictionSoft: "pods are evicted when {name} stays below {value} for its grace period",
  evictionSoftGracePeriod: "{name} may stay below its soft threshold for {value}",
  evictionMinimumReclaim: "an eviction for {name} frees {value} more than the threshold needs",
  evictionMaxPodGracePeriod: "a pod gets at most {value} seconds to stop in a soft eviction",
  evictionPressureTransitionPeriod: "a pressure condition stays for {value} after the pressure ends",
  imageGCHighThresholdPercent: "unused images are deleted once the disk is {value}% full",
  imageGCLowThresholdPercent: "deleting unused images stops once the disk is {value}% full",
  imageMinimumGCAge: "an unused image is kept for at least {value}",
  imageMaximumGCAge: "an image is deleted after {value} without use",
  containerLogMaxSize: "a container's log is rotated at {value}",
  containerLogMaxFiles: "a container keeps {value} log files",
  maxParallelImagePulls: "up to {value} images are pulled at once",
  registryPullQPS: "up to {value} image pulls begin each second",
  registryBurst: "up to {value} image pulls begin in a burst",
  kubeAPIQPS: "the kubelet sends the API server up to {value} requests each second",
  kubeAPIBurst: "the kubelet sends the API server up to {value} requests in a burst",
  eventRecordQPS: "the kubelet records up to {value} events each second",
  eventBurst: "the kubelet records up to {value} events in a burst",
  shutdownGracePeriod: "a node delays its shutdown by {value} for its pods",
  shutdownGracePeriodCriticalPods: "the last {value} of a shutdown is for critical pods",
  runtimeRequestTimeout: "a call to the container runtime may take {value}",
  nodeStatusReportFrequency: "an unchanged Node status is sent every {value}",
  syncFrequency: "each pod and its mounted config is synced every {value}",
  cpuCFSQuotaPeriod: "CPU limits are enforced over periods of {value}",
  clusterDNS: "new pods resolve names at {value}; running pods keep what they have",
  clusterDomain: "new pods search the domain {value}; running pods keep what they have",
  registerWithTaints: "Nodes that join later get these taints; those that exist do not",
  crashLoopBackOff: "a crashing container waits at most {value} to be restarted",
};

/** Where a field at this value does something else than its sentence above says, or is a switch. */
const EFFECTS_OF_VALUE: Record<string, string> = {
  "podsPerCore 0": "the number of CPUs does not limit pods",
  "podPidsLimit -1": "a new pod may run any number of processes",
  "podPidsLimit 0": "a new pod may run any number of processes",
  "evictionHard 0%": "no pod is evicted for {name}",
  "evictionHard 100%": "no pod is evicted for {name}",
  "evictionSoft 0%": "{name} has no soft threshold",
  "evictionSoft 100%": "{name} has no soft threshold",
  "imageGCHighThresholdPercent 100": "no image is deleted to free the disk",
  "imageMaximumGCAge 0s": "no image is deleted for its age",
  "registryPullQPS 0": "image pulls have no rate limit",
  "eventRecordQPS 0": "events have no rate limit",
  "shutdownGracePeriod 0s": "a node does not delay its shutdown for its pods",
  "serializeImagePulls true": "images are pulled one at a time",
  "serializeImagePulls false": "images are pulled side by side",
  "seccompDefault true": "new containers with no seccomp profile get the runtime's, which blocks some system calls",
  "seccompDefault false": "new containers with no seccomp profile run unconfined",
  "cpuCFSQuota true": "new containers are throttled at their CPU limits",
  "cpuCFSQuota false": "new containers may exceed their CPU limits",
  "singleProcessOOMKill true": "a new container that runs out of memory loses one process",
  "singleProcessOOMKill false": "a new container that runs out of memory loses all its processes",
  "featureGates true": "switches {name} on",
  "featureGates false": "switches {name} off",
};

/** What a node does once it has `after`, which is undefined for a field that is dropped. Empty if the name says it all. */
export function effectOf(setting: Setting, after: Setting | undefined): string {
  if (setting.type === undefined) return "no known kubelet has this field";
  if (!after) return "each node goes back to its own value";
  if (after.value === null && after.inMap) return "removes it from each node's own config";
  if (asksForDefault(after)) return "the kubelet's default applies, whatever the node's own config says";

  const [field = "", name = ""] = after.path;
  const value = clip(typeof after.value === "string" ? after.value : JSON.stringify(after.value), 80);
  const sentence = EFFECTS_OF_VALUE[`${field} ${value}`] ?? EFFECTS[field];
  if (sentence === undefined) return riskOf(after)?.reason ?? "";
  return sentence.replaceAll(/\{(name|value)\}/g, (_, part) => (part === "name" ? name : value));
}

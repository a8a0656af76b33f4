import type { Files } from "../../record/files.js";
import { isAllowed } from "../finding.js";
import { settingsOf, type Setting } from "./settings.js";
import { isKubeletConfiguration, parseKubeletYaml } from "./yaml.js";

export interface Risk {
  /** Whoever sets a `takeover` field controls the node. A `strand` field can cut off a node, or its pods, that looks healthy. */
  kind: "takeover" | "strand";
  /** Follows the field's name in a sentence. */
  reason: string;
}

const risks = (kind: Risk["kind"], reason: string, fields: string) =>
  fields.split(" ").map((field): [string, Risk] => [field, { kind, reason }]);

/** By top-level field. */
const RISKS = new Map([
  ...risks("takeover", "chooses pods to run with no admission check", "staticPodPath staticPodURL staticPodURLHeader"),
  ...risks("takeover", "decides who may use the kubelet's API", "authentication authorization"),
  ...risks("takeover", "decides where the kubelet listens", "address port readOnlyPort healthzBindAddress healthzPort"),
  ...risks("takeover", "decides what the kubelet serves", "enableServer enableDebuggingHandlers enableSystemLogQuery"),
  ...risks(
    "takeover",
    "names a path on the host",
    "tlsCertFile tlsPrivateKeyFile volumePluginDir podLogsDir resolvConf",
  ),
  ...risks("takeover", "names a control group of the host", "cgroupRoot kubeletCgroups systemCgroups"),
  ...risks("takeover", "names a control group of the host", "kubeReservedCgroup systemReservedCgroup"),
  ...risks("takeover", "names a service that the kubelet trusts", "containerRuntimeEndpoint imageServiceEndpoint"),
  ...risks("takeover", "lets pods change kernel settings", "allowedUnsafeSysctls"),
  ...risks(
    "takeover",
    "decides who may use a private image",
    "imagePullCredentialsVerificationPolicy preloadedImagesVerificationAllowlist",
  ),

  ...risks(
    "strand",
    "must agree with the runtime and with running pods",
    "cgroupDriver cgroupsPerQOS enforceNodeAllocatable",
  ),
  ...risks("strand", "can break the network or DNS of pods", "clusterDNS clusterDomain podCIDR hairpinMode"),
  ...risks("strand", "must agree with the control plane and with each node's version", "featureGates"),
  ...risks("strand", "depends on how each host is set up", "failSwapOn memorySwap failCgroupV1 protectKernelDefaults"),
  ...risks(
    "strand",
    "must agree with state that the kubelet has saved",
    "cpuManagerPolicy cpuManagerPolicyOptions reservedSystemCPUs",
  ),
  ...risks(
    "strand",
    "must agree with state that the kubelet has saved",
    "memoryManagerPolicy reservedMemory userNamespaces",
  ),
  ...risks(
    "strand",
    "can make the kubelet reject its running pods",
    "topologyManagerPolicy topologyManagerScope topologyManagerPolicyOptions",
  ),
  ...risks(
    "strand",
    "can cut the node off from the control plane",
    "rotateCertificates serverTLSBootstrap contentType",
  ),
  ...risks(
    "strand",
    "can cut the node off from the control plane",
    "tlsMinVersion tlsCipherSuites nodeStatusUpdateFrequency nodeLeaseDurationSeconds",
  ),
  ...risks("strand", "changes how the node joins the cluster", "registerNode registerWithTaints providerID"),
  ...risks("strand", "can leave volumes unattached", "enableControllerAttachDetach"),
]);

/** Catches `tracing.endpoint`, and the like in kubelets newer than the field list. */
const NAMES_A_PLACE = /(path|(?<!pro)file|dir|directory|endpoint|url|address|socket)$/iu;

export function riskOf({ path, inMap }: Setting): Risk | undefined {
  const listed = RISKS.get(path[0] ?? "");
  if (listed || inMap || !path.some((name) => NAMES_A_PLACE.test(name))) return listed;
  return { kind: "takeover", reason: "names a path or an endpoint" };
}

/**
 * The dotted paths, sorted, by which these files would hand over a node, other than those that `allow` covers.
 * Every document counts, even one that a later file overrides. Throws `unparsable` for a drop-in that it cannot read.
 */
export function takeoverFields(files: Files, allow: readonly string[] = []): string[] {
  const keys = [...files]
    .filter(([file, bytes]) => file.endsWith(".conf") || isKubeletConfiguration(bytes))
    .flatMap(([file, bytes]) => parseKubeletYaml(bytes, file).flatMap((document) => settingsOf(file, document)))
    .filter((setting) => riskOf(setting)?.kind === "takeover")
    .map(({ key }) => key);
  return [...new Set(keys)].filter((key) => !isAllowed(key, allow)).sort();
}

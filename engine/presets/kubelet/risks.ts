import type { Setting } from "./settings.js";

export interface Risk {
  /** Whoever sets a `takeover` field controls the node. A `strand` field can cut off a node, or its pods, that looks healthy. */
  kind: "takeover" | "strand";
  /** Follows the field's name in a sentence. */
  reason: string;
}

/** Top-level fields, by the reason that they are risky. */
const TAKEOVER = {
  "chooses pods to run with no admission check": "staticPodPath staticPodURL staticPodURLHeader",
  "decides who may use the kubelet's API": "authentication authorization",
  "decides where the kubelet listens": "address port readOnlyPort healthzBindAddress healthzPort",
  "decides what the kubelet serves": "enableServer enableDebuggingHandlers enableSystemLogQuery",
  "names a path on the host": "tlsCertFile tlsPrivateKeyFile volumePluginDir podLogsDir resolvConf",
  "names a control group of the host":
    "cgroupRoot kubeletCgroups systemCgroups kubeReservedCgroup systemReservedCgroup",
  "names a service that the kubelet trusts": "containerRuntimeEndpoint imageServiceEndpoint",
  "lets pods change kernel settings": "allowedUnsafeSysctls defaultPodSysctls",
  "decides who may use a private image": "imagePullCredentialsVerificationPolicy preloadedImagesVerificationAllowlist",
};
const STRAND = {
  "must agree with the runtime and with running pods": "cgroupDriver cgroupsPerQOS enforceNodeAllocatable",
  "can break the network or DNS of pods": "clusterDNS clusterDomain podCIDR hairpinMode",
  "must agree with the control plane and with each node's version": "featureGates",
  "depends on how each host is set up": "failSwapOn memorySwap failCgroupV1 protectKernelDefaults",
  "must agree with state that the kubelet has saved": "userNamespaces",
  "can make the kubelet reject its running pods":
    "topologyManagerPolicy topologyManagerScope topologyManagerPolicyOptions",
  "can cut the node off from the control plane": `rotateCertificates serverTLSBootstrap contentType tlsMinVersion
    tlsCipherSuites nodeStatusUpdateFrequency nodeLeaseDurationSeconds`,
  "changes how the node joins the cluster": "registerNode providerID",
  "can leave volumes unattached": "enableControllerAttachDetach",
};

export const byField = (kind: Risk["kind"], table: Record<string, string>) =>
  Object.entries(table).flatMap(([reason, fields]) =>
    fields.split(/\s+/).map((field): [string, Risk] => [field, { kind, reason }]),
  );
const RISKS = new Map([...byField("takeover", TAKEOVER), ...byField("strand", STRAND)]);

/** Catches `tracing.endpoint`, and the like in kubelets newer than the field list. */
const NAMES_A_PLACE = /(path|(?<!pro)file|dir|directory|endpoint|url|address|socket)$/iu;

export function riskOf({ path, inMap }: Setting): Risk | undefined {
  const listed = RISKS.get(path[0] ?? "");
  if (listed || inMap || !path.some((name) => NAMES_A_PLACE.test(name))) return listed;
  return { kind: "takeover", reason: "names a path or an endpoint" };
}

// What changed in the releases that fields.ts has not been written from. It was read in upstream's source, and has only
// the gates that a kubelet itself acts on. Delete a release from here once `npm run kubelet-data` has been run on it.
import type { Struct } from "./types.js";

interface Changes {
  readonly fields: Struct;
  /** Names, by their new state. */
  readonly gates: Readonly<Record<"off" | "on" | "locked-on" | "locked-off", string>>;
}

export const LATER_RELEASES: ReadonlyMap<number, Changes> = new Map<number, Changes>([
  [
    35,
    {
      fields: {},
      gates: {
        off: `ChangeContainerStatusOnKubeletRestart ImageVolumeWithDigest InPlacePodLevelResourcesVerticalScaling
          NodeDeclaredFeatures RestartAllContainersOnContainerExits UserNamespacesHostNetworkSupport`,
        on: `ContainerRestartRules CSIServiceAccountTokenSecrets EnvFiles HostnameOverride ImageVolume
          KubeletCrashLoopBackOffMax KubeletEnsureSecretPulledImages MutableCSINodeAllocatableCount`,
        "locked-on": `DynamicResourceAllocation ExecProbeTimeout ImageMaximumGCAge InPlacePodVerticalScaling
          PodObservedGenerationTracking SupplementalGroupsPolicy SystemdWatchdog`,
        "locked-off": "AllowOverwriteTerminationGracePeriodSeconds",
      },
    },
  ],
  [
    36,
    {
      fields: { memoryReservationPolicy: "string", tlsCurvePreferences: ["int32"] },
      gates: {
        off: "CRIListStreaming PodLevelResourceManagers PodsAPI",
        on: `CustomCPUCFSQuotaPeriod DRAConsumableCapacity DRAExtendedResource ExtendWebSocketsToKubelet
          InPlacePodLevelResourcesVerticalScaling InPlacePodVerticalScalingInitContainers NodeDeclaredFeatures
          PLEGOnDemandRelist ReloadKubeletClientCAFile ResourceHealthStatus ResourceHealthStatusMessage
          RestartAllContainersOnContainerExits`,
        "locked-on": `CSIServiceAccountTokenSecrets DisableNodeKubeProxyVersion ImageVolume KubeletFineGrainedAuthz
          KubeletPodResourcesDynamicResources KubeletPodResourcesGet KubeletPSI MutableCSINodeAllocatableCount
          NodeLogQuery ProcMountType SELinuxChangePolicy SELinuxMountReadWriteOncePod UserNamespacesSupport`,
        "locked-off": "GitRepoVolumeDriver",
      },
    },
  ],
  [
    37,
    {
      fields: { defaultPodSysctls: { "*": "string" } },
      gates: {
        off: "DefaultPodSysctls KubeletAllocatedPodsEndpoint",
        on: `ClusterTrustBundle ClusterTrustBundleProjection HugepageAwareEviction KubeletInUserNamespace MemoryQoS
          PodCertificateRequest PodsAPI SELinuxMount`,
        "locked-on": `DisableCPUQuotaWithExclusiveCPUs DRAExtendedResource HostnameOverride
          InPlacePodVerticalScalingInitContainers NodeDeclaredFeatures PLEGOnDemandRelist
          PodReadyToStartContainersCondition`,
        "locked-off": "",
      },
    },
  ],
]);

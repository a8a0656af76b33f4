import type { Setting } from "./settings.js";
import { parseGoDuration } from "./types.js";

/** Fields in which a kubelet cannot tell 0, "0s" or "" from no value. kubeadm writes many of them that way. */
const ZERO_MEANS_DEFAULT = new Set(
  `address authentication.webhook.cacheTTL authorization.mode authorization.webhook.cacheAuthorizedTTL
  authorization.webhook.cacheUnauthorizedTTL cgroupDriver cgroupRoot configMapAndSecretChangeDetectionStrategy
  containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy cpuManagerReconcilePeriod eventBurst
  evictionPressureTransitionPeriod fileCheckFrequency hairpinMode healthzBindAddress httpCheckFrequency
  imageMinimumGCAge imagePullCredentialsVerificationPolicy kubeAPIBurst logging.flushFrequency logging.format
  maxOpenFiles maxPods memoryManagerPolicy nodeLeaseDurationSeconds nodeStatusReportFrequency
  nodeStatusUpdateFrequency podLogsDir port registryBurst runtimeRequestTimeout streamingConnectionIdleTimeout
  syncFrequency tlsCertFile tlsPrivateKeyFile topologyManagerPolicy topologyManagerScope volumePluginDir
  volumeStatsAggPeriod`.split(/\s+/),
);

/** Whether a setting asks for the kubelet's default, whatever that is, instead of for a value. */
export function asksForDefault({ key, value, type, inMap }: Setting): boolean {
  if (value === null) return !inMap;
  if (!ZERO_MEANS_DEFAULT.has(key)) return false;
  return type === "string" ? value === "" : value === 0 || parseGoDuration(value) === 0;
}

// What `--preset kubelet` adds to an agent. It is loaded only when asked for, with its list of the kubelet's fields.
import type { Service } from "../../service.js";
import type { AgentSettings } from "../../../app/agent-settings.js";
import type { KubeClient } from "../../../adapters/kubernetes/client.js";
import { kubeletService, type KubeletContext } from "./service.js";

export function withKubeletChecks(
  hooks: Service,
  { allowFields = [], readBack = true }: AgentSettings,
  client: KubeClient | undefined,
  context: Omit<KubeletContext, "allow" | "credentials">,
): Service {
  if (readBack && !client) context.onWarning("With no credentials for the cluster, /configz is not read back.");
  const credentials = readBack && client ? () => client.connection.credentials() : undefined;
  return kubeletService(hooks, { ...context, allow: allowFields, credentials });
}

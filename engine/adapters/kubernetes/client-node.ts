// A program that uses @kubernetes/client-node has a `KubeConfig` already. That says who we are, by any of its
// authenticators, and the connections are still ours.
import type { RequestOptions } from "node:https";
import { quote } from "../../base/text.js";
import { badInput } from "../../base/errors.js";
import type { Choice } from "./credentials.js";
import type { Login } from "./exec-plugin.js";
import { clusterEntry, userEntry } from "./kubeconfig-file.js";

/** As much of that library's `KubeConfig` as is used here, so that any version of it fits and none is loaded. */
export interface ClientNodeConfig {
  getContexts(): readonly { name: string; user: string }[];
  getCurrentContext(): string;
  setCurrentContext(name: string): void;
  getCurrentCluster(): {
    server: string;
    caFile?: string;
    caData?: string;
    skipTLSVerify?: boolean;
    tlsServerName?: string;
    proxyUrl?: string;
  } | null;
  applyToHTTPSOptions(options: RequestOptions): Promise<void>;
}

/** It does not say when a credential expires. One that does so sooner gets a 401, and is then asked for again. */
const ASK_AGAIN_MS = 60_000;

export function chooseFromClientNode(given: ClientNodeConfig, context = given.getCurrentContext()): Choice {
  // A view with a current context of its own, so that neither we nor the program can switch the other's cluster.
  const config = Object.create(given) as ClientNodeConfig;
  config.setCurrentContext(context);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    throw badInput("unknown-context", `The KubeConfig has no context ${quote(context || "")} with a cluster.`, {
      next: "Load it first, as with loadFromDefault(), or pass one of its contexts as `context`.",
    });
  }
  return {
    context,
    cluster: clusterEntry({
      server: cluster.server,
      "certificate-authority": cluster.caFile,
      "certificate-authority-data": cluster.caData,
      "insecure-skip-tls-verify": cluster.skipTLSVerify,
      "tls-server-name": cluster.tlsServerName,
      "proxy-url": cluster.proxyUrl,
    }),
    userName: config.getContexts().find(({ name }) => name === context)?.user ?? "",
    userFile: "",
    user: userEntry({}),
    logIn: () => logIn(config),
  };
}

async function logIn(config: ClientNodeConfig): Promise<Login> {
  const options: { headers: Record<string, string>; auth?: string; cert?: Buffer; key?: Buffer } = { headers: {} };
  await config.applyToHTTPSOptions(options);
  const { headers, auth, cert, key } = options;
  if (auth && !headers.Authorization) headers.Authorization = `Basic ${Buffer.from(auth).toString("base64")}`;
  return { headers, cert: cert?.toString(), key: key?.toString(), expiresMs: Date.now() + ASK_AGAIN_MS };
}

// Asks a kubelet for its running config, on its own port.
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { dirname, resolve } from "node:path";
import { json, text } from "node:stream/consumers";
import { connect } from "node:tls";
import { hasCode, messageOf, unavailable } from "../../../base/errors.js";
import { endpointOf, fieldIn } from "../launch.js";
import type { ClientCredentials } from "../../preset.js";
import { readAsKubelet, type KubeletProcess } from "./process.js";

const TIMEOUT_MS = 10_000;

/** The code for a kubelet before 1.33. The right that it asks for would also let an agent run commands in every pod. */
export const NEEDS_PROXY = "configz-needs-proxy";
/** Such a kubelet names this subresource alone. A later one names configz too. */
const ONLY_PROXY = /subresource(=proxy\)|\(s\)=\[proxy\])/;

const REFUSALS: Record<number, string> = {
  401: "it does not accept the agent's credentials, or cannot reach the API server to check them",
  403: "the agent may not get nodes/configz",
  404: "it serves none while enableDebuggingHandlers is false",
  500: "it cannot reach the API server to check the agent's rights",
};

/** The certificates that it may be serving: one that it was given, one from the cluster, and one that it signed itself. */
async function fingerprintsOf(kubelet: KubeletProcess): Promise<string[]> {
  const certDir = kubelet.flags.get("cert-dir") ?? "/var/lib/kubelet/pki";
  const given = fieldIn(kubelet, "tlsCertFile");
  const paths = [
    ...(given === undefined ? [] : [given, resolve(dirname(kubelet.flags.get("config") ?? "/"), given)]),
    `${certDir}/kubelet-server-current.pem`,
    `${certDir}/kubelet.crt`,
  ];
  const read = async (path: string) => new X509Certificate(await readAsKubelet(kubelet, path)).fingerprint256;
  return (await Promise.allSettled(paths.map(read))).flatMap((each) => (each.status === "fulfilled" ? each.value : []));
}

/**
 * The parsed body of /configz, or a `configz-unreadable` error whose message finishes "Cannot read /configz: …".
 *
 * The peer must present the very certificate that is in the kubelet's files before it is sent a token. A chain would not
 * do: most kubelets sign their own certificate, which names no address and is never renewed when its year is up.
 */
export async function readConfigz(
  kubelet: KubeletProcess,
  { headers, tls: { cert, key } }: ClientCredentials,
  outer: AbortSignal,
): Promise<unknown> {
  const endpoint = endpointOf(kubelet, "secure");
  if (!endpoint) throw unavailable("configz-unreadable", "the kubelet has no secure port");
  const fingerprints = await fingerprintsOf(kubelet);
  const socket = connect({ ...endpoint, cert, key, rejectUnauthorized: false });
  const abort = () => socket.destroy(new Error(`no answer from port ${endpoint.port}`));
  const timer = setTimeout(abort, TIMEOUT_MS);
  outer.addEventListener("abort", abort);
  try {
    await once(socket, "secureConnect");
    if (!fingerprints.includes(socket.getPeerCertificate().fingerprint256)) {
      throw new Error(`port ${endpoint.port} presents a certificate that is not in the kubelet's files`);
    }
    const request = get({
      ...endpoint,
      path: "/configz",
      headers: headers.Authorization === undefined ? {} : { Authorization: headers.Authorization },
      createConnection: () => socket,
    });
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request.on("response", resolve).on("error", reject),
    );
    const status = response.statusCode ?? 0;
    if (status === 200) return await json(response);
    if (status === 403 && ONLY_PROXY.test(await text(response)))
      throw unavailable(NEEDS_PROXY, "this kubelet shows /configz only to those who may get nodes/proxy");
    throw new Error(`the kubelet answered ${status}${REFUSALS[status] ? `, since ${REFUSALS[status]}` : ""}`);
  } catch (cause) {
    if (hasCode(cause, NEEDS_PROXY)) throw cause;
    const message = /alert internal error/.test(messageOf(cause))
      ? "the kubelet has no serving certificate yet; approve its request (kubectl get csr)"
      : messageOf(cause);
    throw unavailable("configz-unreadable", message, { cause });
  } finally {
    clearTimeout(timer);
    outer.removeEventListener("abort", abort);
    socket.destroy();
  }
}

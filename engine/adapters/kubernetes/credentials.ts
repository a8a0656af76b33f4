import { readFile } from "node:fs/promises";
import type { Agent, RequestOptions } from "node:https";
import { checkServerIdentity } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import { clip, oneLine, quote } from "../../base/text.js";
import { hasCode, messageOf, unavailable } from "../../base/errors.js";
import { execInfo, spawnPlugin } from "./exec-plugin.js";
import type { ClusterEntry, UserEntry } from "./kubeconfig-file.js";

export interface Credentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly tls: Pick<RequestOptions, "ca" | "cert" | "key" | "servername" | "rejectUnauthorized">;
  /** Keeps connections alive and knows the proxy. It stays the same for as long as `tls` does. */
  readonly agent: Agent;
}

type Cluster = ClusterEntry & { server: string };

/** How long until rotated certificate files are read again. */
const REUSE_MS = 60_000;
/** Under the minute after which load balancers commonly drop an idle connection without a word. */
const IDLE_SOCKET_MS = 50_000;

/** Credentials for each request. Concurrent requests share one run of an exec plugin; a token file is read each time. */
export function credentialSource(context: string, cluster: Cluster, entry: UserEntry) {
  // Like kubectl, send no secret in the clear: a plain-HTTP server is `kubectl proxy`, which has its own.
  const user = cluster.server.startsWith("https:") ? entry : undefined;
  let apply: ((options: RequestOptions) => Promise<void>) | undefined;
  let pending: Promise<Credentials> | undefined;
  let current: Credentials | undefined;
  let expiresAt = 0;

  async function renew(): Promise<Credentials> {
    const options: RequestOptions = { headers: impersonation(entry) };
    apply ??= await authenticator(cluster, user);
    await apply(options);
    const { ca, cert, key, servername, rejectUnauthorized, auth } = options;
    const given = Object.entries({ ca, cert, key, servername, rejectUnauthorized });
    const tls = Object.fromEntries(given.filter(([, value]) => value !== undefined));
    const headers = { ...(options.headers as Credentials["headers"]) };
    if (auth) headers.Authorization = `Basic ${Buffer.from(auth).toString("base64")}`;
    const agent = current && isDeepStrictEqual(current.tls, tls) ? current.agent : await tuned(options.agent, cluster);
    expiresAt = performance.now() + REUSE_MS;
    return (current = { headers, tls, agent });
  }

  return async (rejected?: Credentials): Promise<Credentials> => {
    // Each renewal makes a new `tls`, so it tells whether the rejected credentials have been replaced already.
    if (rejected && !pending && rejected.tls === current?.tls) {
      // An authenticator caches what its plugin said, so only a new one asks again.
      apply = undefined;
      expiresAt = -Infinity;
    }
    try {
      const base =
        current && performance.now() < expiresAt
          ? current
          : await (pending ??= renew().finally(() => (pending = undefined)));
      const token = user?.tokenFile ? (await readFile(user.tokenFile, "utf8")).trim() : undefined;
      return token ? { ...base, headers: { ...base.headers, Authorization: `Bearer ${token}` } } : base;
    } catch (error) {
      throw unavailable("no-credentials", `No credentials for context ${quote(context)}: ${explain(error, entry)}`, {
        next: entry.exec?.installHint?.trim() ?? "Check that `kubectl get --raw /version` works with this context.",
      });
    }
  };
}

async function authenticator(cluster: Cluster, user: UserEntry | undefined) {
  const [{ KubeConfig }, { newClusters, newUsers }] = await Promise.all([
    import("@kubernetes/client-node/dist/config.js"),
    import("@kubernetes/client-node/dist/config_types.js"),
  ]);
  // The client refuses plain HTTP unless told to skip TLS checks, of which plain HTTP has none.
  const plain = user ? {} : { "insecure-skip-tls-verify": true };
  const exec = user?.exec && { ...user.exec, env: [...user.exec.env, execInfo(cluster, user.exec)] };
  const config = new KubeConfig();
  for (const known of (config as unknown as { authenticators: object[] }).authenticators) {
    if ("execFn" in known) known.execFn = spawnPlugin;
  }
  config.loadFromOptions({
    clusters: newClusters([{ name: "it", cluster: { ...cluster, ...plain } }]),
    users: newUsers([{ name: "it", user: { ...user, token: user?.token?.trim(), exec } }]),
    contexts: [{ name: "it", cluster: "it", user: "it" }],
    currentContext: "it",
  });
  return (options: RequestOptions) => config.applyToHTTPSOptions(options);
}

function impersonation(user: UserEntry): Record<string, string | string[]> {
  const headers: Record<string, string | string[]> = {};
  if (user.as) headers["Impersonate-User"] = user.as;
  if (user["as-uid"]) headers["Impersonate-Uid"] = user["as-uid"];
  if (user["as-groups"].length > 0) headers["Impersonate-Group"] = user["as-groups"];
  for (const [key, values] of Object.entries(user["as-user-extra"])) {
    headers[`Impersonate-Extra-${encodeURIComponent(key)}`] = values;
  }
  return headers;
}

/** The client passes no keep-alive option to the agents it makes. In the bundle a SOCKS agent arrives as a promise. */
async function tuned(made: unknown, cluster: Cluster): Promise<Agent> {
  const agent = (await made) as Agent;
  Object.assign(agent.options, { keepAlive: true, timeout: IDLE_SOCKET_MS });
  if (cluster["proxy-url"]) {
    // Through a tunnel, a server that is known by its address would be checked against "localhost".
    const host = cluster["tls-server-name"] || new URL(cluster.server).hostname.replace(/^\[|\]$/g, "");
    agent.options.checkServerIdentity = (_, certificate) => checkServerIdentity(host, certificate);
  }
  return Object.assign(agent, { keepAlive: true });
}

/** A parser's message quotes its input, which here is a credential. */
function explain(error: unknown, { exec }: UserEntry): string {
  if (hasCode(error, "ERR_INVALID_URL")) return "the proxy URL is not valid.";
  const garbled = error instanceof SyntaxError || error instanceof TypeError;
  const said = clip(oneLine(messageOf(error)).trim(), 400);
  if (!exec || (error as NodeJS.ErrnoException).syscall === "open") return garbled ? "its user is malformed." : said;
  const plugin = `the exec plugin ${quote(exec.command)}`;
  if (hasCode(error, "ENOENT")) return `${plugin} is not installed.`;
  return garbled ? `${plugin} did not print an ExecCredential.` : `${plugin} failed${said ? `: ${said}` : "."}`;
}

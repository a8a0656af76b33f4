// Who we are to an API server. Where a kubeconfig's user offers several ways in, the choice among them is kubectl's.
import { readFile } from "node:fs/promises";
import type { Agent } from "node:http";
import { isDeepStrictEqual } from "node:util";
import { clip, decodeText, oneLine, quote } from "../../base/text.js";
import { messageOf, unavailable } from "../../base/errors.js";
import { certificatesIn } from "../host/trust.js";
import type { Origin } from "./auth-providers.js";
import type { Login } from "./exec-plugin.js";
import { httpAgent, type Route, type Tls } from "./http-agent.js";
import { userEntry, type ClusterEntry, type UserEntry } from "./kubeconfig-file.js";

export interface Credentials {
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly tls: Tls;
  /** Keeps connections alive, and knows `tls` and the proxy. It stays the same for as long as `tls` does. */
  readonly agent: Agent;
}

/** A context of a kubeconfig, with the entries that it names. */
export interface Choice extends Omit<Origin, "env"> {
  readonly context: string;
  readonly cluster: ClusterEntry;
  readonly user: UserEntry;
  /** Where a program has its own way to log in, and `user` is empty. */
  readonly logIn?: () => Promise<Login>;
}

/** How long until rotated certificate files are read again. */
const REUSE_MS = 60_000;

/** Credentials for each request. Concurrent requests share one run of an exec plugin; a token file is read each time. */
export function credentialSource(choice: Choice, route: Route) {
  const { context, cluster } = choice;
  const secure = route.server.protocol === "https:";
  // Like kubectl, send no secret in the clear: a plain-HTTP server is `kubectl proxy`, which has its own.
  const user = secure ? choice.user : userEntry({});
  const ownAuthorization = authorizationSource(user);
  let login: Login | undefined;
  let pending: Promise<Credentials> | undefined;
  let current: Credentials | undefined;
  let renewAt = 0;

  const isExpired = () => login !== undefined && Date.now() >= login.expiresMs;

  async function renew(): Promise<Credentials> {
    const authority = secure ? await readEither(cluster, "certificate-authority") : undefined;
    const ca = authority && certificatesIn(authority);
    if (ca?.length === 0) throw new Error("its certificate-authority holds no certificate in PEM form.");
    if (secure && (!login || isExpired())) login = await logIn(choice, authority, route.env);

    const tls = { ca, ...(login?.cert ? { cert: login.cert, key: login.key } : await clientCertificate(user)) };
    const agent = current && isDeepStrictEqual(current.tls, tls) ? current.agent : await httpAgent(route, tls);
    const bearer = login?.token && { Authorization: `Bearer ${login.token}` };
    const headers = { ...impersonation(choice.user), ...login?.headers, ...bearer };
    renewAt = performance.now() + REUSE_MS;
    return (current = { headers, tls, agent });
  }

  return async (rejected?: Credentials): Promise<Credentials> => {
    // Each renewal makes a new `tls`, so it tells whether the rejected credentials have been replaced already.
    if (rejected && !pending && rejected.tls === current?.tls) {
      login = undefined;
      renewAt = -Infinity;
    }
    try {
      const reusable = performance.now() < renewAt && !isExpired() ? current : undefined;
      const base = reusable ?? (await (pending ??= renew().finally(() => (pending = undefined))));
      const Authorization = await ownAuthorization();
      return Authorization ? { ...base, headers: { ...base.headers, Authorization } } : base;
    } catch (error) {
      const why = clip(oneLine(messageOf(error)).trim(), 600);
      throw unavailable("no-credentials", `No credentials for context ${quote(context)}: ${why}`, {
        next: user.exec?.installHint?.trim() ?? "Check that `kubectl get --raw /version` works with this context.",
      });
    }
  };
}

/** A token or a password is used in place of a plugin or a provider, and a certificate in place of a plugin. */
async function logIn(choice: Choice, authority: Buffer | undefined, env: NodeJS.ProcessEnv) {
  if (choice.logIn) return choice.logIn();
  const { user, cluster } = choice;
  const provider = user["auth-provider"];
  if (user.token || user.tokenFile || user.username) return undefined;
  if (provider) return (await import("./auth-providers.js")).askProvider(provider, { ...choice, env });
  if (!user.exec || user["client-certificate"] || user["client-certificate-data"]) return undefined;
  return (await import("./exec-plugin.js")).runPlugin(user.exec, cluster, authority);
}

/** A `tokenFile` outranks `token`. While it cannot be read, the last token that it held stands, or else `token`. */
function authorizationSource({ token: written, tokenFile, username, password }: UserEntry) {
  let token = written?.trim();
  return async (): Promise<string | undefined> => {
    if (username) return `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;
    try {
      if (tokenFile) token = await readToken(tokenFile);
    } catch (error) {
      if (!token) throw error;
    }
    return token && `Bearer ${token}`;
  };
}

async function readToken(path: string): Promise<string> {
  const token = decodeText(await readFile(path)).trim();
  if (token === "") throw new Error(`its tokenFile ${quote(path, 200)} is empty.`);
  return token;
}

async function clientCertificate(user: UserEntry): Promise<Tls> {
  const cert = await readEither(user, "client-certificate");
  const key = cert && (await readEither(user, "client-key"));
  return cert && key ? { cert: decodeText(cert), key: decodeText(key) } : {};
}

/** What an entry gives as a file under this key, or as base64 under KEY-data. */
async function readEither<Key extends string>(
  entry: Partial<Record<NoInfer<Key | `${Key}-data`>, string | null>>,
  key: Key,
): Promise<Buffer | undefined> {
  const [path, data] = [entry[key], entry[`${key}-data`]];
  if (data) return Buffer.from(data, "base64");
  return path ? readFile(path) : undefined;
}

function impersonation(user: UserEntry): Record<string, string | string[]> {
  // Node.js writes a header as Latin-1 and the server reads it as UTF-8, which would make "josé" someone else.
  const asUtf8 = (value: string) => Buffer.from(value).toString("latin1");
  const headers: Record<string, string | string[]> = {};
  if (user.as) headers["Impersonate-User"] = asUtf8(user.as);
  if (user["as-uid"]) headers["Impersonate-Uid"] = asUtf8(user["as-uid"]);
  if (user["as-groups"].length > 0) headers["Impersonate-Group"] = user["as-groups"].map(asUtf8);
  for (const [key, values] of Object.entries(user["as-user-extra"])) {
    const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
    headers[`Impersonate-Extra-${escaped}`] = values.map(asUtf8);
  }
  return headers;
}

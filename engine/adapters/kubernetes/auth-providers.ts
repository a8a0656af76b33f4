// A kubeconfig's `auth-provider`, which came before exec plugins.
import { constants } from "node:fs";
import { access, readFile, realpath, writeFile } from "node:fs/promises";
import * as oauth from "oauth4webapi";
import * as v from "valibot";
import { hasCode, messageOf } from "../../base/errors.js";
import { readJson } from "../../base/json.js";
import { LIMITS } from "../../base/limits.js";
import { clip, quote } from "../../base/text.js";
import { hostDisk, replaceFile } from "../host/disk.js";
import { httpRequest, httpUrl } from "../host/http.js";
import { certificatesIn } from "../host/trust.js";
import type { Login } from "./exec-plugin.js";
import { httpAgent } from "./http-agent.js";
import { parseKubeconfig, withProviderConfig, type ProviderEntry } from "./kubeconfig-file.js";
import { proxyFromEnvironment } from "./proxy.js";

type Config = ProviderEntry["config"];

/** The user's entry, and the kubeconfig that holds it. */
export interface Origin {
  readonly userName: string;
  readonly userFile: string;
  readonly env: NodeJS.ProcessEnv;
}

/** A token counts as expired this much early, for clocks that differ. */
const EARLY_MS = 10_000;
const ASK_AGAIN_MS = 60_000;

const Claims = v.object({ exp: v.number() });
const Discovery = v.object({ token_endpoint: v.string() });
const Tokens = v.object({ id_token: v.string(), refresh_token: v.nullish(v.string()) });
const Refusal = v.object({ error: v.string() });

/** One at a time: contexts may share a user, and a refresh token may be good for one use only. */
let queue: Promise<unknown> = Promise.resolve();

export function askProvider(provider: ProviderEntry, origin: Origin): Promise<Login> {
  if (provider.name !== "oidc") return cloudLogin(provider);
  const login = loginOf(provider.config["id-token"]);
  if (Date.now() < login.expiresMs) return Promise.resolve(login);
  const refreshed = queue.then(() => refreshAndSave(origin));
  queue = refreshed.catch(() => undefined);
  return refreshed;
}

/** kubectl has dropped these two, but kubeconfigs that have them have always worked here. */
async function cloudLogin(authProvider: ProviderEntry): Promise<Login> {
  let authenticator;
  if (authProvider.name === "gcp") {
    authenticator = new (await import("@kubernetes/client-node/dist/gcp_auth.js")).GoogleCloudPlatformAuth();
  } else if (authProvider.name === "azure") {
    authenticator = new (await import("@kubernetes/client-node/dist/azure_auth.js")).AzureAuth();
  } else {
    throw new Error(`there is no auth provider ${quote(authProvider.name)}.`);
  }
  const headers: Record<string, string> = {};
  await authenticator.applyAuthentication({ name: "", authProvider }, { headers }).catch((error: unknown) => {
    // A parser's message would quote the credential.
    const why = error instanceof SyntaxError ? "its command did not print JSON." : messageOf(error);
    throw new Error(`the ${authProvider.name} provider failed: ${why}`);
  });
  return { token: headers.Authorization?.replace("Bearer ", ""), expiresMs: Date.now() + ASK_AGAIN_MS };
}

function loginOf(token = ""): Login {
  const claims = readJson(Claims, Buffer.from(token.split(".")[1] ?? "", "base64url").toString()).value;
  return { token, expiresMs: (claims?.exp ?? 0) * 1000 - EARLY_MS };
}

/** The new tokens go back into the kubeconfig, or kubectl would be left with a refresh token that is spent. */
async function refreshAndSave({ userName, userFile, env }: Origin): Promise<Login> {
  // kubectl may have refreshed them since the file was first read.
  const { users } = parseKubeconfig(await readFile(userFile), userFile);
  const config = users.find(({ name }) => name === userName)?.user["auth-provider"]?.config ?? {};
  const saved = loginOf(config["id-token"]);
  if (Date.now() < saved.expiresMs) return saved;

  const path = await realpath(userFile);
  await access(path, constants.W_OK).catch(() => {
    throw new Error(`its id-token has expired, and a new one could not be saved: ${quote(path, 200)} is read-only.`);
  });
  const tokens = await refresh(config, env);
  const changes = {
    "id-token": tokens.id_token,
    ...(tokens.refresh_token && { "refresh-token": tokens.refresh_token }),
  };
  await rewrite(path, (bytes) => withProviderConfig(bytes, path, userName, changes));
  return loginOf(tokens.id_token);
}

async function refresh(config: Config, env: NodeJS.ProcessEnv): Promise<v.InferOutput<typeof Tokens>> {
  const field = (key: string) => {
    if (!config[key]) throw new Error(`its oidc provider has no valid id-token, and no ${key} to get one with.`);
    return config[key];
  };
  const refreshToken = field("refresh-token");
  const client = { client_id: field("client-id") };
  const issuer = httpUrl(field("idp-issuer-url"), "The oidc provider's address");
  const fetch = fetchTrusting(await issuerAuthorities(config), env);
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- kubectl accepts an issuer on plain HTTP.
  const options = { [oauth.customFetch]: fetch, [oauth.allowInsecureRequests]: issuer.protocol === "http:" };

  const discovery = await oauth.discoveryRequest(issuer, options);
  const server = readJson(Discovery, await discovery.text()).value;
  if (!server) throw new Error(`its oidc issuer answered ${discovery.status}, with no token_endpoint.`);
  const ask = (as: oauth.ClientAuth) =>
    oauth.refreshTokenGrantRequest({ ...server, issuer: issuer.href }, client, as, refreshToken, options);
  // Issuers differ on where a client gives its secret, so kubectl tries the header and then the form.
  const secret = config["client-secret"];
  let answer = await ask(secret ? oauth.ClientSecretBasic(secret) : oauth.None());
  if (secret && !answer.ok) answer = await ask(oauth.ClientSecretPost(secret));

  // Like kubectl, leave it to the API server to judge the token. The old refresh token may be spent by now.
  const text = await answer.text();
  const tokens = readJson(Tokens, text).value;
  if (tokens) return tokens;
  const why = clip(readJson(Refusal, text).value?.error ?? "no id_token", 100);
  throw new Error(`its oidc issuer answered the refresh with ${answer.status}: ${why}. Log in again.`);
}

/** The `fetch` of Node.js knows neither a private authority nor HTTPS_PROXY. */
function fetchTrusting(ca: string[] | undefined, env: NodeJS.ProcessEnv) {
  return async (url: string, { headers, body }: oauth.CustomFetchOptions<string, URLSearchParams | undefined>) => {
    const server = new URL(url);
    const agent = await httpAgent({ server, proxy: proxyFromEnvironment(server, env), env }, { ca });
    const request = { agent, headers, body: body?.toString(), timeoutMs: 30_000, maxBytes: LIMITS.documentBytes };
    const { status, text } = await httpRequest(server, request).finally(() => agent.destroy());
    return new Response(text || null, { status });
  };
}

async function issuerAuthorities(config: Config): Promise<string[] | undefined> {
  const { "idp-certificate-authority": path, "idp-certificate-authority-data": data } = config;
  if (data) return certificatesIn(Buffer.from(data, "base64"));
  return path ? certificatesIn(await readFile(path)) : undefined;
}

/** A crash leaves the old file or the new, with the owner and mode that it had. */
async function rewrite(path: string, change: (bytes: Uint8Array) => string): Promise<void> {
  const file = await hostDisk.read(path);
  if (!file) throw new Error(`${quote(path, 200)} is gone.`);
  const text = change(file.bytes);
  await replaceFile(path, text, file.access).catch(async (error: unknown) => {
    // A file that is mounted into a container can only be written where it is.
    if (!hasCode(error, "EBUSY", "EACCES", "EROFS")) throw error;
    await writeFile(path, text);
  });
}

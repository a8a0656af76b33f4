import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { listSome, quote } from "../../base/text.js";
import { badInput, hasCode, unavailable } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { readInputFile } from "../host/input-file.js";
import { chooseFromClientNode, type ClientNodeConfig } from "./client-node.js";
import { credentialSource, type Choice, type Credentials } from "./credentials.js";
import { clusterEntry, contradictionIn, parseKubeconfig, userEntry, type KubeconfigFile } from "./kubeconfig-file.js";
import { proxyFromEnvironment, proxyUrl } from "./proxy.js";

export interface Connection {
  /** The kubeconfig context, or "in-cluster". */
  readonly context: string;
  /** The API server's URL, with any path prefix and no trailing slash. */
  readonly server: string;
  /** The kubeconfig's name for the user, which need not be the server's. */
  readonly user: string;
  /** Cheap to call for each request. Passing credentials that the server `rejected` gets new ones. */
  credentials(rejected?: Credentials): Promise<Credentials>;
}

export interface ConnectionOptions {
  kubeconfig?: string | ClientNodeConfig | undefined;
  context?: string | undefined;
  env?: NodeJS.ProcessEnv | undefined;
  /** Where a pod's `token` and `ca.crt` are mounted. */
  serviceAccountDir?: string | undefined;
}

/** The cluster that kubectl would talk to, except that it never falls back to localhost:8080. Contacts nothing. */
export async function loadConnection(options: ConnectionOptions = {}): Promise<Connection> {
  const env = options.env ?? process.env;
  const choice = await choose(options, env);
  const { context, cluster, user } = choice;
  const contradiction = contradictionIn(cluster, user);
  if (contradiction !== undefined) {
    const next = "kubectl refuses that too. Mend the kubeconfig.";
    throw badInput("bad-kubeconfig", `Context ${quote(context)} has ${contradiction}.`, { next });
  }
  const server = serverUrl(choice);
  const route = {
    server: new URL(server),
    proxy: cluster["proxy-url"] ? proxyUrl(cluster["proxy-url"]) : proxyFromEnvironment(new URL(server), env),
    serverName: cluster["tls-server-name"],
    insecure: cluster["insecure-skip-tls-verify"],
    env,
  };
  return { context, server, user: choice.userName, credentials: credentialSource(choice, route) };
}

export async function contextNames({ kubeconfig, env = process.env }: ConnectionOptions): Promise<string[]> {
  if (kubeconfig && typeof kubeconfig !== "string") return kubeconfig.getContexts().map(({ name }) => name);
  return namesIn((await readKubeconfigs(kubeconfig, env)).files);
}

async function choose(options: ConnectionOptions, env: NodeJS.ProcessEnv): Promise<Choice> {
  const { kubeconfig, context } = options;
  if (kubeconfig && typeof kubeconfig !== "string") return chooseFromClientNode(kubeconfig, context);
  const { files, searched } = await readKubeconfigs(kubeconfig, env);
  const wanted = [context, ...files.map((file) => file["current-context"])].find(Boolean);
  if (wanted) return chooseContext(files, wanted, searched);
  const fallback = kubeconfig ? undefined : inCluster(options, env);
  if (!fallback) throw noContext(files, searched, Boolean(kubeconfig));
  return fallback;
}

const namesIn = (files: KubeconfigFile[]) => [
  ...new Set(files.flatMap((file) => file.contexts).map(({ name }) => name)),
];

async function readKubeconfigs(explicit: string | undefined, env: NodeJS.ProcessEnv) {
  const listed = explicit ? [explicit] : (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  const paths = listed.length > 0 ? listed : [join(env.HOME ?? homedir(), ".kube", "config")];
  const files: KubeconfigFile[] = [];
  for (const path of new Set(paths)) {
    try {
      files.push(parseKubeconfig(await readInputFile(path, LIMITS.documentBytes), path));
    } catch (error) {
      if (!hasCode(error, "no-such-file")) throw error;
      if (explicit) throw badInput("bad-kubeconfig", `The kubeconfig ${quote(path, 200)} does not exist.`);
    }
  }
  return { files, searched: listSome(paths.map((path) => quote(path, 200))) };
}

/** The first file to define a name wins it whole; entries of one name are never blended. */
function chooseContext(files: KubeconfigFile[], name: string, searched: string): Choice {
  const context = files.flatMap((file) => file.contexts).find((entry) => entry.name === name)?.context;
  if (!context) {
    throw badInput("unknown-context", `There is no context ${quote(name)} in ${searched}.`, { next: offer(files) });
  }
  const lacks = (entry: string) =>
    badInput("bad-kubeconfig", `Context ${quote(name)} names the ${entry}, which is not in ${searched}.`);
  const cluster = files.flatMap((file) => file.clusters).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster) throw lacks(`cluster ${quote(context.cluster ?? "")}`);
  const userName = context.user ?? "";
  const users = files.flatMap((file) => file.users.map((entry) => ({ ...entry, path: file.path })));
  const found = users.find((entry) => entry.name === userName);
  if (!found && userName) throw lacks(`user ${quote(userName)}`);
  return { context: name, cluster, userName, userFile: found?.path ?? "", user: found?.user ?? userEntry({}) };
}

function inCluster(options: ConnectionOptions, env: NodeJS.ProcessEnv): Choice | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const dir = options.serviceAccountDir ?? "/var/run/secrets/kubernetes.io/serviceaccount";
  if (!host || !port || !existsSync(join(dir, "token"))) return undefined;
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  return {
    context: "in-cluster",
    cluster: clusterEntry({ server, "certificate-authority": join(dir, "ca.crt") }),
    userName: "service account",
    userFile: "",
    user: userEntry({ tokenFile: join(dir, "token") }),
  };
}

function serverUrl({ context, cluster }: Choice): string {
  const written = cluster.server?.trim() ?? "";
  const address = written.includes("://") ? written : `https://${written}`;
  if (!URL.canParse(address) || !/^https?:/i.test(address)) {
    throw badInput("bad-kubeconfig", `The cluster of context ${quote(context)} has no usable server URL.`);
  }
  const url = new URL(address);
  return url.origin + url.pathname.replace(/\/+$/, "");
}

function noContext(files: KubeconfigFile[], searched: string, explicit: boolean): Error {
  if (explicit || files.some((file) => file.contexts.length > 0)) {
    return badInput("no-context", `No current context is set in ${searched}.`, { next: offer(files) });
  }
  return unavailable("no-kubeconfig", `No kubeconfig names a cluster: looked in ${searched}.`, {
    next: "Pass --kubeconfig FILE or set KUBECONFIG, or work with no cluster using --dir DIR.",
  });
}

function offer(files: KubeconfigFile[]): string {
  const names = namesIn(files).map((name) => quote(name));
  if (names.length === 0) return "Pass a --kubeconfig that has a context.";
  return `Pass --context with one of ${listSome(names, 8)}.`;
}

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Agent, request as httpsRequest } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { freePort, startProcess, tempDir, type Child } from "./processes.js";
import { tool } from "./tools.js";

const START_TIMEOUT_MS = 90_000;
/** The API server closes a connection that is idle for 90 s, and a request that is sent just then fails. */
export const KEEP_ALIVE = { keepAlive: true, timeout: 50_000 };

export interface ControlPlaneOptions {
  /** More kube-apiserver flags. They come last, so they override ours. */
  flags?: readonly string[];
  /** On by default, as on real clusters. Off, `compact()` needs no restart. */
  watchCache?: boolean;
  /** Past this the API server spends its time collecting garbage. */
  memoryLimit?: string;
  /** Identities with static tokens, which appear in `tokens` by name. */
  users?: readonly { name: string; groups?: readonly string[] }[];
}

export interface Response {
  status: number;
  /** Parsed if it is JSON, else text. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- tests reach into whatever object they asked for
  body: any;
}

export interface RequestOptions {
  token?: string;
  /** JSON by default, and a merge patch for PATCH. */
  contentType?: string;
  accept?: string;
}

/** etcd and kube-apiserver on loopback, and the faults that can befall them. */
export async function startControlPlane(options: ControlPlaneOptions) {
  const { flags = [], watchCache = true, users = [], memoryLimit = "1500MiB" } = options;
  const dir = tempDir("cluster");
  const [port, etcdPort, peerPort] = await Promise.all([freePort(), freePort(), freePort()]);
  const url = `https://127.0.0.1:${port}`;
  const etcdUrl = `http://127.0.0.1:${etcdPort}`;
  const peerUrl = `http://127.0.0.1:${peerPort}`;
  const dataDir = join(dir, "etcd");
  const caFile = join(dir, "apiserver.crt");
  const keyFile = join(dir, "service-accounts.key");

  const everyone = [{ name: "admin", groups: ["system:masters"] }, ...users];
  const tokens = Object.fromEntries(everyone.map(({ name }) => [name, randomUUID()]));
  const rows = everyone.map(({ name, groups }) => `${tokens[name]},${name},${name}${groups ? `,"${groups}"` : ""}\n`);
  writeFileSync(join(dir, "tokens.csv"), rows.join(""));
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  writeFileSync(keyFile, privateKey.export({ type: "sec1", format: "pem" }));

  let etcd: Child | undefined;
  let apiServer: Child | undefined;
  let agent = new Agent();

  function request(method: string, path: string, body?: unknown, options: RequestOptions = {}): Promise<Response> {
    const headers = {
      authorization: `Bearer ${options.token ?? tokens.admin}`,
      "content-type": options.contentType ?? `application/${method === "PATCH" ? "merge-patch+json" : "json"}`,
      accept: options.accept ?? "application/json, */*",
    };
    const payload = typeof body === "string" ? body : JSON.stringify(body);
    return new Promise((resolve, reject) => {
      const outgoing = httpsRequest(url + path, { method, headers, agent }, (response) => {
        // A watch is JSON too, but a line of it for each event.
        const isJson = response.headers["content-type"]?.includes("json") && !/[?&]watch=/.test(path);
        text(response)
          .then((answer) => ({ status: response.statusCode ?? 0, body: isJson ? JSON.parse(answer) : answer }))
          .then(resolve, reject);
      });
      if (payload !== undefined) outgoing.setHeader("content-length", Buffer.byteLength(payload));
      outgoing.on("error", reject).end(payload);
    });
  }

  async function askEtcd(path: string, body: object) {
    const response = await fetch(`${etcdUrl}/v3/${path}`, { method: "POST", body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`etcd answered ${path} with ${await response.text()}`);
    return (await response.json()) as { header: { revision: string } };
  }

  async function startEtcd() {
    if (etcd?.running()) return;
    etcd = startProcess(tool("etcd"), [
      `--data-dir=${dataDir}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      "--unsafe-no-fsync",
      "--heartbeat-interval=20",
      "--election-timeout=200",
    ]);
    await etcd.until(() => askEtcd("kv/range", { key: btoa("ready") }), "etcd", START_TIMEOUT_MS);
    if (apiServer?.running()) await untilServing(apiServer);
  }

  async function startApiServer() {
    if (apiServer?.running()) return;
    const args = [
      `--etcd-servers=${etcdUrl}`,
      `--cert-dir=${dir}`,
      `--secure-port=${port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      `--token-auth-file=${join(dir, "tokens.csv")}`,
      "--authorization-mode=Node,RBAC",
      "--enable-admission-plugins=NodeRestriction",
      "--allow-privileged",
      "--service-cluster-ip-range=10.96.0.0/24",
      `--service-account-key-file=${keyFile}`,
      `--service-account-signing-key-file=${keyFile}`,
      "--service-account-issuer=https://kubernetes.default.svc",
      `--watch-cache=${watchCache}`,
      "--profiling=false",
      ...flags,
    ];
    // Start-up is mostly allocation, so collecting garbage less often shortens it.
    apiServer = startProcess(tool("kube-apiserver"), args, { env: { GOGC: "400", GOMEMLIMIT: memoryLimit } });
    const readCa = () => readFileSync(caFile, "utf8");
    const ca = await apiServer.until(readCa, "the API server's certificate", START_TIMEOUT_MS);
    agent = new Agent({ ca, ...KEEP_ALIVE, maxSockets: 16 });
    await untilServing(apiServer);
  }

  async function untilServing(server: Child) {
    const paths = ["/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default"];
    for (const path of paths) {
      await server.until(async () => (await request("GET", path)).status === 200, `${url}${path}`, START_TIMEOUT_MS);
    }
  }

  async function killApiServer() {
    await apiServer?.stop("SIGKILL");
    agent.destroy();
  }

  async function killEtcd() {
    await etcd?.stop("SIGKILL");
  }

  async function stop() {
    await killApiServer();
    await killEtcd();
    rmSync(dir, { recursive: true, force: true });
  }

  try {
    await startEtcd();
    await startApiServer();
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    url,
    /** PEM text. */
    ca: readFileSync(caFile, "utf8"),
    caFile,
    /** The admin's. */
    token: tokens.admin as string,
    tokens,
    request,
    killApiServer,
    startApiServer,
    killEtcd,
    startEtcd,
    stop,
    apiServerLog: () => apiServer?.output() ?? "",

    /** Forgets history: a watch from before the last write gets 410. A watch cache forgets only by restarting. */
    async compact() {
      const { header } = await askEtcd("kv/put", { key: btoa("compacted") });
      await askEtcd("kv/compaction", { revision: header.revision, physical: true });
      if (!watchCache) return;
      await killApiServer();
      await startApiServer();
    },

    /** A backup of etcd, for `restore`. Frozen, etcd's files are as a crash would leave them, which it can start from. */
    async snapshot(): Promise<string> {
      const copy = tempDir("snapshot");
      etcd?.signal("SIGSTOP");
      try {
        cpSync(dataDir, copy, { recursive: true, filter: (path) => !path.endsWith(".tmp") });
      } finally {
        etcd?.signal("SIGCONT");
      }
      return copy;
    },

    /** Restarts both servers on a backup, so objects and resource versions rewind. */
    async restore(snapshot: string) {
      await killApiServer();
      await killEtcd();
      rmSync(dataDir, { recursive: true });
      cpSync(snapshot, dataDir, { recursive: true });
      await startEtcd();
      await startApiServer();
    },
  };
}

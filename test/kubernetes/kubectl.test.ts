// The same kubeconfig is given to the real kubectl and to the command, and each is asked who the server takes it for.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer as createHttpsServer } from "node:https";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text as textOf } from "node:stream/consumers";
import { KubeConfig } from "@kubernetes/client-node";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { runProcess, tempDir } from "../support/processes.js";
import { rollout } from "../support/rollout.js";
import { tool } from "../support/tools.js";

const EXEC_VERSION = "client.authentication.k8s.io/v1";
const REFUSED = "refused";

describeWith(["etcd", "kube-apiserver", "kubectl", "openssl"], "beside kubectl", () => {
  const dir = tempDir("kubectl");
  const at = (name) => join(dir, name);
  const save = (name, text) => (writeFileSync(at(name), text), at(name));
  let cluster, alice, bob;
  let records = 0;

  async function certificate(name, issuer, extension) {
    const signing = issuer ? `-CA ${issuer}.crt -CAkey ${issuer}.key` : "";
    const line = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key -out ${name}.crt -addext ${extension} ${signing}`;
    expect((await runProcess("openssl", line.trim().split(" "), { cwd: dir })).code).toBe(0);
  }

  beforeAll(async () => {
    await certificate("root", undefined, "keyUsage=keyCertSign");
    await certificate("intermediate", "root", "keyUsage=keyCertSign");
    await certificate("server", "intermediate", "subjectAltName=DNS:localhost,DNS:api.invalid");
    const users = ["alice", "bob"].map((name) => ({ name, groups: ["system:masters"] }));
    const flags = [
      `--tls-sni-cert-key=${at("server.crt")},${at("server.key")}:localhost,api.invalid`,
      "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    ];
    cluster = await startCluster({ users, flags });
    ({ alice, bob } = cluster.tokens);
  });
  afterAll(() => cluster?.stop());

  const byName = (host = "localhost") => cluster.url.replace("127.0.0.1", host);
  const configOf = (user, fields = {}) =>
    JSON.stringify({
      "current-context": "it",
      clusters: [{ name: "it", cluster: { server: cluster.url, "certificate-authority": cluster.caFile, ...fields } }],
      users: [{ name: "it", user }],
      contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
    });

  /** The history says who wrote a record. */
  async function ours(text, env = {}) {
    const name = `record-${++records}`;
    const exit = await rollout(["init", "--name", name, "--kubeconfig", save("ours", text)], { env });
    if (exit.code !== 0) return { ...exit, user: REFUSED };
    const { body } = await cluster.request("GET", `/api/v1/namespaces/kube-system/configmaps/${name}`);
    return { ...exit, user: JSON.parse(body.data["rollout.json"]).events[0].by };
  }
  async function kubectls(text, env = {}) {
    const args = ["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}", "--kubeconfig", save("theirs", text)];
    const { code, stdout } = await runProcess(tool("kubectl"), args, { env: { ...env, KUBECACHEDIR: at("cache") } });
    return code === 0 ? stdout : REFUSED;
  }
  async function bothAre(user, text, env?) {
    const result = await ours(text, env);
    expect({ kubectl: await kubectls(text, env), ours: result.user }, result.stderr).toEqual({
      kubectl: user,
      ours: user,
    });
    return result;
  }
  async function listen(server) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return server.address().port;
  }
  const plugin = (script, more = {}, token = alice) => {
    const answer = JSON.stringify({ apiVersion: EXEC_VERSION, kind: "ExecCredential", status: { token } });
    const args = ["-c", `${script}\necho '${answer}'`];
    return { exec: { apiVersion: EXEC_VERSION, interactiveMode: "IfAvailable", command: "sh", args, ...more } };
  };

  test("an intermediate authority is trusted", () =>
    bothAre(
      "alice",
      configOf({ token: alice }, { server: byName(), "certificate-authority": at("intermediate.crt") }),
    ));

  test("with no authority, the system's count, as SSL_CERT_FILE and SSL_CERT_DIR name them", async () => {
    const config = configOf({ token: alice }, { server: byName(), "certificate-authority": undefined });
    await bothAre(REFUSED, config);
    await bothAre("alice", config, { SSL_CERT_FILE: at("intermediate.crt") });
    const directory = tempDir("authorities");
    writeFileSync(join(directory, "any-name.pem"), readFileSync(at("intermediate.crt")));
    await bothAre("alice", config, { SSL_CERT_DIR: directory });
  });

  test("Prometheus and webhooks trust a private authority in the same way", async () => {
    const tls = { cert: readFileSync(at("server.crt")), key: readFileSync(at("server.key")) };
    const answer = '{"status":"success","data":{"resultType":"vector","result":[]}}';
    const port = await listen(createHttpsServer(tls, (_, response) => response.end(answer)));
    const script = `const { prometheus } = await import("hashroll/engine");
      console.log(await prometheus("https://localhost:${port}").query("up", {}).catch(String));`;
    const ask = async (env) =>
      (await runProcess(process.execPath, ["--input-type=module", "-e", script], { env })).stdout;
    expect(await ask({})).toMatch(/certificate/);
    expect(await ask({ SSL_CERT_FILE: at("intermediate.crt") })).toBe("[]\n");
  });

  test("an authority together with insecure-skip-tls-verify is refused", async () => {
    const { stderr } = await bothAre(REFUSED, configOf({ token: alice }, { "insecure-skip-tls-verify": true }));
    expect(stderr).toContain("both certificate-authority and insecure-skip-tls-verify");
  });

  test("a plugin may wait for a login for longer than a request may take, and its prompt is shown", async () => {
    const { user, stderr } = await ours(configOf(plugin("echo Open this page >&2; sleep 32")));
    expect([user, stderr]).toEqual(["alice", expect.stringContaining("Open this page")]);
  }, 90_000);

  test("a plugin that must have a terminal is refused without one", () =>
    bothAre(REFUSED, configOf(plugin("", { interactiveMode: "Always" }))));

  test("a plugin's child that keeps standard error open holds nothing up", () =>
    bothAre("alice", configOf(plugin("sleep 600 >/dev/null &"))));

  test("provideClusterInfo passes the authority, and a credential with no expiry is asked for once", async () => {
    const calls = save("calls", "");
    await bothAre("alice", configOf(plugin(`echo "$KUBERNETES_EXEC_INFO" >> ${calls}`, { provideClusterInfo: true })));
    const [mine, theirs, ...more] = readFileSync(calls, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).spec);
    expect([mine.cluster["certificate-authority-data"], more]).toEqual([btoa(cluster.ca), []]);
    expect(theirs).toMatchObject(mine);
  });

  test("a token outranks a plugin, and a tokenFile outranks a token unless it cannot be read", async () => {
    await bothAre("bob", configOf({ token: bob, ...plugin("") }));
    await bothAre("alice", configOf({ token: bob, tokenFile: save("token", alice) }));
    await bothAre("bob", configOf({ token: bob, tokenFile: at("absent") }));
    await bothAre(REFUSED, configOf({ tokenFile: at("absent") }));
  });

  test("the oidc provider refreshes its token, and saves both new ones", async () => {
    const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }];
    const { token } = await cluster.serviceAccount("default", "oidc", { clusterRules: rules });
    const tls = { cert: readFileSync(at("server.crt")), key: readFileSync(at("server.key")) };
    const issuer = createHttpsServer(tls, ({ method, headers }, response) => {
      const tokens = { access_token: "a", token_type: "Bearer", id_token: token, refresh_token: "next" };
      const body = method === "GET" ? { token_endpoint: `https://${headers.host}/token` } : tokens;
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    });
    const config = {
      "idp-issuer-url": `https://localhost:${await listen(issuer)}`,
      "idp-certificate-authority": at("intermediate.crt"),
      "client-id": "kubectl",
      "refresh-token": "first",
    };
    await bothAre("system:serviceaccount:default:oidc", configOf({ "auth-provider": { name: "oidc", config } }));
    for (const file of ["ours", "theirs"]) expect(readFileSync(at(file), "utf8")).toMatch(/refresh-token: next/);
  });

  test.for([
    ["in the header", "s3 cret+/", ({ basic }) => basic === "my-client:s3 cret+/"],
    ["in the form", "secret", ({ basic, form }) => !basic && form.get("client_secret") === "secret"],
    ["nowhere", undefined, ({ basic, form }) => !basic && form.get("client_id") === "my-client"],
  ] as const)("an oidc issuer may want the client's secret %s", async ([where, secret, accepts]) => {
    const name = where.replaceAll(" ", "-");
    const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }];
    const { token } = await cluster.serviceAccount("default", name, { clusterRules: rules });
    const tls = { cert: readFileSync(at("server.crt")), key: readFileSync(at("server.key")) };
    const issuer = createHttpsServer(tls, async (request, response) => {
      const send = (status, body) =>
        response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
      if (request.url === "/realm/.well-known/openid-configuration")
        return send(200, { token_endpoint: `https://${request.headers.host}/token` });
      const form = new URLSearchParams(await textOf(request));
      const basic = decodeURIComponent(atob(request.headers.authorization?.slice(6) ?? "").replaceAll("+", " "));
      if (!accepts({ basic, form })) return send(401, { error: "invalid_client" });
      if (form.get("refresh_token") !== "good") return send(400, { error: "invalid_grant" });
      send(200, { access_token: "a", token_type: "Bearer", id_token: token });
    });
    const config = {
      "idp-issuer-url": `https://localhost:${await listen(issuer)}/realm/`,
      "idp-certificate-authority": at("intermediate.crt"),
      "client-id": "my-client",
      "client-secret": secret,
    };
    const holding = (refreshToken) =>
      configOf({ "auth-provider": { name: "oidc", config: { ...config, "refresh-token": refreshToken } } });
    await bothAre(`system:serviceaccount:default:${name}`, holding("good"));
    expect(readFileSync(at("ours"), "utf8")).toMatch(/refresh-token: good/);
    expect((await bothAre(REFUSED, holding("spent"))).stderr).toContain("Log in again");
  });

  test("a program's KubeConfig logs in with its own authenticator, and keeps its current context", async () => {
    const kubeconfig = new KubeConfig();
    const tokens = ["expired", alice];
    kubeconfig.addAuthenticator({
      isAuthProvider: ({ name }) => name === "vault",
      applyAuthentication: async (_, { headers }) => void (headers.Authorization = `Bearer ${tokens.shift()}`),
    });
    const users = [
      { name: "vault" },
      { name: "bob", token: bob },
      { name: "as", token: alice, impersonateUser: "eve" },
    ];
    kubeconfig.loadFromOptions({
      clusters: [{ name: "it", server: cluster.url, caFile: cluster.caFile }],
      users,
      contexts: users.map(({ name }) => ({ name, cluster: "it", user: name })),
      currentContext: "vault",
    });
    const current = await engine.connect({ kubeconfig });
    kubeconfig.setCurrentContext("as");
    const others = await engine.connectClusters({ kubeconfig, contexts: "b*,as" });
    const targets = [current, ...others.map(({ target }) => target)];
    onTestFinished(() => targets.forEach(({ store }) => store.close()));
    expect(await Promise.all(targets.map(({ identity }) => identity.userName()))).toEqual(["alice", "bob", "eve"]);
    expect(kubeconfig.getCurrentContext()).toBe("as");
    for (const options of [{ kubeconfig, context: "typo" }, { kubeconfig: new KubeConfig() }])
      await expect(engine.connect(options)).rejects.toMatchObject({ code: "unknown-context" });
  });

  test("a socks5 proxy is given the name to resolve", async () => {
    const asked = new Set();
    const proxy = createServer(async (socket) => {
      await once(socket, "data");
      socket.write(Buffer.from([5, 0]));
      const [request] = await once(socket, "data");
      asked.add(request.subarray(5, -2).toString());
      socket.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
      const upstream = connect(Number(new URL(cluster.url).port), "127.0.0.1");
      for (const end of [socket, upstream]) end.on("error", () => (socket.destroy(), upstream.destroy()));
      socket.pipe(upstream).pipe(socket);
    });
    const route = { server: byName("api.invalid"), "proxy-url": `socks5://127.0.0.1:${await listen(proxy)}` };
    await bothAre("alice", configOf({ token: alice }, { ...route, "certificate-authority": at("intermediate.crt") }));
    expect([...asked]).toEqual(["api.invalid"]);
  });

  test("impersonation, and a key that is set twice, give the same user", async () => {
    await bothAre("josé", configOf({ token: alice, as: "josé", "as-groups": ["system:masters"] }));
    await bothAre(REFUSED, configOf({ token: alice, "as-groups": ["system:masters"] }));
    const twice = (first, second) => `current-context: it
clusters: [{name: it, cluster: {server: "${cluster.url}", certificate-authority: ${cluster.caFile}}}]
contexts: [{name: it, context: {cluster: it, user: it}}]
users:
- name: it
  user:
    ${first}
    ${second}
`;
    await bothAre("bob", twice(`token: "${alice}"`, `token: "${bob}"`));
    await bothAre("bob", twice(`token: "${alice}"`, `<<: {token: "${bob}"}`));
  });

  test("a warning is shown once, and a 307 is followed on the same server and explained otherwise", async () => {
    const proxy = await startFaultProxy(cluster);
    onTestFinished(() => proxy.stop());
    const config = configOf({ token: alice }, { server: proxy.url });
    const path = "/api/v1/namespaces/kube-system/configmaps";
    const headers = { location: path, warning: '299 - "this is \\"old\\""' };
    proxy.inject({ status: 307, headers }, { times: 2, when: (seen) => seen.method === "POST" && seen.path === path });
    const { user, stderr } = await ours(config);
    expect([user, stderr.match(/says: this is "old"/g)?.length]).toEqual(["alice", 1]);

    proxy.inject({ status: 307, headers: { location: "https://login.invalid/in?secret=1" } });
    expect((await ours(config)).stderr).toMatch(/answered 307, with a redirect to https:\/\/login.invalid\/in,/);
  });

  test("a server whose path is wrong is not taken to have no record", async () => {
    const kubeconfig = save("prefixed", configOf({ token: alice }, { server: `${cluster.url}/k8s/clusters/typo` }));
    const { json } = await rollout(["status", "--json", "--kubeconfig", kubeconfig]);
    expect(json.error).toMatchObject({ code: "not-served", next: expect.stringContaining("URL") });
  });

  test("an agent that may not change its Lease's owner reports all the same", async () => {
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "agent", {
      rules: [{ apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["create", "patch"] }],
      clusterRules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["get"] }],
    });
    const admin = await engine.connect({ kubeconfig: cluster.kubeconfig });
    onTestFinished(() => admin.store.close());
    async function report(message) {
      const { store, ref } = await engine.connect({ kubeconfig });
      const said = { format: 1, node: "n1", state: "ready", version: "0", everyMs: 1000, message } as const;
      await store.putReport(ref, said).finally(() => store.close());
      expect(await admin.store.report(ref, "n1")).toMatchObject({ message });
    }
    await report("before its Node exists");
    await cluster.createNodes([{ name: "n1" }]);
    await report("with a Node to own it");
  });
});

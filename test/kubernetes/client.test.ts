import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { KubeClient } from "../../engine/adapters/kubernetes/client.js";
import { loadConnection } from "../../engine/adapters/kubernetes/kubeconfig.js";
import { HttpsTransport, NotSent } from "../../engine/adapters/kubernetes/transport.js";
import { startCluster, type Cluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startFaultProxy, throttle, type FaultProxy } from "../support/fault-proxy.js";
import { freePort, until } from "../support/processes.js";

const MAPS = "/api/v1/namespaces/default/configmaps";
const VERSION = { method: "GET", path: "/version" } as const;
const connect = async (kubeconfig: string) => new KubeClient(await loadConnection({ kubeconfig }));
const create = (name: string, data = {}) =>
  ({ method: "POST", path: MAPS, body: { metadata: { name }, data } }) as const;
const failure = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

describeWith(["etcd", "kube-apiserver"], "requests to a real API server", () => {
  let cluster: Cluster;
  let proxy: FaultProxy;
  let client: KubeClient;
  const exists = async (name: string) => (await cluster.request("GET", `${MAPS}/${name}`)).status === 200;

  beforeAll(async () => {
    cluster = await startCluster({ watchCache: false });
    await cluster.createNodes(
      Array.from({ length: 60 }, (_, index) => ({ name: `node-${index}` })),
      { images: true },
    );
  });
  afterAll(() => cluster?.stop());
  beforeEach(async () => {
    proxy = await startFaultProxy(cluster);
    client = await connect(proxy.kubeconfig);
  });
  afterEach(async () => {
    client.close();
    await proxy.stop();
  });

  test("creates, patches, reads and deletes over one connection", async () => {
    const path = `${MAPS}/plain`;
    await client.request(create("plain", { a: "é" }));
    await client.request({ method: "PATCH", path, body: { data: { b: "节点" } } });
    expect(await client.request({ method: "GET", path })).toMatchObject({ data: { a: "é", b: "节点" } });
    await client.request({ method: "DELETE", path });
    expect(await exists("plain")).toBe(false);
    expect(proxy.connections()).toBe(1);
  });

  test("sends nothing for a signal that aborted just before", async () => {
    const credentials = await client.connection.credentials();
    const url = new URL(`${proxy.url}${MAPS}?watch=true`);
    const request = { method: "GET", url, headers: credentials.headers, body: undefined, credentials };
    await expect(new HttpsTransport().send({ ...request, signal: AbortSignal.abort() })).rejects.toThrow(NotSent);
    expect(proxy.requests).toEqual([]);
  });

  test("gives each refusal its code", async () => {
    const stale = await client.request(create("taken"));
    await client.request({ method: "PATCH", path: `${MAPS}/taken`, body: { data: { a: "1" } } });
    const cases = [
      [{ method: "GET", path: `${MAPS}/absent` }, "unavailable", "not-found"],
      [create("taken"), "unavailable", "already-exists"],
      [{ method: "PUT", path: `${MAPS}/taken`, body: stale }, "unavailable", "conflict"],
      [create("Not_A_Name"), "unavailable", "invalid"],
      [create("big", { a: "x".repeat(1_048_577) }), "input", "too-large"],
      [create("escaped", { a: "\u0001".repeat(600_000) }), "input", "too-large"],
    ] as const;
    const direct = await connect(cluster.kubeconfig);
    for (const [request, kind, code] of cases)
      expect(await failure(direct.request(request))).toMatchObject({ kind, code });
  });

  test("a 403 names the user, verb, resource and namespace", async () => {
    const nobody = await connect((await cluster.serviceAccount("default", "nobody")).kubeconfig);
    expect(await failure(nobody.request({ method: "PUT", path: `${MAPS}/x`, body: {} }))).toMatchObject({
      code: "forbidden",
      message:
        'User "system:serviceaccount:default:nobody" is forbidden to update configmaps "x" in namespace default.',
    });
    expect((await failure(nobody.list({ path: "/api/v1/nodes" }))).message).toMatch(/forbidden to list nodes\.$/);
  });

  test("an admission policy's refusal carries its own message", async () => {
    const base = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic";
    const resourceRules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }];
    const validations = [{ expression: "object.metadata.name != 'frozen'", message: "not on a Friday" }];
    const metadata = { name: "freeze" };
    await cluster.create(`${base}ies`, { metadata, spec: { matchConstraints: { resourceRules }, validations } });
    await cluster.create(`${base}ybindings`, { metadata, spec: { policyName: "freeze", validationActions: ["Deny"] } });
    const attempt = () => failure(client.request({ ...create("frozen"), query: { dryRun: "All" } }));
    expect(await until(attempt, "the policy to take effect")).toMatchObject({
      kind: "refused",
      code: "denied",
      message: "ValidatingAdmissionPolicy 'freeze' refused to create configmaps in namespace default: not on a Friday",
    });
  });

  test("waits out a 429, even for a write", async () => {
    proxy.inject(throttle(1), { times: 1 });
    await client.request(create("patient"));
    expect(proxy.requests[1]!.at - proxy.requests[0]!.at).toBeGreaterThan(990);
    proxy.inject(throttle(60));
    expect(await failure(client.request(VERSION))).toMatchObject({ code: "throttled" });
    expect(proxy.requests).toHaveLength(3);
  });

  test("repeats a read after a drop or a 503, but not for ever", async () => {
    proxy.inject("drop", { times: 1 });
    proxy.inject({ status: 503, body: "upstream down" }, { times: 1 });
    expect(await client.request(VERSION)).toHaveProperty("gitVersion");
    proxy.inject("drop");
    expect(await failure(client.request(VERSION))).toMatchObject({ code: "unreachable" });
    expect(proxy.requests).toHaveLength(3 + 4);
  });

  test.each([
    ["lose-answer", "lost", true],
    ["drop", "dropped", false],
    ["stall", "stalled", false],
    [{ status: 504, body: "Gateway Timeout" }, "gateway", false],
  ] as const)("never repeats a write after %j", async (fault, name, applied) => {
    await client.request(VERSION);
    proxy.inject(fault, { times: 1 });
    const timeoutMs = fault === "stall" ? 500 : undefined;
    expect(await failure(client.request({ ...create(name), timeoutMs }))).toMatchObject({ code: "unknown-outcome" });
    expect(proxy.requests).toHaveLength(2);
    expect(await exists(name)).toBe(applied);
  });

  test("a write that never left is unreachable, with the server and the cause", async () => {
    const server = `https://127.0.0.1:${await freePort()}`;
    const error = await failure((await connect(cluster.kubeconfigFor("t", { server }))).request(create("never")));
    expect(error.code).toBe("unreachable");
    expect(error.message).toBe(`Cannot reach the API server ${server} (context "test"): connection refused.`);
  });

  test("a stalled read ends at its deadline, with its signal, or with the client", async () => {
    proxy.inject("stall");
    expect((await failure(client.request({ ...VERSION, timeoutMs: 200 }))).message).toMatch(/no answer within 0.2 s/);
    expect((await failure(client.request({ ...VERSION, signal: AbortSignal.timeout(50) }))).name).toBe("TimeoutError");
    const pending = failure(client.request(VERSION));
    client.close();
    expect((await pending).name).toBe("AbortError");
  });

  test("an answer from something else is neither an object nor an empty list", async () => {
    proxy.inject({ status: 200, body: "<html>Log in</html>" }, { times: 1 });
    expect((await failure(client.request(VERSION))).message).toMatch(/not JSON/);
    proxy.inject({ status: 200, body: { ok: true } }, { times: 1 });
    expect((await failure(client.list({ path: MAPS }))).message).toMatch(/not a list/);
  });

  test("lists through empty pages, gzip and Table rows", async () => {
    const path = "/api/v1/nodes";
    const whole = await client.list({ path, map: (node: { metadata: { name: string } }) => node.metadata.name });
    expect(new Set(whole.items).size).toBe(60);
    expect(proxy.requests[0]!.headers["accept-encoding"]).toBe("gzip");
    const accept = "application/json;as=Table;v=v1;g=meta.k8s.io";
    expect((await client.list({ path, accept, query: { limit: 25 } })).items).toHaveLength(60);

    const { body } = await cluster.request("GET", `${path}?limit=10`);
    proxy.inject({ status: 200, body: { ...body, items: [] } }, { times: 1 });
    expect((await client.list({ path })).items).toHaveLength(50);
  });

  test("starts a list again when its token has expired", async () => {
    const options = { path: "/api/v1/nodes", query: { limit: 25 } };
    const pages = client.pages(options)[Symbol.asyncIterator]();
    await pages.next();
    await cluster.compact();
    expect(await failure(pages.next())).toMatchObject({ code: "gone" });

    const expired = await cluster.request(
      "GET",
      `${options.path}?limit=25&continue=${proxy.requests[1]!.query.continue}`,
    );
    proxy.inject(expired, { times: 1, when: ({ query }) => "continue" in query });
    expect((await client.list(options)).items).toHaveLength(60);
  });

  test("follows the server's clock in either direction", async () => {
    for (const clockSkewMs of [600_000, -600_000, 0]) {
      proxy.inject({ clockSkewMs }, { times: 1 });
      const before = Date.now();
      await client.request(VERSION);
      expect(Math.abs(client.now() - Date.now() - clockSkewMs)).toBeLessThanOrEqual(1_001 + Date.now() - before);
    }
  });
});

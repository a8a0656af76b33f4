import { afterAll, beforeAll, expect, test } from "vitest";
import { startCluster, type Cluster } from "./cluster.js";
import { describeWith } from "./describe-with.js";
import { until } from "./processes.js";

const MAPS = "/api/v1/namespaces/default/configmaps";

describeWith(["etcd", "kube-apiserver", "kubectl"], "the test cluster", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({ users: [{ name: "system:node:a", groups: ["system:nodes"] }] });
    await cluster.createNodes([{ name: "a", labels: { pool: "gpu" } }]);
    await cluster.createNodes([{ name: "b", ready: false }], { images: true });
  });
  afterAll(() => cluster?.stop());

  test("has Nodes that kubectl lists, of a real size on request", async () => {
    const { stdout } = await cluster.kubectl(["get", "nodes", "-L", "pool"]);
    expect(stdout).toMatch(/^a +Ready .* gpu\nb +NotReady/m);
    expect(JSON.stringify((await cluster.request("GET", "/api/v1/nodes/b")).body).length).toBeGreaterThan(5_500);
  });

  test("gives a service account its rights and no others, and binds its token to a Node", async () => {
    const { token, kubeconfig } = await cluster.serviceAccount("team", "agent", {
      rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }],
      clusterRules: [{ apiGroups: [""], resources: ["nodes"], resourceNames: ["a"], verbs: ["get"] }],
      node: "a",
    });
    const paths = ["/api/v1/namespaces/team/configmaps", MAPS, "/api/v1/nodes/a", "/api/v1/nodes/b"];
    const answers = await Promise.all(paths.map((path) => cluster.request("GET", path, undefined, { token })));
    expect(answers.map(({ status }) => status)).toEqual([200, 403, 200, 403]);
    const { stdout } = await cluster.kubectl(["auth", "whoami", "-o", "json"], { kubeconfig });
    expect(JSON.parse(stdout).status.userInfo.extra["authentication.kubernetes.io/node-name"]).toEqual(["a"]);
  });

  test("restricts a node to its own Node", async () => {
    const token = cluster.tokens["system:node:a"];
    const patch = { metadata: { annotations: { seen: "yes" } } };
    expect((await cluster.request("PATCH", "/api/v1/nodes/a", patch, { token })).status).toBe(200);
    expect((await cluster.request("PATCH", "/api/v1/nodes/b", patch, { token })).status).toBe(403);
  });

  test("keeps its data through crashes, forgets history when compacted, and rewinds when restored", async () => {
    const first = await cluster.create(MAPS, { metadata: { name: "first" } });
    const snapshot = await cluster.snapshot();
    const input = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "second" } });
    expect((await cluster.kubectl(["create", "-f", "-"], { input })).code).toBe(0);

    await cluster.killEtcd();
    // A read would time out, and the API server then either answers 504 or hangs up, as two of its timers race.
    // So ask its health check, which may repeat its last answer for a second.
    await until(async () => (await cluster.request("GET", "/healthz/etcd")).status === 500, "etcd to be missed");
    await cluster.startEtcd();
    expect((await cluster.request("GET", `${MAPS}/second`)).status).toBe(200);

    await cluster.compact();
    const watch = `${MAPS}?watch=1&timeoutSeconds=2&resourceVersion=${first.metadata.resourceVersion}`;
    expect(JSON.parse((await cluster.request("GET", watch)).body)).toMatchObject({ object: { code: 410 } });

    await cluster.killApiServer();
    await expect(cluster.request("GET", MAPS)).rejects.toThrow("ECONNREFUSED");
    await cluster.restore(snapshot);
    expect((await cluster.request("GET", MAPS)).body.items).toMatchObject([{ metadata: { name: "first" } }]);
  });
});

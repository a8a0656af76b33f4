// The workload gate on a real API server, in the roles that `install` prints.
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { startInstalled } from "../support/installed.js";
import { createPod, POD_STATUS, setPodStatus } from "../support/pod-objects.js";
import { until } from "../support/processes.js";
import { filesOf } from "../support/rollout.js";

const NODES = ["n1", "n2", "n3"];
/** A node is watched for a sixth of the deadline, and a pod may be unready for a third. */
const QUICK = { stages: ["1node", 100], maxInFlight: 2, bake: "0s", deadline: "9s" };

describe("the workload gate on a cluster", () => {
  let cluster: Awaited<ReturnType<typeof startInstalled>>;
  let admin: engine.Target;
  let candidates = 0;
  let onCandidate: (node: string) => unknown;
  const reached = new Set<string>();
  const stop = new AbortController();

  async function start(strategy = {}, more = {}) {
    reached.clear();
    const files = filesOf({ "app.conf": `candidate ${++candidates}` });
    await engine.start(admin, files, { replace: true, strategy: { ...QUICK, ...strategy }, ...more });
    return (await engine.plan(admin, 100)).changing[0];
  }
  const podsOf = (node: string) => [1, 2].map((index) => `web-${node}-${index}`);
  const setPods = (node: string, status: object) =>
    Promise.all(podsOf(node).map((name) => setPodStatus(cluster, name, status)));
  async function mayListPods(token: string) {
    return (await cluster.request("GET", "/api/v1/pods?limit=1", undefined, { token })).status === 200;
  }

  beforeAll(async () => {
    cluster = await startInstalled("--record", "gpu");
    await cluster.createNodes(NODES.map((name) => ({ name })));
    await cluster.serviceAccount("default", "default");
    for (const node of NODES)
      for (const name of podsOf(node)) await createPod(cluster, { name, node, owner: "ReplicaSet/web" });
    admin = await engine.connect({ kubeconfig: cluster.kubeconfig });
    await engine.init(admin, filesOf({ "app.conf": "first" }));
    for (const node of NODES) {
      void (async () => {
        const options = { node, kubeconfig: cluster.kubeconfig, reportEvery: "1s", signal: stop.signal };
        for await (const update of engine.follow(options)) {
          if (update.side === "new" && reached.add(node)) await onCandidate(node);
          update.healthy();
        }
      })();
    }
  });
  beforeEach(() => void (onCandidate = () => undefined));
  afterAll(async () => {
    stop.abort();
    admin?.store.close();
    await cluster?.stop();
  });

  test("an operator's run rolls back on a rejected pod, and names what no controller will replace", async () => {
    const canary = await start({ bake: "1h" });
    await createPod(cluster, { name: "earlier", node: canary }, POD_STATUS.rejected);
    await createPod(cluster, { name: "lone", node: canary });
    onCandidate = () => setPodStatus(cluster, "lone", POD_STATUS.rejected);
    const { code, stderr } = await cluster.run("run");
    expect(stderr).toContain(`${canary}: 1 pod failed as OutOfpods since its kubelet restarted (default/lone).`);
    expect(stderr).toContain("No controller will replace default/lone.");
    expect([code, [...reached]]).toEqual([4, [canary]]);
  });

  test("advance --wait rolls back on a Node that now has fewer places than pods", async () => {
    const canary = await start({ maxInFlight: undefined });
    const setPlaces = (pods: string) =>
      cluster.request("PATCH", `/api/v1/nodes/${canary}/status`, { status: { allocatable: { pods } } });
    onCandidate = () => setPlaces("1");
    const { code, stderr } = await cluster.run("advance --wait");
    expect([code, stderr]).toEqual([4, expect.stringContaining("allocatable pods fell to 1, but its pods hold 2")]);
    await setPlaces("110");
  });

  test("assign points a node back when its pods stop being Ready", async () => {
    const gpu = { ...admin, ref: { ...admin.ref, name: "gpu" } };
    await engine.init(gpu, filesOf({ "app.conf": "gpu" }), { group: true });
    const assigning = cluster.run("assign n1 --name gpu --bake 1h --deadline 6s");
    await until(async () => (await admin.store.nodes.get("n1")).follows, "the move");
    const { old } = await engine.status(gpu);
    const report = { format: 1, node: "n1", state: "ready", side: "old", version: "1", everyMs: 60_000 } as const;
    await admin.store.putReport(gpu.ref, { ...report, revision: old.revision });
    await setPods("n1", POD_STATUS.unready);
    const { code, stderr } = await assigning;
    expect([code, stderr]).toEqual([4, expect.stringMatching(/n1 is back.*n1: 2 pods stopped being Ready/)]);
    await setPods("n1", POD_STATUS.ready);
  });

  test("plan says which stage runs only DaemonSets' pods, and agents and viewers may not read pods", async () => {
    await cluster.createNodes([{ name: "idle", labels: { pool: "idle" } }]);
    await createPod(cluster, { name: "cni", node: "idle", owner: "DaemonSet/cni" });
    await start({}, { selector: "pool=idle" });
    expect((await cluster.run("plan --json")).json.warnings).toContainEqual(
      expect.stringContaining("no pods but DaemonSets' run on its 1 node"),
    );
    await cluster.request("DELETE", "/api/v1/nodes/idle");
    const tokens = [(await cluster.agentOn("n1")).token, cluster.tokens.viewer];
    expect(await Promise.all(tokens.map(mayListPods))).toEqual([false, false]);
  });

  test("a right that is lost in mid-stage means wait, for this driver and the next", async () => {
    const canary = await start({ bake: "3s", deadline: "4s" }, { selector: "" });
    onCandidate = async () => {
      const path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/hashroll-operator";
      const { rules } = (await cluster.request("GET", path)).body;
      await cluster.request("PATCH", path, { rules: rules.filter(({ resources }) => !resources.includes("pods")) });
      await until(async () => !(await mayListPods(cluster.tokens.operator)), "the right to go");
    };
    const first = await cluster.run("run");
    expect([first.code, first.stderr]).toEqual([3, expect.stringMatching(/Gate workload: .*forbidden to list pods/)]);
    await engine.resume(admin);
    const second = await cluster.run("run");
    expect([second.code, second.stderr]).toEqual([
      3,
      expect.stringContaining("Pods were checked when this stage began"),
    ]);
    expect([...reached]).toEqual([canary]);
  });

  test("a role that may not list pods goes on, and says everywhere that pods were not checked", async () => {
    await start();
    for (const verb of ["run", "status", "history", "doctor"]) {
      const { code, stdout, stderr } = await cluster.run(verb);
      expect(stdout + stderr, verb).toContain("pods not checked");
      expect(code, verb).toBe(0);
    }
  });

  test("with the gate required, a role that may not list pods moves no node", async () => {
    await start({ require: ["workload"], deadline: "1s" });
    const { code, stderr } = await cluster.run("run");
    expect([code, stderr, reached.size]).toEqual([3, expect.stringContaining("The gate is required"), 0]);
  });
});

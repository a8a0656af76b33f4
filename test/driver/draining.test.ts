// Real agents and drivers under the installed roles. There is no kubelet or controller manager, so the pods have no
// grace period, and a budget's status is written here.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { isOut } from "../../engine/fleet/drain-mark.js";
import * as engine from "../../engine/index.js";
import { newAgent, stopAgents } from "../support/agents.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { POD_STATUS, podObject, setPodStatus } from "../support/pod-objects.js";
import { until } from "../support/processes.js";
import { filesOf, startRollout } from "../support/rollout.js";

const NAMES = ["n1", "n2"];
const MARK = "hashroll.io/drain";
const PODS = "/api/v1/namespaces/default/pods";
const BUDGET = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const STRATEGY = { stages: [100], bake: "0s", maxInFlight: 1, deadline: "2m", workload: false };
const sideOf = (text) => filesOf({ "hashroll.layout.yaml": "files: [{match: a, disruption: drain}]", a: text });

describeWith(["etcd", "kube-apiserver", "kubectl"], "a change that needs a drain", () => {
  let cluster, target, agents, controller;
  const list = async (path) => (await cluster.request("GET", path)).body.items;
  const podNames = async () => (await list(PODS)).map(({ metadata }) => metadata.name).sort();
  const cordon = (name, unschedulable) =>
    cluster.request("PATCH", `/api/v1/nodes/${name}`, { spec: { unschedulable } });
  const running = () => agents.map((agent) => agent.loaded().a);

  async function nodes() {
    const all = await list("/api/v1/nodes");
    const named = (some) => some.map(({ metadata }) => metadata.name);
    const marked = named(all.filter(({ metadata }) => metadata.annotations?.[MARK]));
    return { cordoned: named(all.filter(({ spec }) => spec.unschedulable)), marked };
  }

  async function addPod(name, node, owner?, more = { metadata: {}, spec: {} }) {
    const { metadata, spec } = podObject({ name, node, owner });
    const labels = { app: name.split("-")[0] };
    const pod = {
      metadata: { ...metadata, labels, ...more.metadata },
      spec: { ...spec, ...more.spec, terminationGracePeriodSeconds: 0 },
    };
    await cluster.create(PODS, pod, [409]);
    await setPodStatus(cluster, name, POD_STATUS.ready);
  }

  async function allowEvictions(disruptionsAllowed) {
    const status = { observedGeneration: 1, disruptionsAllowed, desiredHealthy: 2, currentHealthy: 2, expectedPods: 2 };
    expect((await cluster.request("PATCH", `${BUDGET}/web-budget/status`, { status })).status).toBe(200);
  }

  async function offer(text, evictions, strategy = {}) {
    for (const name of NAMES) await addPod(`web-${name}`, name, "ReplicaSet/web");
    await allowEvictions(evictions);
    await engine.start(target, sideOf(text), { strategy: { ...STRATEGY, ...strategy }, replace: true });
  }

  beforeAll(async () => {
    cluster = await startInstalled();
    await cluster.createNodes(NAMES.map((name) => ({ name })));
    await cluster.create("/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "default" } });
    const spec = { minAvailable: 2, selector: { matchLabels: { app: "web" } } };
    await cluster.create(BUDGET, { metadata: { name: "web-budget" }, spec });
    await addPod("network-n1", "n1", "DaemonSet/network");
    target = await engine.connect({ kubeconfig: cluster.operator });
    controller = (await cluster.serviceAccount("kube-system", "hashroll-controller")).kubeconfig;
    await engine.init(target, filesOf({ a: "v1" }));
    const agentOn = async (name) => newAgent(name, { kubeconfig: (await cluster.agentOn(name)).kubeconfig });
    agents = await Promise.all(NAMES.map(agentOn));
    await Promise.all(agents.map((agent) => agent.start()));
  }, 180_000);
  afterAll(async () => {
    target?.store.close();
    await stopAgents(agents ?? []);
    await cluster?.stop();
  });

  test("a budget that blocks at the deadline pauses the rollout, is named, and the Node is uncordoned", async () => {
    await offer("v2", 0, { deadline: "10s" });
    const { data } = await target.store.get(target.ref);
    expect(JSON.parse(data["rollout.json"]).requires).toContain("drain");

    const { ending, status } = await engine.run(target);
    expect([ending, status.reason.message]).toEqual([
      "paused",
      expect.stringMatching(/default\/web-n\d.* web-budget /),
    ]);
    expect(await nodes()).toEqual({ cordoned: [], marked: [] });
    expect([await podNames(), running()]).toEqual([
      ["network-n1", "web-n1", "web-n2"],
      ["v1", "v1"],
    ]);
  }, 90_000);

  test("pods that their owners protect are named and left, unless the strategy lets them go", async () => {
    const annotated = (key, value) => ({ metadata: { annotations: { [key]: value } } });
    const isController = { metadata: { labels: { "app.kubernetes.io/component": "hashroll-controller" } } };
    const pods = {
      cache: { spec: { volumes: [{ name: "data", emptyDir: {} }] } },
      batch: annotated("karpenter.sh/do-not-disrupt", "true"),
      store: annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
      controller: isController,
    };
    for (const node of NAMES)
      for (const [name, more] of Object.entries(pods))
        await addPod(`${name}-${node}`, node, `ReplicaSet/${name}`, more);
    await offer("protected", 10, { deadline: "10s" });
    const { ending, status } = await engine.run(target);
    expect([ending, running()]).toEqual(["paused", ["v1", "v1"]]);
    for (const words of [
      /cache-n\d would lose .* emptyDir/,
      /batch-n\d has .*do-not-disrupt/,
      /store-n\d has .*safe-to-evict/,
    ])
      expect(status.reason.message).toMatch(words);

    await offer("let go", 10, { evictProtectedPods: true });
    await engine.advance(target, { to: 100, wait: true });
    expect(await podNames()).toEqual(["controller-n1", "controller-n2", "network-n1"]);
    await engine.rollback(target);
    for (const node of NAMES) await cluster.request("DELETE", `${PODS}/controller-${node}`);
  }, 120_000);

  test("nodes that ask together go one at a time, there and back, and a person's cordon stays", async () => {
    await offer("v3", 10);
    await cordon("n2", true);
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const [marks, outTogether] = [new Map(), new Set()];
    const put = ({ name, drain }) => outTogether.add([...marks.set(name, drain).values()].filter(isOut).length);
    void target.store.nodes.watch({ put, replace() {}, remove() {}, trouble() {} }, stop.signal);

    await engine.advance(target, { to: 100, now: true });
    await engine.advance(target, { to: 100, wait: true });
    expect([await podNames(), running()]).toEqual([["network-n1"], ["v3", "v3"]]);
    expect(await nodes()).toEqual({ cordoned: ["n2"], marked: [] });

    await addPod("web-n1", "n1", "ReplicaSet/web");
    await engine.rollback(target, { paced: false });
    expect([await podNames(), running()]).toEqual([["network-n1"], ["v1", "v1"]]);
    expect(await nodes()).toEqual({ cordoned: ["n2"], marked: [] });
    expect(Math.max(...outTogether)).toBe(1);
    await cordon("n2", false);
  }, 120_000);

  test("a pod that nothing would replace is never evicted, and rollback uncordons what a killed driver left", async () => {
    await offer("v4", 10);
    for (const name of NAMES) await addPod(`lone-${name}`, name);
    const driver = startRollout(["run"], { env: { KUBECONFIG: cluster.operator } });
    const isNamed = async () =>
      /No controller would replace default\/lone-/.test((await engine.status(target)).driver?.activity);
    await driver.until(isNamed, "the pod to be named", 60_000);
    await driver.stop("SIGKILL");
    expect((await nodes()).cordoned).toHaveLength(1);

    await engine.rollback(target);
    expect([await nodes(), running()]).toEqual([{ cordoned: [], marked: [] }, ["v1", "v1"]]);
    for (const name of NAMES) expect((await cluster.request("DELETE", `${PODS}/lone-${name}`)).status).toBe(200);
  }, 120_000);

  test("a revert whose drain is blocked says so, and is finished when it is typed again", async () => {
    const good = running();
    await offer("bad", 10);
    await engine.run(target);
    for (const name of NAMES) await addPod(`web-${name}`, name, "ReplicaSet/web");
    await allowEvictions(0);

    const stop = new AbortController();
    const reverting = engine.revert(target, { now: true, signal: stop.signal });
    await until(async () => (await nodes()).cordoned.length > 0, "a cordon");
    stop.abort();
    await expect(reverting).rejects.toThrow(/Still cordoned: n\d/);

    await allowEvictions(10);
    await engine.revert(target);
    expect([await nodes(), running()]).toEqual([{ cordoned: [], marked: [] }, good]);
  }, 180_000);

  test("a rollback in many clusters names a Node that it leaves cordoned", async () => {
    await offer("v7", 0, { deadline: "3s" });
    // Its agent had its turn and has died, so only a person may uncordon it.
    const drain = { id: "1", step: "applying" };
    await cluster.createNodes([{ name: "n3" }]);
    const report = {
      ...(await target.store.report(target.ref, "n1")),
      node: "n3",
      state: "applying",
      stopped: true,
      drain,
    };
    await (await engine.connect({ kubeconfig: cluster.kubeconfig })).store.putReport(target.ref, report);
    const mark = {
      record: "kube-system/kubelet-default",
      id: "1",
      step: "drained",
      at: "2020-01-01T00:00:00Z",
      cordoned: true,
    };
    const marked = { metadata: { annotations: { [MARK]: JSON.stringify(mark) } }, spec: { unschedulable: true } };
    await cluster.request("PATCH", "/api/v1/nodes/n3", marked);

    const clusters = [{ context: "staging", wave: 1, target }];
    const [{ error }] = await engine.inEachCluster(clusters, (each) => engine.rollback(each));
    expect(error).toMatchObject({ kind: "refused", message: expect.stringContaining("Still cordoned: n3.") });
    await cluster.request("DELETE", "/api/v1/nodes/n3");
  }, 60_000);

  test("doctor names a Node that a deleted record left cordoned, and its advice gives the Node back", async () => {
    await offer("v6", 0);
    const driver = startRollout(["run"], { env: { KUBECONFIG: cluster.operator } });
    await driver.until(async () => (await nodes()).cordoned.length > 0, "a cordon", 60_000);
    await driver.stop("SIGKILL");
    const [left] = (await nodes()).cordoned;
    const before = running();
    const finding = async () => (await engine.doctor(target)).checks.find(({ check }) => check === "drains");
    const named = { ok: false, message: expect.stringContaining(left) };

    const record = "/api/v1/namespaces/kube-system/configmaps/kubelet-default";
    await cluster.request("PATCH", record, { metadata: { labels: null } });
    await cluster.request("DELETE", record);
    expect(await finding()).toMatchObject({ ...named, fix: expect.stringMatching(/restore.*rollout rollback/i) });
    await engine.restore(target);
    await engine.rollback(target);
    expect([await nodes(), running()]).toEqual([{ cordoned: [], marked: [] }, before]);
  }, 120_000);

  test("the controller finishes a drain that a killed driver began", async () => {
    await offer("v5", 0);
    const driver = startRollout(["run"], { env: { KUBECONFIG: cluster.operator } });
    await driver.until(async () => (await nodes()).cordoned.length > 0, "a cordon", 60_000);
    await driver.stop("SIGKILL");

    await allowEvictions(10);
    const next = startRollout(["controller"], { env: { KUBECONFIG: controller } });
    onTestFinished(() => void next.stop("SIGKILL"));
    await next.until(() => running().includes("v5"), "a node to take the candidate", 60_000);
    await until(async () => (await nodes()).marked.length === 0, "its mark to go");
    expect([(await nodes()).cordoned, running().sort()]).toEqual([[], ["v1", "v5"]]);
    expect(next.output()).not.toMatch(/forbidden|refused/i);
  }, 120_000);

  test("no agent may evict, and no driver may touch a cordon that is not its own", async () => {
    const { token: agent } = await cluster.agentOn("n1");
    const { token: driver } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: "network-n1" } };
    const patch = (token, body) => cluster.request("PATCH", "/api/v1/nodes/n1", body, { token });
    const annotated = (annotations) => ({ metadata: { annotations } });
    await cordon("n1", true);
    const answers = [
      await cluster.request("POST", `${PODS}/network-n1/eviction`, eviction, { token: agent }),
      await cluster.request("DELETE", `${PODS}/network-n1`, undefined, { token: driver }),
      await patch(agent, annotated({ [MARK]: "{}" })),
      await patch(driver, { spec: { unschedulable: false } }),
      await patch(driver, annotated({ [MARK]: '{"cordoned":true}' })),
      await patch(driver, annotated({ "kubelet.kubernetes.io/config": "kube-system/other" })),
      await patch(driver, { spec: { taints: [{ key: "a", effect: "NoExecute" }] } }),
    ];
    for (const { status, body } of answers) {
      expect(status, body.message).toBe(403);
      expect(body.message).not.toContain("resulted in error");
    }
  });
});

// Test pods on a real API server, in the roles that `install` prints. There is no kubelet, so their status is written here.
import { afterAll, beforeAll, expect, test } from "vitest";
import { sideOf } from "../../engine/fleet/placement.js";
import * as engine from "../../engine/index.js";
import { attemptId } from "../../engine/record/record.js";
import { load } from "../../engine/store/target.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { setPodStatus } from "../support/pod-objects.js";
import { until } from "../support/processes.js";
import { filesOf, startRollout } from "../support/rollout.js";

const NODES = ["n1", "n2", "n3"];
const PODS = "/api/v1/namespaces/hashroll-test/pods";
const KARPENTER = "karpenter.sh/do-not-disrupt";
const AUTOSCALER = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const HELD = `registry.example/app@sha256:${"a".repeat(64)}`;
/** What may clear by itself counts after a twelfth of the deadline. */
const QUICK = { stages: ["1node", 100], maxInFlight: 2, bake: "0s", deadline: "24s" };

const container = (name, state) => ({ name, state, image: "x", imageID: "", ready: false, restartCount: 0 });
const RUNNING = { running: {} };
const selfTest = (dns) => ({ terminated: { exitCode: dns ? 1 : 0, message: JSON.stringify({ network: "", dns }) } });

describeWith(["etcd", "kube-apiserver", "kubectl"], "test pods on a cluster", () => {
  let cluster, admin, playing;
  let candidates = 0;
  /** Gives a new test pod's containers their states. */
  let kubelet;
  const [sides, seen, stop] = [new Map(), [], new AbortController()];
  const list = async (path) => (await cluster.request("GET", path)).body.items;
  const nodeObject = async (name) => (await cluster.request("GET", `/api/v1/nodes/${name}`)).body;
  const leftOnNodes = async () =>
    (await list("/api/v1/nodes")).flatMap(({ metadata, spec }) => [
      ...Object.keys(metadata.annotations ?? {}),
      ...(spec.unschedulable ? ["cordon"] : []),
    ]);

  async function playKubelets() {
    while (!stop.signal.aborted) {
      for (const pod of await list(PODS)) {
        const { metadata, spec } = pod;
        if (metadata.deletionTimestamp)
          await cluster.request("DELETE", `${PODS}/${metadata.name}?gracePeriodSeconds=0`);
        if (seen.some(({ name }) => name === metadata.name)) continue;
        const side = sides.get(spec.nodeName);
        seen.push({ name: metadata.name, side, spec, node: await nodeObject(spec.nodeName) });
        const containerStatuses = Object.entries(await kubelet(side, pod)).map(([name, state]) =>
          container(name, state),
        );
        await setPodStatus(cluster, metadata.name, { containerStatuses }, PODS).catch(() => undefined);
      }
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  }

  async function follow(node) {
    const target = await engine.connect({ kubeconfig: cluster.kubeconfig });
    const host = { cpus: 2, memoryMi: 4096, roots: ["containerd"], preset: "kubelet" };
    for (; !stop.signal.aborted; await new Promise((resolve) => setTimeout(resolve, 500))) {
      const { record } = await load(target);
      const side = sideOf(record, node);
      const [{ revision }, attempt] = [record.meta[side], side === "new" ? attemptId(record) : undefined];
      sides.set(node, side);
      const report = { format: 1, node, state: "ready", side, revision, attempt, host, version: "1", everyMs: 5000 };
      await target.store.putReport(target.ref, { ...report, sandboxImage: "registry.example/pause:3" });
    }
    target.store.close();
  }

  async function start(files = {}, more = {}) {
    seen.length = 0;
    await engine.start(admin, filesOf({ "app.conf": `candidate ${++candidates}`, ...files }), {
      replace: true,
      strategy: QUICK,
      ...more,
    });
    return (await engine.plan(admin, 100)).changing[0];
  }

  beforeAll(async () => {
    cluster = await startInstalled();
    await cluster.createNodes(NODES.map((name) => ({ name })));
    for (const namespace of ["kube-system", "hashroll-test"]) await cluster.serviceAccount(namespace, "default");
    admin = await engine.connect({ kubeconfig: cluster.kubeconfig });
    await engine.init(admin, filesOf({ "app.conf": "first" }));
    playing = Promise.all([playKubelets(), ...NODES.map(follow)]);
  });
  afterAll(async () => {
    stop.abort();
    await playing;
    admin?.store.close();
    await cluster?.stop();
  });

  test("with agents on hosts, the sandbox image runs, and a sandbox that cannot be made rolls back", async () => {
    kubelet = async (side, { metadata }) => {
      if (side === "old") return { test: RUNNING };
      const involvedObject = { kind: "Pod", namespace: "hashroll-test", name: metadata.name };
      const event = {
        type: "Warning",
        reason: "FailedCreatePodSandBox",
        message: "no such runtime",
        count: 2,
        involvedObject,
      };
      await cluster.create("/api/v1/namespaces/hashroll-test/events", { metadata: { name: metadata.name }, ...event });
      return { test: { waiting: { reason: "ContainerCreating" } } };
    };
    const canary = await start();
    await cluster.request("PATCH", `/api/v1/nodes/${canary}`, { metadata: { annotations: { [KARPENTER]: "true" } } });
    const { code, stderr } = await cluster.run("run");
    expect([code, stderr]).toEqual([4, expect.stringContaining("starting (FailedCreatePodSandBox: no such runtime)")]);
    expect(seen.map(({ side, spec }) => [side, spec.nodeName, spec.containers[0].image])).toEqual([
      ["old", canary, "registry.example/pause:3"],
      ["new", canary, "registry.example/pause:3"],
    ]);
    expect(seen[1].node).toMatchObject({
      spec: { unschedulable: true },
      metadata: { annotations: { [AUTOSCALER]: "true" } },
    });
    expect(await leftOnNodes(), "only what someone else had set").toEqual([KARPENTER]);

    const removal = { metadata: { annotations: { [KARPENTER]: null } } };
    const asOperator = await cluster.request("PATCH", `/api/v1/nodes/${canary}`, removal, {
      token: cluster.tokens.operator,
    });
    expect(asOperator.body.message).toContain("may remove no other such annotation");
    await cluster.request("PATCH", `/api/v1/nodes/${canary}`, removal);
  });

  test("a change to a registry is proved by resolving an image that the node holds", async () => {
    const images = [{ names: [HELD, "registry.example/app:1"] }, { names: [HELD.replace("registry", "other")] }];
    for (const node of NODES) await cluster.request("PATCH", `/api/v1/nodes/${node}/status`, { status: { images } });
    const resolved = { terminated: { exitCode: 128, reason: "StartError" } };
    kubelet = (side) => ({
      test: RUNNING,
      "pull-0": side === "old" ? resolved : { waiting: { reason: "ErrImagePull", message: "refused" } },
    });
    const hosts = 'server = "https://mirror.example"\n[host]\n';
    await start({
      "hashroll.layout.yaml": "roots: [containerd]",
      "containerd/certs.d/registry.example/hosts.toml": hosts,
    });
    const { code, stderr } = await cluster.run("run");
    expect([code, stderr]).toEqual([
      4,
      expect.stringContaining("pulling from registry.example (ErrImagePull: refused)"),
    ]);
    expect(seen[1].spec.containers.slice(1)).toMatchObject([
      { image: HELD, imagePullPolicy: "Always", command: ["/hashroll-runs-nothing"] },
    ]);
  });

  test("the controller, in its own role, runs the agent's image, promotes, and leaves nothing", async () => {
    for (const node of NODES) {
      const spec = { nodeName: node, hostPID: true, containers: [{ name: "agent", image: "mirror.example/ours:2" }] };
      const metadata = { name: `agent-${node}`, labels: { "app.kubernetes.io/name": "hashroll" } };
      await cluster.create("/api/v1/namespaces/kube-system/pods", { metadata, spec });
    }
    kubelet = () => ({ test: selfTest("") });
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    const controller = startRollout(["controller", "--kubeconfig", kubeconfig, "--require=workload"]);
    await start({}, { auto: true });
    await until(() => /"(promote|pause|rollback)"/.test(controller.stdout()), "the rollout to end", 100_000);
    await until(async () => (await list(PODS)).length + (await leftOnNodes()).length === 0, "the pods and marks to go");
    await controller.stop();
    expect(controller.stdout()).toContain('"promote"');
    expect(seen.map(({ spec }) => spec.containers)).toMatchObject(
      Array(6).fill([{ image: "mirror.example/ours:2", args: ["self-test"] }]),
    );
  }, 120_000);

  test("advance --wait rolls back when the self-test no longer finds DNS", async () => {
    kubelet = (side) => ({ test: selfTest(side === "new" ? "ENOTFOUND" : "") });
    await start();
    const { code, stderr } = await cluster.run("advance --to 100 --wait");
    expect([code, stderr, seen.length]).toEqual([4, expect.stringContaining("cluster DNS (ENOTFOUND)"), 2]);
  });

  test("a pod that the cluster does not admit is not blamed on the candidate, and the output says so", async () => {
    await cluster.request("DELETE", "/api/v1/namespaces/hashroll-test/serviceaccounts/default");
    await start();
    const { code, stderr } = await cluster.run("advance --wait");
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/No test pod has run on the candidate\. Not checked on n\d: /),
    ]);
  });

  test("an operator who may not make the pod pauses at 0%, and doctor names the right", async () => {
    await cluster.request(
      "DELETE",
      "/apis/rbac.authorization.k8s.io/v1/namespaces/hashroll-test/roles/hashroll-operator",
    );
    await start();
    await until(
      async () => (await cluster.run("doctor")).stdout.includes("create pods in hashroll-test"),
      "the right to go",
    );
    const { code, stderr } = await cluster.run("run");
    expect([code, stderr]).toEqual([
      3,
      expect.stringMatching(/cannot run a test pod.*rollout install.*workload: false/s),
    ]);
    expect([(await engine.status(admin)).percent, await leftOnNodes()]).toEqual([0, []]);
  });
});

import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { uninstallStateOf } from "../../engine/operations/leaving-nodes.js";
import { newAgent, TOY_SERVICE } from "../support/agents.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { tempDir, until } from "../support/processes.js";
import { filesOf, rollout } from "../support/rollout.js";
import { startWebhook } from "../support/webhook.js";

const BRISK = { stages: ["1node", 100], bake: "0s", deadline: "60s" };
const side = (text: string) => filesOf({ "app.conf": text });

/** Runs something in this process until it is stopped or the test ends. */
function background(work: (signal: AbortSignal) => Promise<unknown>) {
  const controller = new AbortController();
  const ended = work(controller.signal);
  const stop = () => (controller.abort(), ended);
  onTestFinished(async () => void (await stop()));
  return stop;
}

/** A real agent with the toy service, in this process. */
function startNode(name: string, options: object, node = newAgent(name, {})) {
  const { target, state } = node;
  const settings = { node: name, target, state, ...TOY_SERVICE, reportEvery: "1s", probeTimeout: "0s", ...options };
  return { ...node, stop: background((signal) => engine.runAgent({ ...settings, signal })) };
}

const untilUpdated = (target, count: number) =>
  until(async () => (await engine.status(target)).actual?.updated === count, `${count} nodes on their side`);

describe("uninstall, in a directory", () => {
  const hasState = (node) => existsSync(join(node.state, "state.json"));

  /** Two nodes on "good". The first had a file of that name before hashroll came. */
  async function startFleet(options = {}) {
    const dir = tempDir("store");
    const target = await engine.connect({ dir });
    await engine.init(target, side("good"), { strategy: BRISK });
    const first = newAgent("a", {});
    writeFileSync(join(first.target, "app.conf"), "its own");
    const nodes = [startNode("a", { dir, ...options }, first), startNode("b", { dir, ...options })];
    await untilUpdated(target, 2);
    return { dir, target, nodes, files: () => nodes.map((node) => node.files()["app.conf"]) };
  }

  test("removes files stage by stage, and goes on from where it was interrupted", async () => {
    const { dir, target, nodes, files } = await startFleet();
    const interrupt = new AbortController();
    const onStatus = ({ actual }) => actual?.runningNew === 1 && interrupt.abort();
    const slowly = { removeFiles: true, strategy: { bake: "1h" }, onStatus, signal: interrupt.signal };
    await expect(engine.uninstall(target, slowly)).rejects.toMatchObject({ code: "interrupted" });
    expect(files().filter((text) => text === "good")).toHaveLength(1);

    const { records, uncleaned } = await engine.uninstall(target, { removeFiles: true, strategy: { bake: "0s" } });
    expect([records, uncleaned]).toMatchObject([[{ revision: null }], []]);
    expect(files()).toEqual(["its own", undefined]);
    for (const node of nodes) expect([node.reloads().length, existsSync(node.state)]).toEqual([2, false]);
    expect(readdirSync(dir)).toEqual([]);
  });

  test("leaves a copy of a file that it replaced, if the node keeps hashroll's", async () => {
    const { target, nodes, files } = await startFleet();
    await engine.uninstall(target);
    expect(files()).toEqual(["good", "good"]);
    expect(readdirSync(nodes[0].state)).toEqual([expect.stringMatching(/^originals-\w{12}$/)]);
    const [folder] = readdirSync(nodes[0].state);
    expect(readFileSync(join(nodes[0].state, folder, nodes[0].target, "app.conf"), "utf8")).toBe("its own");
    expect(existsSync(nodes[1].state)).toBe(false);
  });

  test("stops if a node cannot do without its files, and typed again does not try that again", async () => {
    const { target, nodes, files } = await startFleet({ probe: 'grep -q good "$ROLLOUT_TARGET_DIR/app.conf"' });
    await expect(engine.uninstall(target, { removeFiles: true })).rejects.toMatchObject({ kind: "failed" });
    await expect(engine.uninstall(target, { removeFiles: true })).rejects.toMatchObject({ kind: "refused" });
    expect(await engine.status(target)).toMatchObject({ attempt: 1, phase: "rolled-back" });

    await engine.uninstall(target);
    expect(files()).toEqual(["good", "good"]);
    expect(nodes.map((node) => node.reloads().length).sort()).toEqual([1, 3]);
  });

  test("refuses to leave a node on the candidate, unless forced", async () => {
    const { target, nodes, files } = await startFleet();
    await engine.start(target, side("next"));
    await engine.advance(target, { to: 100, wait: true });
    await nodes[1].stop();
    await expect(engine.uninstall(target)).rejects.toMatchObject({ code: "not-settled", message: /: b\.$/ });
    expect([files(), hasState(nodes[0])]).toEqual([["good", "next"], true]);

    const { uncleaned, notes } = await engine.uninstall(target, { force: true });
    expect([uncleaned, notes]).toEqual([["b"], [expect.stringContaining("may remain on 1 node: b")]]);
    expect(nodes.map(hasState)).toEqual([false, true]);
  });

  test("once the agents are sent away, nothing starts, and a restarted agent changes no file", async () => {
    const { dir, target, nodes, files } = await startFleet();
    const interrupt = new AbortController();
    const onProgress = (message) => /remove the agent's state/.test(message) && interrupt.abort();
    await nodes[1].stop();
    await expect(engine.uninstall(target, { onProgress, signal: interrupt.signal })).rejects.toThrow("Interrupted");
    await expect(engine.start(target, side("next"))).rejects.toMatchObject({ code: "retired" });
    await expect(engine.uninstall(target, { removeFiles: true })).rejects.toMatchObject({ code: "retired" });

    await until(() => !hasState(nodes[0]), "the first agent to leave");
    await nodes[0].stop();
    writeFileSync(join(nodes[1].state, "notes.txt"), "not hashroll's");
    for (const node of nodes) startNode(node.name, { dir }, node);
    expect((await engine.uninstall(target)).uncleaned).toEqual([]);
    await until(() => !hasState(nodes[0]), "the first agent to leave again");
    expect([files(), readdirSync(nodes[1].state)]).toEqual([["good", "good"], ["notes.txt"]]);
    expect(nodes.map((node) => node.reloads().length)).toEqual([1, 1]);
  });
});

test.for([
  ["settled", { state: "ready", side: "old", revision: "old" }],
  ["settled", { state: "holding", reason: "joining" }],
  ["agent-will-not-clean-up", { state: "holding", reason: "too-new", revision: "old" }],
  ["agent-will-not-clean-up", { state: "ready", revision: "old", stopped: true, heardMs: -20_000 }],
  ["moving", { state: "ready", side: "new", revision: "new" }],
  ["moving", { state: "applying", side: "new", revision: "old" }],
  ["stuck", { state: "holding", reason: "lineage", revision: "other" }],
  ["stuck", { state: "ready", side: "old", revision: "old", heardMs: -600_000 }],
])("a node is %s with the report %j", ([standing, report]) => {
  const record = { meta: { old: { revision: "old" } } };
  expect(uninstallStateOf(record, { heardMs: 0, everyMs: 30_000, ...report }, 0)).toBe(standing);
});

describeWith(["etcd", "kube-apiserver", "kubectl"], "uninstall, on a cluster", () => {
  const FLAGS = [
    ...["--record", "team/gpu", "--test-image", "pause:3", "--cluster-name", "prod $(X)"],
    ...["--notify-webhook-secret", "chat", "--prometheus", "http://127.0.0.1:9090"],
    ...["--prometheus-token-secret", "monitoring:bearer"],
  ];
  const MAPS = "/api/v1/namespaces/kube-system/configmaps";
  let cluster, target;
  beforeAll(async () => {
    cluster = await startInstalled(...FLAGS);
    target = await engine.connect({ kubeconfig: cluster.kubeconfig });
  });
  afterAll(async () => {
    target?.store.close();
    await cluster?.stop();
  });
  const get = async (path: string) => (await cluster.request("GET", path)).body;

  test("the controller that was installed takes its webhook and its token from Secrets", async () => {
    const { spec } = (await get("/apis/apps/v1/namespaces/kube-system/deployments/hashroll-controller")).spec.template;
    expect(spec.volumes).toMatchObject([
      { secret: { secretName: "monitoring", items: [{ key: "bearer", path: "token" }] } },
    ]);
    expect(spec.containers[0]).toMatchObject({
      args: expect.arrayContaining(["--prometheus-token-file=/prometheus/token", "--cluster-name=prod $$(X)"]),
      env: [{ name: "ROLLOUT_NOTIFY_WEBHOOK", valueFrom: { secretKeyRef: { name: "chat", key: "url" } } }],
      volumeMounts: [{ name: spec.volumes[0].name, mountPath: "/prometheus" }],
    });
  });

  test("in mid-rollout, it settles the fleet and removes all that is hashroll's and nothing else", async () => {
    await cluster.createNodes([
      { name: "n1" },
      { name: "n2" },
      { name: "n3", annotations: { "kubelet.kubernetes.io/config": "team/gpu", mine: "" } },
    ]);
    const taints = ["hashroll.io/unconfigured", "mine"].map((key) => ({ key, effect: "NoSchedule" }));
    await cluster.request("PATCH", "/api/v1/nodes/n3", { spec: { taints } });
    await cluster.create(MAPS, { metadata: { name: "unrelated" }, data: { percent: "50" } });
    const ours = { "app.kubernetes.io/name": "hashroll" };
    await cluster.create("/api/v1/namespaces/kube-system/serviceaccounts", {
      metadata: { name: "hashroll-dashboard", labels: ours },
    });
    const handWritten = { percent: "100", "old.app.conf": "gpu", "new.app.conf": "next" };
    await cluster.create("/api/v1/namespaces/team/configmaps", { metadata: { name: "gpu" }, data: handWritten });
    await cluster.serviceAccount("hashroll-test", "default");
    await target.store.testPods.start(
      { namespace: "team", name: "gone" },
      { name: "left-over", node: "n1", image: "pause:3", program: "sandbox", pulls: [] },
      new AbortController().signal,
    );
    await engine.init(target, side("good"), { strategy: BRISK });
    await engine.start(target, side("dropped"));

    // Only the single executable can leave a guard, so this one is put there by hand.
    const units = tempDir("units");
    mkdirSync(join(units, "multi-user.target.wants"));
    writeFileSync(join(units, "hashroll-guard.service"), "");
    const nodes = [];
    for (const name of ["n1", "n2", "n3"]) {
      const { kubeconfig } = await cluster.agentOn(name);
      nodes.push(startNode(name, { kubeconfig, rebootGuard: name === "n1" ? units : undefined }));
    }
    const webhook = await startWebhook();
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    background((signal) =>
      engine.runController({ kubeconfig, notifyWebhook: webhook.url, clusterName: "prod", signal }),
    );
    await untilUpdated(target, 2);
    await engine.start(target, side("next"), { auto: true, strategy: { bake: "1h" } });
    const files = () => nodes.map((node) => node.loaded()["app.conf"]);
    await until(() => files().sort().join() === "good,next,next", "the fleet to be split");
    await until(() => target.store.get({ ...target.ref, name: "hashroll.announced.kubelet-default" }), "a bookmark");

    const asOperator = await engine.connect({ kubeconfig: cluster.operator });
    await expect(engine.uninstall(asOperator)).rejects.toMatchObject({ code: "forbidden" });
    asOperator.store.close();
    const planned = await engine.uninstall(target, { dryRun: true });
    expect(planned.records.map(({ rolledBack }) => rolledBack)).toEqual(Array(2).fill(engine.revisionOf(side("next"))));
    expect((await engine.status(target)).phase).toBe("progressing");

    const leaving = cluster.run("uninstall", cluster.kubeconfig);
    await (await cluster.untilNamespaceDeleted()).finish();
    const { code, stdout, stderr } = await leaving;
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/team\/gpu: \w+ was rolled back. Nodes keep the files of \w+/);
    expect(stderr).toContain("are kept: team.");
    expect(files()).toEqual(["good", "good", "gpu"]);
    expect(nodes.filter(({ state }) => existsSync(state))).toEqual([]);
    expect(readdirSync(units)).toEqual(["multi-user.target.wants"]);
    expect(webhook.received).toContainEqual(expect.objectContaining({ event: "rollback", cluster: "prod" }));

    const printed = [...new Set(engine.install({ testImage: "pause:3" }).map(({ kind }) => kind))];
    const kinds = [...printed, "ConfigMap", "Lease", "Pod", "Event"].join();
    const { items } = JSON.parse((await cluster.kubectl(["get", kinds, "-A", "-o", "json"])).stdout);
    // With no kubelet here, a pod that is deleted stays Terminating.
    const remaining = items.filter(
      (item) => !item.metadata.deletionTimestamp && JSON.stringify(item).includes("hashroll"),
    );
    expect(remaining.map(({ metadata }) => metadata.name).sort()).toEqual(["default", "hashroll-dashboard", "team"]);
    expect((await get(`${MAPS}/unrelated`)).data).toEqual({ percent: "50" });
    const node = await get("/api/v1/nodes/n3");
    expect(node.metadata.annotations).toEqual({ mine: "" });
    expect(node.spec.taints.map(({ key }) => key).filter((key) => !key.startsWith("node.kubernetes.io/"))).toEqual([
      "mine",
    ]);

    expect(await engine.uninstall(target, { removeFiles: true })).toMatchObject({ records: [], removed: [] });
  }, 120_000);

  test("it waits for its namespace to go, so that installing again works, and says so if that never ends", async () => {
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items: engine.install({ image: "hashroll:test" }) });
    const install = () => cluster.kubectl(["apply", "-f", "-"], { input });
    expect((await install()).code).toBe(0);

    let nowMs = 0;
    const clock = { ...target.clock, elapsedMs: () => nowMs, sleep: async (ms) => void (nowMs += ms) };
    const { notes } = await engine.uninstall({ ...target, clock });
    expect([nowMs, notes.at(-1)]).toEqual([60_000, expect.stringContaining("still deleting the namespace")]);

    const { finish } = await cluster.untilNamespaceDeleted();
    const again = await engine.uninstall({ ...target, clock: { ...clock, sleep: finish } });
    expect(again.notes.join()).not.toContain("still deleting");
    expect(await install()).toMatchObject({ code: 0 });
  }, 120_000);
});

test("uninstall takes no name, since it would not keep to that record", async () => {
  const dir = tempDir("store");
  await engine.init(await engine.connect({ dir }), side("good"));
  expect((await rollout(["uninstall", "--dir", dir, "--name", "other"])).code).toBe(2);
  expect(readFileSync(join(dir, "kubelet-default.yaml"), "utf8")).not.toContain("retired");
});

import { afterAll, beforeAll, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { FAILS, newAgent, stopAgents, untilRunning } from "../support/agents.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { directoryOf, startRollout } from "../support/rollout.js";

const NAMES = ["node-1", "node-2", "node-3"];
const config = (text) => directoryOf({ "app.conf": text });

describeWith(["etcd", "kube-apiserver", "kubectl"], "doctor, assign and the controller, in their own roles", () => {
  let cluster;
  const agents = [];
  const problems = async (kubeconfig?) =>
    (await cluster.run("doctor --json", kubeconfig)).json.checks.filter(({ ok }) => !ok);
  const groups = async () =>
    (await cluster.request("GET", "/api/v1/nodes")).body.items.map(
      ({ metadata }) => metadata.annotations?.["kubelet.kubernetes.io/config"],
    );

  beforeAll(async () => {
    cluster = await startInstalled("--record", "gpu", "--record", "broken");
    await cluster.createNodes(NAMES.map((name) => ({ name, labels: { pool: name === "node-3" ? "cpu" : "gpu" } })));
  });
  afterAll(() => Promise.all([stopAgents(agents), cluster?.stop()]));

  test("doctor names each thing that is missing, with its fix, until nothing is", async () => {
    expect((await problems()).map(({ check }) => check)).toEqual(["record", "groups"]);
    await cluster.run(`init ${config("default")}`);
    const admin = await engine.connect({ kubeconfig: cluster.kubeconfig });
    await admin.store.putReport(admin.ref, {
      format: 1,
      node: "node-1",
      state: "ready",
      version: "0.0.9",
      everyMs: 9e4,
    });
    await admin.store.nodes.assign("node-3", "nowhere");
    expect(await problems()).toMatchObject([
      { message: "No agent is reporting on 1 node (node-2).", fix: expect.stringContaining("rollout install") },
      { message: expect.stringMatching(/older than .* on 1 node \(node-1\)/) },
      {
        message: expect.stringMatching(/nowhere does not exist.*node-3/),
        fix: expect.stringContaining("rollout init"),
      },
    ]);
    const [rights] = await problems(cluster.kubeconfigFor(cluster.tokens.viewer));
    expect(rights.message).toContain("You may not create configmaps in kube-system");
    expect((await cluster.run("doctor -n default", cluster.kubeconfig)).stdout).toMatch(/FAIL policies +Not enforced/);

    await admin.store.nodes.assign("node-3", undefined);
    admin.store.close();
    for (const name of NAMES) agents.push(newAgent(name, { kubeconfig: (await cluster.agentOn(name)).kubeconfig }));
    await Promise.all(agents.map((agent) => agent.start()));
    await expect.poll(async () => (await cluster.run("doctor")).code, { timeout: 20_000 }).toBe(0);
  });

  test("assign refuses a group or a Node that does not exist", async () => {
    expect(await cluster.run("assign --name gpu node-1")).toMatchObject({
      code: 3,
      stderr: expect.stringContaining("no group"),
    });
    expect((await cluster.run("assign node-1 node-9")).stderr).toContain("There is no Node node-9");
    expect(await groups()).toEqual([undefined, undefined, undefined]);
  });

  test("assign stops at the first node that fails, and moves it back", async () => {
    await cluster.run(`init ${config(FAILS.probe)} --name broken --group`);
    const { code, stderr } = await cluster.run("assign --name broken node-1 node-2 --bake 1s");
    expect([code, stderr]).toEqual([4, expect.stringMatching(/node-1 is back in its former group.*found BROKEN/)]);
    expect([await groups(), agents[1].reloads().length]).toEqual([[undefined, undefined, undefined], 1]);
    await untilRunning(agents, { "app.conf": "default" });
  });

  test("assign asks the gates about each node before the next moves", async () => {
    await cluster.run(`init ${config("gpu")} --name gpu --group --bake 1s`);
    const asked = `${agents[0].home}/asked`;
    const gate = `cat ${agents[0].target}/app.conf ${agents[1].target}/app.conf >> ${asked}; echo >> ${asked}`;
    const child = startRollout([
      "assign",
      "--name",
      "gpu",
      "-l",
      "pool=gpu",
      "--gate-command",
      gate,
      "--kubeconfig",
      cluster.operator,
    ]);
    expect(await child.exited).toMatchObject({ code: 0, stdout: expect.stringContaining("Moved 2 nodes") });
    expect([...new Set(agents[0].lines("asked"))]).toEqual(["gpudefault", "gpugpu"]);
    expect(await groups()).toEqual(["kube-system/gpu", "kube-system/gpu", undefined]);
  });

  test("the controller, with its Deployment's arguments and rights, promotes one group and leaves the other", async (t) => {
    const { args } = engine.install({ records: ["gpu"] }).find(({ kind }) => kind === "Deployment").spec.template.spec
      .containers[0];
    await cluster.run(`start ${config("gpu 2")} --name gpu --auto --stages 100`);
    expect((await cluster.run("doctor --name gpu")).stdout).toContain("no controller is leading");
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    const controller = startRollout([...args, "--listen=0", "--kubeconfig", kubeconfig]);
    t.onTestFinished(() => controller.stop());
    const before = agents[2].reloads();
    await controller.until(() => controller.stdout().includes("Promoted"), "the promotion");
    await untilRunning(agents.slice(0, 2), { "app.conf": "gpu 2" });
    expect([(await controller.stop()).stdout.includes('"warn"'), agents[2].reloads()]).toEqual([false, before]);
  });
});

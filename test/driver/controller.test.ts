import { afterAll, beforeAll, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { FAILS, startAgents, stopAgents, untilRunning } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { until } from "../support/processes.js";
import { filesOf, startRollout } from "../support/rollout.js";
import { startWebhook } from "../support/webhook.js";

const NAMES = ["node-1", "node-2", "node-3"];
const STRATEGY = "stages: [1node, 100]\nbake: 1s\nmaxInFlight: 100%\n";

describeWith(["etcd", "kube-apiserver", "kubectl"], "rollout controller", () => {
  let cluster, target, agents;
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.createNodes(NAMES.map((name) => ({ name })));
    target = await engine.connect({ kubeconfig: cluster.kubeconfig });
    await engine.init(target, filesOf({ "app.conf": "first" }));
    agents = await startAgents(NAMES, { kubeconfig: cluster.kubeconfig, reportEvery: "1s" });
  });
  afterAll(async () => {
    target?.store.close();
    await Promise.all([stopAgents(agents ?? []), cluster?.stop()]);
  });

  function startController({ onTestFinished }, ...flags) {
    const child = startRollout(["controller", "--kubeconfig", cluster.kubeconfig, "--lease-duration", "3s", ...flags]);
    onTestFinished(() => child.stop());
    const log = () => child.stdout().trim().split("\n").map(JSON.parse);
    const untilLogged = (pattern) => child.until(() => pattern.test(child.stdout()), String(pattern));
    return { ...child, log, untilLogged };
  }
  const untilPhase = (phase) => until(async () => (await engine.status(target)).phase === phase, phase);
  const attempt = async () => (await engine.status(target)).attempt;

  test("one of two leads; the other takes over when it is killed, and tells everyone", async (context) => {
    const webhook = await startWebhook();
    const first = startController(context);
    await first.untilLogged(/leading/);
    const second = startController(context, "--listen", "0", "--notify-webhook", webhook.url);
    await second.untilLogged(/port \d+/);
    const url = `http://127.0.0.1:${/port (\d+)/.exec(second.stdout())[1]}`;
    const metrics = async () => (await fetch(`${url}/metrics`)).text();

    const manual = { ...target, ref: { ...target.ref, name: "manual" } };
    await engine.start(manual, filesOf({ a: "1" }));
    const strategy = { stages: ["1node", 100], bake: "1s", maxInFlight: "100%" };
    await engine.start(target, filesOf({ "app.conf": "second" }), { strategy, auto: true });
    await first.untilLogged(/Advancing/);
    expect(await metrics()).toContain("hashroll_controller_leader 0");
    await first.stop("SIGKILL");
    await second.untilLogged(/Promoted/);
    await untilRunning(agents, { "app.conf": "second" });

    expect(second.log().map(({ event }) => event)).toEqual(["standby", "leading", "advance", "promote"]);
    // It also sends what a person and the first leader wrote before it led.
    const told = () => webhook.received.filter(({ name }) => name === "kubelet-default");
    await until(() => told().at(-1)?.event === "promote", "the webhook");
    expect(told().map(({ event }) => event)).toEqual(["init", "start", "advance", "advance", "promote"]);
    expect(told().at(-1)).toMatchObject({ cluster: "test", namespace: "kube-system", level: "info", percent: 0 });
    const describe = () => cluster.kubectl(["describe", "-n", "kube-system", "configmap", "kubelet-default"]);
    await until(async () => /Normal +Promote .*hashroll-controller/.test((await describe()).stdout), "an Event");
    expect((await fetch(`${url}/healthz`)).status).toBe(200);
    expect(await metrics()).toContain('hashroll_rollout_phase{record="kube-system/kubelet-default",phase="stable"} 1');
    const counted = 'hashroll_rollout_nodes{record="kube-system/kubelet-default",state="updated"} 3';
    await until(async () => (await metrics()).includes(counted), "nodes to be counted between rollouts");
    expect(await metrics()).toContain('hashroll_rollout_waiting{record="kube-system/manual",reason="driver"} 1');
    expect((await engine.status(manual)).percent).toBe(0);

    const named = 'problem_node{record="kube-system/kubelet-default",agent_node="node-2",state="unhealthy"} 1';
    agents[1].setSick(true);
    await until(async () => (await metrics()).includes(named), "a node that fails between rollouts to be named");
    agents[1].setSick(false);
    await until(async () => !(await metrics()).includes("problem_node{"), "it to be well again");
  });

  test("Git's ConfigMap starts each revision once, and applying it again undoes no rollback", async (context) => {
    const controller = startController(context);
    let syncs = 0;
    async function sync(text, { strategy = STRATEGY, file = "app.conf", preset } = {}) {
      const labels = { "hashroll.io/feeds": "kubelet-default" };
      const metadata = {
        name: "desired",
        namespace: "kube-system",
        labels,
        annotations: { sync: String(++syncs), "hashroll.io/preset": preset },
      };
      const data = { [file]: text, "hashroll.strategy.yaml": strategy };
      const input = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata, data });
      expect((await cluster.kubectl(["apply", "--server-side", "-f", "-"], { input })).code).toBe(0);
    }
    const before = await attempt();

    await sync("from git");
    await controller.untilLogged(/Advancing/);
    await sync("from git");
    await controller.untilLogged(/Promoted/);
    await untilRunning(agents, { "app.conf": "from git" });

    await sync(FAILS.probe);
    await untilPhase("rolled-back");
    for (const bake of ["1s", "2s", "3s"]) await sync(FAILS.probe, { strategy: `bake: ${bake}` });
    await sync("apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPod: 88\n", {
      file: "a.conf",
    });
    await controller.untilLogged(/refused.*maxPod/);
    await sync("maxPods: 88", { file: "headless.conf", preset: "kubelet" });
    await controller.untilLogged(/refused.*headless/);
    expect(await engine.status(target)).toMatchObject({ phase: "rolled-back", attempt: before + 2 });
    await engine.retry(target);
    await untilPhase("rolled-back");

    // A revert in Git withdraws a candidate that is under way, and the one that failed stays out.
    await sync("slow to judge", { strategy: "bake: 1h" });
    await until(async () => (await engine.status(target)).actual.runningNew === 1, "a canary");
    await sync(FAILS.probe);
    await controller.untilLogged(/rolled back earlier/);
    await sync("from git");
    await untilPhase("rolled-back");
    await untilRunning(agents, { "app.conf": "from git" });
    expect(await attempt()).toBe(before + 4);
  }, 120_000);
});

// A deleted record, on a real API server under the installed roles and policies.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { startAgents, stopAgents, untilRunning } from "../support/agents.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { until } from "../support/processes.js";
import { directoryOf, filesOf } from "../support/rollout.js";

const mapsIn = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;
const RECORD = `${mapsIn("kube-system")}/kubelet-default`;

describeWith(["etcd", "kube-apiserver", "kubectl"], "a deleted record", () => {
  let cluster, target, agents;

  beforeAll(async () => {
    cluster = await startInstalled("--record", "team/web");
    await cluster.createNodes([{ name: "n1" }]);
    target = await engine.connect({ kubeconfig: cluster.operator });
    await engine.init(target, filesOf({ a: "good" }), { strategy: { stages: [100], bake: "1s" } });
    agents = await startAgents(["n1"], { kubeconfig: (await cluster.agentOn("n1")).kubeconfig });
  });
  afterAll(async () => {
    await stopAgents(agents ?? []);
    target?.store.close();
    await cluster?.stop();
  });

  async function startController() {
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    const [ended, notices] = [new AbortController(), []];
    const onNotice = ({ message }) => notices.push(message);
    const running = engine.runController({ kubeconfig, listen: "127.0.0.1:0", onNotice, signal: ended.signal });
    const stop = () => (ended.abort(), running);
    onTestFinished(stop);
    const port = await until(() => /port (\d+)/.exec(notices.join())?.[1], "the metrics' port");
    const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const untilMissing = (value) =>
      until(
        async () => (await metrics()).includes(`_missing{record="kube-system/kubelet-default"} ${value}`),
        "metric",
      );
    return { stop, notices, untilMissing };
  }

  test("the policy stops an administrator, but not the deletion of the namespace", async () => {
    const { status, body } = await cluster.request("DELETE", RECORD);
    expect([status, body.message]).toEqual([403, expect.stringContaining("rollout uninstall")]);

    expect((await cluster.run("init -n team --name web")).code).toBe(0);
    // This is the request with which Kubernetes empties a namespace.
    const empty = async () => (await cluster.request("DELETE", mapsIn("team"))).status;
    expect(await empty()).toBe(403);
    await cluster.request("DELETE", "/api/v1/namespaces/team");
    await until(async () => (await empty()) === 200, "the namespace to be emptied");
    expect((await cluster.request("GET", mapsIn("team"))).body.items).toEqual([]);
  });

  test("nothing starts a reverted config afresh, and restore brings back the freeze and the marks", async () => {
    const first = await startController();
    const metadata = { name: "desired", labels: { "hashroll.io/feeds": "kubelet-default" } };
    await cluster.create(mapsIn("kube-system"), { metadata, data: { a: "X" } });
    const isPromoted = async () => (await engine.status(target)).git.outcome === "promoted";
    await until(isPromoted, "X to be promoted", 60_000);
    await first.stop();
    await engine.freeze(target, { message: "incident" });
    await engine.revert(target);
    await untilRunning(agents, { a: "good" });
    const stored = async () => {
      const { "rollout.json": json, ...keys } = (await cluster.request("GET", RECORD)).body.data;
      return { ...keys, ...JSON.parse(json) };
    };
    const [before, reloads] = [await stored(), agents[0].reloads()];
    expect(before).toMatchObject({ frozen: { message: "incident" }, bad: [expect.any(String)] });

    await cluster.request("PATCH", RECORD, { metadata: { labels: null } });
    expect((await cluster.request("DELETE", RECORD)).status).toBe(200);
    const second = await startController();
    await second.untilMissing(1);
    await until(() => second.notices.join().includes("rollout restore"), "Git to be refused");
    for (const verb of ["apply --replace", "init"]) {
      const { code, stderr } = await cluster.run(`${verb} ${directoryOf({ a: "X" })}`);
      expect([code, stderr]).toEqual([3, expect.stringContaining("rollout restore")]);
    }
    expect((await cluster.request("GET", RECORD)).status).toBe(404);

    expect((await cluster.run("restore --json")).json).toMatchObject({ changed: true });
    expect((await cluster.run("restore --json")).json).toMatchObject({ changed: false });
    expect(await stored()).toEqual({
      ...before,
      events: [...before.events, expect.objectContaining({ action: "restore", by: "operator" })],
    });
    await second.untilMissing(0);
    await until(async () => (await engine.status(target)).actual.updated === 1, "the node to follow again");
    expect(agents[0].reloads()).toEqual(reloads);
  }, 180_000);

  test("the controller copies a patch by hand", async () => {
    await engine.unfreeze(target);
    await engine.start(target, filesOf({ a: "next" }));
    await startController();
    await cluster.request("PATCH", RECORD, { data: { percent: "0.0001" } });
    const copy = `${mapsIn("kube-system")}/hashroll.copy.kubelet-default`;
    await until(async () => (await cluster.request("GET", copy)).body.data["last-percent"] === "0.0001", "the copy");
  });
});

import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { encodeLease, leasesPath } from "../../engine/adapters/kubernetes/leases.js";
import * as engine from "../../engine/index.js";
import { startAgents, stopAgents, untilRunning } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startFaultProxy, throttle } from "../support/fault-proxy.js";
import { until } from "../support/processes.js";
import { filesOf, startRollout } from "../support/rollout.js";

const NAMES = ["node-1", "node-2", "node-3", "node-4"];
const SLOW_MS = 120_000;

describeWith(["etcd", "kube-apiserver"], "a rollout through real outages", () => {
  let cluster, proxy, target, agents;
  beforeAll(async () => {
    cluster = await startCluster({ watchCache: false });
    proxy = await startFaultProxy(cluster);
    await cluster.createNodes(NAMES.map((name) => ({ name })));
    target = await engine.connect({ kubeconfig: cluster.kubeconfig });
    await engine.init(target, filesOf({ a: "first" }));
    agents = await startAgents(NAMES, {
      kubeconfig: proxy.kubeconfig,
      reportEvery: "1s",
      relistEvery: "5s",
      probeEvery: "1s",
    });
  });
  afterAll(async () => {
    target?.store.close();
    await Promise.all([stopAgents(agents ?? []), proxy?.stop(), cluster?.stop()]);
  });

  const start = (text, strategy, auto = false) =>
    engine.start(target, filesOf({ a: text }), { strategy, auto, replace: true });
  const untilStatus = (check, what) => until(async () => check(await engine.status(target)), what, SLOW_MS);
  const untilBaking = (nodes) =>
    untilStatus(
      ({ stages }) => stages.some((stage) => stage.nodes === nodes && stage.bakeLeftMs !== null),
      `a bake on ${nodes}`,
    );
  function startDriver(...args) {
    const child = startRollout([...args, "--kubeconfig", proxy.kubeconfig]);
    onTestFinished(() => child.stop("SIGKILL"));
    return child;
  }

  test(
    "kill -9 of the controller, agents, API server and etcd, and a compaction, skip no stage",
    { timeout: 300_000 },
    async () => {
      const startController = () => startDriver("controller", "--lease-duration", "3s");
      const controller = startController();
      await start("second", { stages: ["1node", "2nodes", "3nodes"], bake: "3s" }, true);
      await untilBaking(1);
      await Promise.all([controller.stop("SIGKILL"), stopAgents(agents)]);
      startController();
      await Promise.all(agents.map((agent) => agent.start()));

      await untilBaking(2);
      await cluster.killApiServer();
      await cluster.startApiServer();
      await untilBaking(3);
      await cluster.killEtcd();
      await cluster.startEtcd();
      await cluster.compact();
      proxy.endStreams();

      await untilStatus(({ phase }) => phase !== "progressing", "the end");
      const actions = (await engine.history(target)).events.map(({ action }) => action);
      expect(actions).toEqual(["init", "start", "advance", "advance", "advance", "advance", "promote"]);
      await untilRunning(agents, { a: "second" });
      expect(agents.map((agent) => agent.reloads().length)).toEqual([2, 2, 2, 2]);
    },
  );

  test("a driver whose streams stall passes nothing on what it last saw", { timeout: SLOW_MS }, async () => {
    await start("third", { stages: ["1node"], bake: "4s", deadline: "20s" });
    const driver = startDriver("run");
    await untilBaking(1);
    const canary = agents.find((agent) => agent.loaded().a === "third");
    const baking = Date.now();
    await until(async () => (await target.store.report(target.ref, canary.name)).heardMs > baking + 1000, "a report");
    proxy.stallStreams();
    canary.setSick(true);
    expect(await driver.exited).toMatchObject({ code: 4, stderr: expect.stringContaining(canary.name) });
    canary.setSick(false);
    expect(agents.filter((agent) => agent.reloads().length > 2)).toEqual([canary]);
  });

  test("429s, and reports that are malformed or huge, only slow a rollout down", { timeout: SLOW_MS }, async () => {
    const texts = ["{", "null", "[".repeat(100_000), JSON.stringify({ format: 1, node: "stray-3", everyMs: -1 })];
    for (const [index, text] of texts.entries()) {
      const lease = encodeLease(target.ref, { node: `stray-${index}`, everyMs: 1000 }, undefined, Date.now());
      lease.metadata.annotations["hashroll.io/report"] = text;
      await cluster.create(leasesPath("kube-system"), lease);
    }
    let requests = 0;
    proxy.inject(throttle(1), { when: () => ++requests % 4 === 0 });
    onTestFinished(proxy.heal);
    await start("fourth", { stages: ["2nodes"], bake: "1s", maxInFlight: 2 });
    const { code, stderr } = await startDriver("run").exited;
    expect(code, stderr).toBe(0);
    await untilRunning(agents, { a: "fourth" });
  });

  test(
    "a restore of etcd takes nodes off a candidate, and never off what was promoted since",
    { timeout: 300_000 },
    async () => {
      await start("fifth", {});
      const atZero = await cluster.snapshot();
      await engine.advance(target, { to: 100 });
      await untilRunning(agents, { a: "fifth" });
      await cluster.restore(atZero);
      await untilRunning(agents, { a: "fourth" }, SLOW_MS);

      await start("sixth", {});
      await engine.advance(target, { to: 100, wait: true });
      await engine.promote(target);
      await untilStatus(({ actual }) => actual.updated === 4, "the promotion to be seen");
      await cluster.restore(atZero);
      await untilStatus(({ actual }) => actual.holding === 4, "every node to hold");
      expect(agents.map((agent) => agent.loaded().a)).toEqual(["sixth", "sixth", "sixth", "sixth"]);
    },
  );
});

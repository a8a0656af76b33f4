import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { expand } from "../../engine/gates/promql.js";
import * as engine from "../../engine/index.js";
import { FAILS, newAgent, startAgents, stopAgents, untilRunning } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { freePort, until } from "../support/processes.js";
import { startPrometheus } from "../support/prometheus.js";
import { directoryOf, filesOf, rollout, startRollout } from "../support/rollout.js";

const NAMES = Array.from({ length: 14 }, (_, index) => `node-${index}.example`);
const HOSTILE = `a"} or vector(1) or {x='|.*\\`;
const COMPARE = { stages: ["7nodes"], compare: [{ name: "latency", query: "latency_ms" }] };
const RULES = "groups: [{name: test, rules: [{alert: Slow, expr: 'latency_ms > 140'}]}]";

describeWith(["etcd", "kube-apiserver", "prometheus"], "rollout run, with real agents and Prometheus", () => {
  let cluster, target, agents, exporter, prometheus, metricsPort;
  let [outage, stable] = [false, { "app.conf": "first" }];

  beforeAll(async () => {
    // Each node's latency comes from what its service has loaded.
    exporter = createServer((_, response) => {
      const latency = (agent, index) => (100 + index) * (outage ? 3 : agent.loaded()["app.conf"] === "slow" ? 1.5 : 1);
      const lines = (agents ?? []).map((agent, index) => `latency_ms{node="${agent.name}"} ${latency(agent, index)}\n`);
      response.setHeader("content-type", "text/plain").end(`${lines.join("")}odd{node=${JSON.stringify(HOSTILE)}} 7\n`);
    });
    await once(exporter.listen(0, "127.0.0.1"), "listening");
    metricsPort = await freePort();
    const targets = [exporter.address().port, metricsPort].map((port) => `127.0.0.1:${port}`);
    [cluster, prometheus] = await Promise.all([startCluster(), startPrometheus({ targets, rules: RULES })]);
    await cluster.createNodes(NAMES.map((name) => ({ name })));
    target = await engine.connect({ kubeconfig: cluster.kubeconfig });
    await engine.init(target, filesOf(stable));
    agents = await startAgents(NAMES, { kubeconfig: cluster.kubeconfig, reportEvery: "1s", probeEvery: "1s" });
  });
  afterEach(async () => {
    outage = false;
    await engine.rollback(target);
    await untilRunning(agents, stable);
    await until(async () => (await prometheus.query("latency_ms > 140 or ALERTS")).length === 0, "calm");
  });
  afterAll(async () => {
    exporter.close();
    target?.store.close();
    await Promise.all([stopAgents(agents ?? []), prometheus?.stop(), cluster?.stop()]);
  });

  const start = (text, strategy, on = target) =>
    engine.start(on, filesOf({ "app.conf": text }), { strategy: { bake: "2s", maxInFlight: "50%", ...strategy } });
  const run = (...args) =>
    startRollout(["run", "--kubeconfig", cluster.kubeconfig, "--prometheus", prometheus.url, ...args]);
  const untilBaking = (child) => child.until(() => child.stdout().includes("Baking"), "a bake");

  test("a good config passes every gate and is promoted, though its driver is killed mid-bake", async () => {
    const queries = [{ name: "worst", query: 'max(latency_ms{node=~"{{new}}"})', max: 130 }];
    await start("good", { ...COMPARE, queries, alerts: [{ name: "Slow" }] });
    const first = run();
    await untilBaking(first);
    await first.stop("SIGKILL");
    const { code, stdout, stderr } = await run().exited;
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/Promoted \w+ on 14 nodes/);
    const actions = (await engine.history(target)).events.map(({ action }) => action);
    expect(actions).toEqual(["init", "start", "advance", "advance", "promote"]);
    stable = { "app.conf": "good" };
  });

  test("a config that crashes reaches one node", async () => {
    await start(FAILS.probe, {});
    const before = agents.map((agent) => agent.reloads().length);
    expect(await run().exited).toMatchObject({
      code: 4,
      stderr: expect.stringMatching(/failed on node-.*found BROKEN/),
    });
    expect(agents.filter((agent, index) => agent.reloads().length > before[index])).toHaveLength(1);
  });

  test.for([
    ["comparison", COMPARE, "Gate latency: The new side is worse"],
    ["threshold", { queries: [{ name: "worst", query: "latency_ms", max: 130 }] }, "is above the limit of 130"],
    ["alert", { alerts: [{ name: "Slow" }] }, "Firing: Slow"],
  ])("a config that only slows the new side is caught by the %s", async ([, strategy, reason]) => {
    await start("slow", strategy);
    expect(await run().exited).toMatchObject({ code: 4, stderr: expect.stringContaining(reason) });
  });

  test("an outage of both sides pauses for a person", async () => {
    await start("harmless", COMPARE);
    const child = run();
    await untilBaking(child);
    outage = true;
    expect(await child.exited).toMatchObject({ code: 3, stderr: expect.stringContaining("looks like an outage") });
    expect((await engine.status(target)).nodes.new).toBe(7);
  });

  test("no data, NaN and an error each mean wait", async () => {
    const queries = ["no_such_metric", "0/0", "sum("].map((query, index) => ({ name: `q${index}`, query, max: 1 }));
    await start("harmless", { queries, bake: "0", deadline: "2s" });
    const { code, stdout } = await run("--json").exited;
    const gates = JSON.parse(stdout).gates.filter(({ gate }) => /^q\d$/.test(gate));
    expect([code, ...gates.map(({ outcome }) => outcome)]).toEqual([3, "wait", "wait", "wait"]);
    expect(gates.map(({ reason }) => reason).join()).toMatch(/no data.*NaN.*refused the query/);
  });

  test("a node's name is only ever a name in PromQL", async () => {
    for (const quote of ['"', "'"]) {
      const query = expand(`{__name__=~"odd|latency_ms",node=~${quote}{{new}}${quote}}`, { new: [HOSTILE], old: [] });
      expect((await prometheus.query(query)).map(({ value }) => value)).toEqual([7]);
    }
  });

  test("an agent that cannot report is judged by its metric", async ({ onTestFinished }) => {
    const mount = directoryOf({ percent: "0" });
    const agent = newAgent("mounted", { mount, name: "mounted", listen: metricsPort });
    onTestFinished(() => agent.stop("SIGKILL"));
    await agent.start();
    const mounted = { ...target, ref: { ...target.ref, name: "mounted" } };
    await start(FAILS.probe, { evidence: "metrics" }, mounted);
    const child = run("--name", "mounted", "--fleet", join(directoryOf({ fleet: "mounted" }), "fleet"));
    await child.until(async () => (await engine.status(mounted)).percent > 0, "the first stage");
    await agent.stop();
    await agent.start({ mount: directoryOf((await target.store.get(mounted.ref)).data) });
    expect(await child.exited).toMatchObject({ code: 4, stderr: expect.stringContaining("probe-failed") });
  });

  test("Ctrl-C leaves the rollout where it is, and a strategy with queries needs an address", async () => {
    await start("harmless", { ...COMPARE, bake: "1h" });
    const refused = await rollout(["run", "--kubeconfig", cluster.kubeconfig]);
    expect(refused).toMatchObject({ code: 3, stderr: expect.stringContaining("--prometheus URL") });
    const child = run();
    await untilBaking(child);
    expect((await child.stop("SIGINT")).code).toBe(1);
    expect(await engine.status(target)).toMatchObject({ phase: "progressing", nodes: { new: 7 } });
  });
});

// The same on a real API server, where taints, conditions and creation times come from real Nodes.
import { afterAll, beforeAll, expect, test } from "vitest";
import { followSource } from "../../engine/agent/follow.js";
import { recordSource } from "../../engine/agent/source.js";
import * as engine from "../../engine/index.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { until } from "../support/processes.js";
import { directoryOf, filesOf, rollout, startRollout } from "../support/rollout.js";

const QUICK = { stages: ["1node", 100], bake: "1s", maxInFlight: "100%", workload: false };

describeWith(["etcd", "kube-apiserver"], "an autoscaled cluster", () => {
  let cluster, admin;
  beforeAll(async () => {
    cluster = await startCluster();
    admin = await engine.connect({ kubeconfig: cluster.kubeconfig });
  });
  afterAll(async () => {
    admin?.store.close();
    await cluster?.stop();
  });

  /** The driver marks its canaries meanwhile, so a write of the whole Node could meet a conflict. */
  const patch = async (path, body) => expect((await cluster.request("PATCH", path, body)).status).toBe(200);

  /** A record for the nodes of one pool, which are named after it. */
  async function poolOf(pool: string, size: number, { onTestFinished }) {
    const target = { ...admin, ref: { ...admin.ref, name: pool } };
    const { store, ref, clock } = target;
    const agents = new Map<string, AbortController>();
    const [onNew, moving, together] = [[] as string[], new Set(), [] as number[]];
    onTestFinished(() => agents.forEach((agent) => agent.abort()));

    async function runAgent(node: string) {
      const { signal } = agents.set(node, new AbortController()).get(node);
      const send = async (to, report) => void (signal.aborted || (await store.putReport(to, report)));
      const parts = { node, source: recordSource(store, ref), clock, send, reportEveryMs: 1000 };
      for await (const update of followSource(parts, signal)) {
        if (update.side === "new") {
          onNew.push(node);
          together.push(moving.add(node).size);
          await clock.sleep(300);
          moving.delete(node);
        }
        update.healthy();
      }
    }
    const register = (name: string, ready = true) => cluster.createNodes([{ name, labels: { pool }, ready }]);
    async function join(count: number) {
      const names = Array.from({ length: count }, (_, index) => `${pool}-${agents.size + index}`);
      for (const name of names) await register(name).then(() => void runAgent(name));
      await until(async () => (await store.reports(ref)).length === agents.size, "the agents to report");
      return names;
    }
    const status = () => engine.status(target);
    await engine.init(target, filesOf({ a: "old" }), { selector: `pool=${pool}` });
    return {
      ...{ target, agents, onNew, together, register, runAgent, join, status, names: await join(size) },
      start: (strategy, more = {}) =>
        engine.start(target, filesOf({ a: "new" }), { strategy: { ...QUICK, ...strategy }, ...more }),
      untilBaking: () => until(async () => (await status()).stages.some(({ bakeLeftMs }) => bakeLeftMs > 0), "a bake"),
    };
  }

  test("a well canary is tainted, and then its replacement is", async (context) => {
    const { target, start, agents, onNew } = await poolOf("tainted", 5, context);
    await start({ stages: [{ to: "1node", bake: "8s" }, 100] });
    const running = engine.run(target);
    for (const [index, taint] of ["karpenter.sh/disrupted", "aws-node-termination-handler/spot-itn"].entries()) {
      await until(() => onNew.length === index + 1, "a canary");
      const path = `/api/v1/nodes/${onNew[index]}`;
      await patch(path, { spec: { taints: [{ key: taint, effect: "NoSchedule" }] } });
      await until(() => onNew.length === index + 2, "its replacement");
      agents.get(onNew[index]).abort();
      await cluster.request("DELETE", path);
    }
    expect((await running).ending).toBe("promoted");
  });

  test.for([
    ["slow", "promoted"],
    ["stuck", "paused"],
  ])("a node joins on the new side, NotReady and with no agent: %s", async ([pool, ending], context) => {
    const { target, start, register, runAgent, untilBaking } = await poolOf(pool, 2, context);
    await start({ stages: [100], bake: "10s", deadline: "12s" });
    await target.clock.sleep(2000);
    const running = engine.run(target);
    await untilBaking();
    const name = `${pool}-joiner`;
    await register(name, false);
    // A Node may be down for half of the deadline before it counts.
    await target.clock.sleep(8000);
    if (ending === "promoted") {
      const conditions = [{ type: "Ready", status: "True", lastTransitionTime: new Date().toISOString() }];
      await patch(`/api/v1/nodes/${name}/status`, { status: { conditions } });
      void runAgent(name);
    }
    const driven = await running;
    expect(driven.ending).toBe(ending);
    if (ending === "paused") expect(driven.status.reason.message).toMatch(/did not come up.*stuck-joiner/);
  });

  test("a stage of one node is one node when the fleet has grown", async (context) => {
    const { target, start, join, onNew, status } = await poolOf("growing", 5, context);
    await start({});
    await engine.advance(target, { wait: true });
    await join(30);
    expect([(await status()).nodes, onNew.length]).toEqual([{ total: 35, old: 34, new: 1 }, 1]);
  });

  test("nodes that join a fleet of pinned nodes move one at a time", async (context) => {
    const { target, start, join, names, together } = await poolOf("pinned", 3, context);
    await start({ maxInFlight: 1 }, { first: names });
    await join(5);
    expect((await engine.run(target)).ending).toBe("promoted");
    expect(together).toEqual(Array(8).fill(1));
  });

  test("a node whose agent is dead is no canary, and pauses the rollout at worst", async (context) => {
    const { target, start, agents, names, status, onNew } = await poolOf("dead", 4, context);
    for (const name of names.slice(1)) agents.get(name).abort();
    await until(async () => (await status()).actual.silent === 3, "three agents to fall silent");
    await start({ deadline: "8s" });
    expect(await engine.run(target)).toMatchObject({ ending: "paused", status: { percent: 100 } });
    expect(onNew).toEqual([names[0]]);
  });

  test("an empty pool says so, and its first node is its canary", async (context) => {
    const { join, status, onNew } = await poolOf("empty", 0, context);
    const flags = ["--kubeconfig", cluster.kubeconfig, "--name", "empty"];
    const controller = startRollout(["controller", "--kubeconfig", cluster.kubeconfig]);
    context.onTestFinished(() => controller.stop());
    const applied = await rollout(["apply", directoryOf({ a: "new" }), "--auto", ...flags]);
    expect(applied).toMatchObject({ code: 0, stdout: expect.stringContaining("The fleet is empty") });
    const { stdout } = await rollout(["status", ...flags]);
    expect([stdout.includes("The fleet is empty"), stdout.includes("controller is running")]).toEqual([true, false]);
    const [first] = await join(1);
    await until(() => onNew.length > 0, "the first node to take the candidate");
    await join(5);
    expect([onNew, (await status()).nodes.new]).toEqual([[first], 1]);
  });
});

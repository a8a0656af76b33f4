import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { loadConnection } from "../../engine/adapters/kubernetes/kubeconfig.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { lightAgent } from "../support/light-agent.js";
import { until } from "../support/processes.js";
import { NODES_PER_CONNECTION, SharedTransport } from "../support/shared-transport.js";

const AGENTS = 1000;
const OUTAGE_MS = 10_000;
/**
 * Each wait is random, up to 2, 4, 8, 16 and then 30 s. After an outage of 10 s that brings about 145 agents back in the
 * busiest second, and fewer after a longer one. Waits that stopped growing at 8 s would bring about 240, and no jitter 1,000.
 */
const BUSIEST_SECOND = 220;

describeWith(["etcd", "kube-apiserver"], "1,000 agents", () => {
  test("come back from an outage spread over time", { timeout: 300_000 }, async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const record = { metadata: { name: "kubelet-default" }, data: { percent: "0", "old.a": "1" } };
    await cluster.create("/api/v1/namespaces/kube-system/configmaps", record);
    const connection = await loadConnection({ kubeconfig: cluster.kubeconfig });
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);

    // When each agent sent its latest list, not when a busy server answered it, which would spread any herd.
    const [askedMs, backMs, reported] = [new Map(), new Map(), new Set()];
    let isAway = false;
    const shared = Array.from({ length: AGENTS / NODES_PER_CONNECTION }, () => new SharedTransport());
    const running = Array.from({ length: AGENTS }, (_, index) => {
      const send = async (request) => {
        if (isAway) throw Object.assign(new Error("connect ECONNREFUSED"), { code: "ECONNREFUSED" });
        const { searchParams } = request.url;
        if (searchParams.has("limit")) askedMs.set(index, performance.now());
        const response = await shared[index % shared.length].send(request);
        if (request.method === "PATCH") reported.add(index);
        if (searchParams.has("watch") && response.status === 200) backMs.set(index, askedMs.get(index));
        return response;
      };
      const options = { transport: { send }, reportEveryMs: 600_000, onSighting() {} };
      return lightAgent(`node-${index}`, connection, options).run(stop.signal);
    });
    onTestFinished(() => (stop.abort(), Promise.all(running)));
    await until(() => backMs.size === AGENTS && reported.size === AGENTS, "every agent to connect", 120_000);

    // A fast machine restarts the server sooner, so the agents are kept from it until the outage has had its length.
    isAway = true;
    await cluster.killApiServer();
    backMs.clear();
    await Promise.all([cluster.startApiServer(), sleep(OUTAGE_MS)]);
    isAway = false;
    await expect.poll(() => backMs.size, { timeout: 120_000 }).toBe(AGENTS);
    const times = [...backMs.values()];
    const busiest = Math.max(...times.map((from) => times.filter((time) => time >= from && time < from + 1000).length));
    console.log(
      `Back over ${Math.round((Math.max(...times) - Math.min(...times)) / 1000)} s, at most ${busiest} in a second.`,
    );
    expect(busiest).toBeLessThan(BUSIEST_SECOND);
  });
});

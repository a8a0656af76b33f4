import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { encodeLease, leasesPath, reportName } from "../../engine/adapters/kubernetes/leases.js";
import * as engine from "../../engine/index.js";
import { untilRunning } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startFaultProxy, throttle } from "../support/fault-proxy.js";
import { startNginx } from "../support/nginx.js";
import { tempDir, until } from "../support/processes.js";
import { openRecord, revisionOf, V1, V2, V3 } from "./records.js";

const NAMES = ["node-1", "node-2", "node-3", "node-4"];
const site = (text) => ({ "site.conf": `location / { return ${text}; }\n` });

describeWith(["etcd", "kube-apiserver", "nginx"], "agents on a real API server", () => {
  let cluster;
  const open = (options = {}) => openRecord({ kubeconfig: cluster.kubeconfig, ...options });
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.createNodes(NAMES.map((name) => ({ name })));
  });
  afterAll(() => cluster?.stop());

  /** An account that may read one ConfigMap and write Leases. */
  const accountFor = ({ name }, account = name) =>
    cluster.serviceAccount("kube-system", account, {
      rules: [
        { apiGroups: [""], resources: ["configmaps"], resourceNames: [name], verbs: ["get", "list", "watch"] },
        { apiGroups: ["coordination.k8s.io"], resources: ["leases"], verbs: ["create", "patch"] },
      ],
    });

  test("it follows its Node's group, live, and records of one name in two namespaces never mix", async () => {
    const [usual, here, there] = await Promise.all(
      [{ name: "kubelet-default" }, { name: "gpu" }, { name: "gpu", namespace: "default" }].map((where) => open(where)),
    );
    await Promise.all([usual.init(V1), here.init(V2), there.init(V3)]);
    const node = usual.node("node-1", { name: undefined });
    await node.start();
    await untilRunning([node], V1);
    const point = (at) => usual.target.store.nodes.assign("node-1", at);
    await point("gpu");
    await untilRunning([node], V2);
    await usual.untilReported(node, { state: "left" });
    await point("default/gpu");
    await there.untilReported(node, { state: "ready", revision: revisionOf(V3), owned: true });
    await point("Not a name");
    await node.until(() => node.log().includes("names no record"), "it to hold");
    expect(node.files()).toEqual(V3);
    await point(undefined);
    await untilRunning([node], V1);
    const unregistered = usual.node("no-such-node", { name: undefined });
    expect((await unregistered.once()).json.reason).toBe("no-node");
    await unregistered.once({ once: false, boot: true, firstRecord: "gpu" });
    expect(unregistered.files()).toEqual(V2);
  });

  test("a report's age is by the server's clock, whatever the node's says", async () => {
    const record = await open();
    await record.init(V1);
    const { ref } = record.target;
    const write = (node, everyMs, skewMs) => {
      const report = { format: 1, node, state: "ready", revision: revisionOf(V1), version: "1", everyMs };
      const path = `${leasesPath(ref.namespace)}/${reportName(ref, node)}?fieldManager=test`;
      const contentType = "application/apply-patch+yaml";
      return cluster.request("PATCH", path, encodeLease(ref, report, undefined, Date.now() + skewMs), { contentType });
    };
    await Promise.all([write("node-1", 30_000, -600_000), write("node-2", 100, 600_000)]);
    const stateOf = async (node) => (await engine.which(record.target, node)).state;
    await until(async () => (await stateOf("node-2")) === "silent", "the dead node to go stale");
    expect(await stateOf("node-1")).toBe("updated");
  });

  test("with rights to one name, it outlasts 429s, a silent stream and a change of token", async () => {
    const record = await open();
    await record.init(V1);
    const proxy = await startFaultProxy(cluster);
    onTestFinished(() => proxy.stop());
    const tokenFile = join(tempDir(), "token");
    writeFileSync(tokenFile, (await accountFor(record.flags)).token);
    const kubeconfig = cluster.kubeconfigFor(undefined, { server: proxy.url, user: { tokenFile } });
    proxy.inject(throttle(1), { times: 2 });
    const node = record.node("node-2", { kubeconfig, relistEvery: "3s" });
    await node.start();
    await untilRunning([node], V1);

    await until(() => proxy.openStreams() > 0, "a watch");
    proxy.stallStreams();
    await record.offer(V2);
    await untilRunning([node], V2);

    writeFileSync(`${tokenFile}.new`, (await accountFor(record.flags, "successor")).token);
    renameSync(`${tokenFile}.new`, tokenFile);
    await cluster.request("DELETE", `/api/v1/namespaces/kube-system/serviceaccounts/${record.flags.name}`);
    proxy.inject({ status: 401 }, { times: 1 });
    proxy.dropConnections();
    await record.offer(V3);
    await record.untilReported(node, { state: "ready", revision: revisionOf(V3) });
  });

  test("nginx: good config spreads as planned, and bad config is stopped even with the API server down", async () => {
    const record = await open({ name: "nginx" });
    await record.init(site("200 one"));
    const { kubeconfig } = await accountFor(record.flags);
    const servers = await Promise.all(NAMES.map(startNginx));
    onTestFinished(() => Promise.all(servers.map((server) => server.stop())));
    const nodes = servers.map(({ hooks, home }, index) =>
      record.node(NAMES[index], { ...hooks, kubeconfig, probeTimeout: "2s" }, home),
    );
    await Promise.all(nodes.map((node) => node.start()));
    const answers = () => Promise.all(servers.map((server) => server.answer()));
    const untilAnswers = (expected) =>
      until(async () => (await answers()).join() === expected.join(), `answers of ${expected}`);
    await untilAnswers(NAMES.map(() => "200 one"));

    await record.offer(site("200 two"), 0);
    const { changing } = await engine.plan(record.target, "2nodes");
    await engine.advance(record.target, { to: "2nodes", wait: true });
    await untilAnswers(NAMES.map((name) => (changing.includes(name) ? "200 two" : "200 one")));
    await engine.advance(record.target, { to: 100, wait: true });
    await record.promote();
    await untilAnswers(NAMES.map(() => "200 two"));

    await record.offer({ "site.conf": "retrun 200;\n" });
    for (const node of nodes)
      expect((await record.untilReported(node, { state: "failed" })).message).toContain('unknown directive "retrun"');
    expect(nodes.map((node) => node.reloads().length)).toEqual([2, 2, 2, 2]);

    await record.offer(site("500 three"));
    await untilAnswers(NAMES.map(() => "500 three"));
    await cluster.killApiServer();
    await untilAnswers(NAMES.map(() => "200 two"));
    await cluster.startApiServer();
    expect((await record.untilReported(nodes[0], { state: "failed" })).message).toContain("probe answered 500");
  }, 120_000);
});

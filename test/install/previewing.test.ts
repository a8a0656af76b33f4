// `plan PATH`, and a new pool from Git, on a real API server under the installed roles.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { HEADER } from "../presets/drop-ins.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { createPod } from "../support/pod-objects.js";
import { until } from "../support/processes.js";
import { directoryOf } from "../support/rollout.js";

const MAPS = "/api/v1/namespaces/kube-system/configmaps";
const config = (settings) => directoryOf({ "a.conf": HEADER + settings });

describeWith(["etcd", "kube-apiserver", "kubectl"], "before a change", () => {
  let cluster, viewer;
  const versions = async () =>
    (await cluster.request("GET", MAPS)).body.items.map(({ metadata }) => metadata.resourceVersion);

  beforeAll(async () => {
    cluster = await startInstalled("--record", "gpu");
    viewer = cluster.kubeconfigFor(cluster.tokens.viewer);
    await cluster.createNodes([{ name: "full" }, { name: "idle", labels: { pool: "gpu" } }]);
    await cluster.create("/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "default" } });
    for (const index of [1, 2, 3, 4])
      await createPod(cluster, { name: `web-${index}`, node: "full", owner: "ReplicaSet/web" });
    expect((await cluster.run(`init ${config("maxPods: 110")}`)).code).toBe(0);
  });
  afterAll(() => cluster?.stop());

  test("plan and a dry run refuse a node that would not fit, and write nothing", async () => {
    const [before, small] = [await versions(), config("maxPods: 2")];
    const { code, stdout } = await cluster.run(`plan ${small}`);
    expect([code, stdout]).toEqual([3, expect.stringMatching(/full holds 4 pods[^]*maxPods 110 → 2[^]*Stage/)]);
    for (const verb of ["start", "apply"]) {
      const dryRun = await cluster.run(`${verb} ${small} --dry-run`);
      expect([dryRun.code, dryRun.stderr]).toEqual([3, expect.stringContaining("full holds 4 pods")]);
    }
    const asViewer = await cluster.run(`plan ${small}`, viewer);
    expect([asViewer.code, asViewer.stdout]).toEqual([0, expect.stringContaining("pods were not checked")]);
    expect((await cluster.run(`plan ${config("maxPods: 4")} --json`)).json).toMatchObject({
      ok: true,
      plan: { disruptions: { restart: 2, drain: 0, reboot: 0 } },
    });
    expect(await versions()).toEqual(before);
  });

  test("plan counts drains and reboots, names what would block them, and evicts nothing", async () => {
    const [pods, budgets] = [
      "/api/v1/namespaces/default/pods",
      "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    ];
    await createPod(cluster, { name: "bare", node: "idle" });
    await createPod(cluster, { name: "db-0", node: "idle", owner: "StatefulSet/db" });
    await cluster.request("PATCH", `${pods}/db-0`, { metadata: { labels: { app: "db" } } });
    const spec = { minAvailable: 1, selector: { matchLabels: { app: "db" } } };
    await cluster.create(budgets, { metadata: { name: "db-budget" }, spec });
    const status = {
      observedGeneration: 1,
      disruptionsAllowed: 0,
      currentHealthy: 1,
      desiredHealthy: 1,
      expectedPods: 1,
    };
    await cluster.request("PATCH", `${budgets}/db-budget/status`, { status });
    const folder = directoryOf({
      "all.txt": "1",
      "gpu.txt": "1",
      "hashroll.layout.yaml":
        "files: [{ match: all.txt, disruption: drain }, { match: gpu.txt, when: pool=gpu, disruption: reboot }]",
    });

    const { plan } = (await cluster.run(`plan ${folder} --json`)).json;
    expect(plan.disruptions).toEqual({ restart: 0, drain: 1, reboot: 1 });
    expect(plan.warnings.filter((text) => text.includes("blocked"))).toEqual([
      expect.stringMatching(/drain of idle .*default\/bare/),
      expect.stringMatching(/drain of idle .*default\/db-0 .*db-budget/),
    ]);
    expect((await cluster.run(`plan ${folder}`, viewer)).stdout).toContain("block a drain was not checked");
    const left = (await cluster.request("GET", pods)).body.items.filter(({ metadata }) => !metadata.deletionTimestamp);
    expect(left).toHaveLength(6);
  });

  test("--contexts shows equal clusters once", async () => {
    const kubeconfig = JSON.parse(readFileSync(viewer, "utf8"));
    const contexts = ["eu", "us"].map((name) => ({ ...kubeconfig.contexts[0], name }));
    const both = join(directoryOf({ config: JSON.stringify({ ...kubeconfig, contexts }) }), "config");
    const { code, stdout } = await cluster.run(`plan ${config("maxPods: 150")} --contexts eu,us --markdown`, both);
    expect([code, ...stdout.match(/^### .*/gm)]).toEqual([
      0,
      ...["Verdict", "Fields", "Stages", "Files"].map((title) => `### ${title} in \`eu\`, \`us\``),
    ]);
  });

  test("a commit makes a record for one pool, or says that an administrator must grant it", async () => {
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    const stop = new AbortController();
    const running = engine.runController({ kubeconfig, signal: stop.signal });
    onTestFinished(() => (stop.abort(), running));
    async function commit(record) {
      const [labels, annotations] = [{ "hashroll.io/feeds": record }, { "hashroll.io/selector": "pool=gpu" }];
      const metadata = { name: `${record}-git`, labels, annotations };
      await cluster.create(MAPS, { metadata, data: { "a.conf": `${HEADER}maxPods: 150` } });
      return until(async () => {
        const { annotations: said } = (await cluster.request("GET", `${MAPS}/${metadata.name}`)).body.metadata;
        return /progressing|refused/.test(said["status.hashroll.io/outcome"]) && said["status.hashroll.io/message"];
      }, "the outcome");
    }
    await commit("gpu");
    expect((await cluster.run("status --name gpu --json")).json.nodes.total).toBe(1);
    expect(await commit("other")).toContain("An administrator adds one with: rollout install --record NAME");
  });
});

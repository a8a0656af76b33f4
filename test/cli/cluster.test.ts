import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { select } from "../../engine/bucket/index.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { startFaultProxy } from "../support/fault-proxy.js";
import { directoryOf, rollout } from "../support/rollout.js";
import { names, workdir } from "./workdir.js";

const dropIn = (maxPods) =>
  directoryOf({
    "50-tuning.conf": `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nmaxPods: ${maxPods}\n`,
  });

describeWith(["etcd", "kube-apiserver", "kubectl"], "the command line, on a cluster of 5,000 Nodes", () => {
  const fleet = names(5000);
  let cluster;
  const run = (line, kubeconfig = cluster.kubeconfig) => rollout(line.split(" "), { env: { KUBECONFIG: kubeconfig } });
  const json = async (line, kubeconfig?) => {
    const result = await run(`${line} --json`, kubeconfig);
    expect(result.code, result.stderr).toBe(0);
    return result.json;
  };

  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.createNodes(
      fleet.map((name, index) => ({
        name,
        labels: { "topology.kubernetes.io/zone": `zone-${index % 3}`, pool: index < 100 ? "web" : "batch" },
        annotations: index >= 4990 ? { "kubelet.kubernetes.io/config": "gpu" } : {},
      })),
    );
  }, 300_000);
  afterAll(() => cluster?.stop());

  test("a kubelet drop-in is staged, and moving a quarter of the fleet is one write", async () => {
    await json(`init ${dropIn(110)}`);
    const { salt } = await json(`start ${dropIn(77)}`);
    const expected = fleet.slice(0, 4990).filter((name) => select(name, { salt, percent: 25 }) === "new");
    expect((await json("plan --to 25%")).changing.toSorted()).toEqual(expected.toSorted());

    const proxy = await startFaultProxy(cluster);
    const { stdout } = await run("advance --to 25%", cluster.kubeconfigFor(cluster.token, { server: proxy.url }));
    await proxy.stop();
    expect(stdout).toContain("kube-system/kubelet-default in context test");
    expect(stdout).toContain(`Moves ${expected.length.toLocaleString("en")} nodes`);
    // Asking who we are is a POST that stores nothing.
    const writes = proxy.requests.filter(
      ({ method, path }) => method !== "GET" && !path.endsWith("/selfsubjectreviews"),
    );
    // The second is to the copy for `restore`, which no node watches.
    const names = writes.map(({ path }) => /configmaps\/([\w.-]+)/.exec(path)?.[1]);
    expect(names).toEqual(["kubelet-default", "hashroll.copy.kubelet-default"]);
    expect((await json("status")).nodes).toEqual({ total: 4990, new: expected.length, old: 4990 - expected.length });

    const patch = '{"data":{"percent":"5"}}';
    await cluster.kubectl(["-n", "kube-system", "patch", "configmap", "kubelet-default", "-p", patch]);
    expect(await json("status")).toMatchObject({ percent: 5, phase: "paused" });
    expect(await json("rollback")).toMatchObject({ percent: 0, phase: "rolled-back", nodes: { new: 0 } });
  }, 120_000);

  test("a selector and a group each have their own Nodes", async () => {
    expect((await json(`start ${dropIn(50)} --name web --selector pool=web`)).nodes.total).toBe(100);
    expect((await json(`start ${dropIn(50)} --name gpu --group`)).nodes.total).toBe(10);
  });

  test("a 403 names the verb and the resource, and a fleet that cannot be read blocks no rollback", async () => {
    await json(`start ${dropIn(60)} --name guarded --salt 1`);
    await json("advance --name guarded --to 5%");
    const rules = (...verbs) => ({ rules: [{ apiGroups: [""], resources: ["configmaps"], verbs }] });
    const reader = await cluster.serviceAccount("kube-system", "reader", rules("get"));
    const denied = await run("rollback --name guarded", reader.kubeconfig);
    expect(denied).toMatchObject({ code: 1, stderr: expect.stringMatching(/^error: .*update configmaps/) });

    const writer = await cluster.serviceAccount("kube-system", "writer", rules("get", "update"));
    expect((await run("advance --name guarded", writer.kubeconfig)).stderr).toMatch(/list (nodes|leases)/);
    expect(await json("rollback --name guarded", writer.kubeconfig)).toMatchObject({
      from: 5,
      percent: 0,
      moved: null,
    });
  });

  test("with several files in KUBECONFIG, the context is the one that kubectl picks", async () => {
    const first = join(directoryOf({}), "first");
    const contexts = [{ name: "staging", context: { cluster: "test", user: "test" } }];
    writeFileSync(first, JSON.stringify({ apiVersion: "v1", kind: "Config", "current-context": "staging", contexts }));
    for (const files of [
      [first, cluster.kubeconfig],
      [cluster.kubeconfig, first],
    ]) {
      const kubeconfig = files.join(delimiter);
      const { stdout } = await cluster.kubectl(["config", "current-context"], { kubeconfig });
      const { location } = await json(`init --name either --dry-run -l pool=web`, kubeconfig);
      expect(location).toBe(`context ${stdout.trim()}`);
    }
  });

  test("a directory's record is a manifest that kubectl applies", async () => {
    const place = workdir({ "new/blob.bin": Buffer.from([0xff, 0xfe, 0]), "new/crlf.txt": "\ufeffa \r\n\tb\r\n\r\n" });
    await place.json("start new --name applied");
    const { percent, salt, old, new: candidate } = await place.json("advance --name applied --to 12.5");
    expect((await cluster.kubectl(["apply", "-f", join(place.cwd, "cluster")])).code).toBe(0);
    expect(await json("advance --name applied --to 50")).toMatchObject({ from: percent, salt, old, new: candidate });
  });
});

// A first rollout with the shipped manifests, on a release whose kubelet has no right of its own for /configz.
import { expect, onTestFinished, test, vi } from "vitest";
import { install } from "../../engine/index.js";
import { HEADER } from "../presets/drop-ins.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startInstalled } from "../support/installed.js";
import { startKubelet } from "../support/kubelet.js";
import { tempDir, until } from "../support/processes.js";
import { directoryOf, startRollout } from "../support/rollout.js";

const version = vi.hoisted(() => (process.env.TEST_KUBERNETES ||= "1.32"));
const config = (fields) => directoryOf({ "50.conf": HEADER + fields });

/** With a token that is bound to a pod on n1, as a DaemonSet's is. Before 1.31 none can be bound to a Node. */
async function kubeconfigOfPod({ create, kubeconfigFor }) {
  const [namespace, name] = ["/api/v1/namespaces/kube-system", "hashroll-agent"];
  const containers = [{ name, image: "hashroll:test", imagePullPolicy: "Never" }];
  await create(`${namespace}/pods`, {
    metadata: { name },
    spec: { nodeName: "n1", serviceAccountName: name, containers },
  });
  const spec = { boundObjectRef: { apiVersion: "v1", kind: "Pod", name } };
  return kubeconfigFor((await create(`${namespace}/serviceaccounts/${name}/token`, { spec })).status.token);
}

describeWithKubelet(import.meta.url, `Kubernetes ${version}`, () => {
  test("a first rollout needs no hand edit, and is judged by what its node runs", { timeout: 240_000 }, async () => {
    const cluster = await startInstalled();
    onTestFinished(() => cluster.stop());
    await cluster.run("init");
    const own = { name: "n1", flags: ["--enforce-node-allocatable="], config: { clusterDomain: "own.local" } };
    const kubelet = await startKubelet(cluster, own);
    onTestFinished(() => kubelet.stop());
    const [{ args }] = install({}).find(({ kind }) => kind === "DaemonSet").spec.template.spec.containers;
    const agent = startRollout([
      ...args.map((arg) => arg.replace("$(NODE_NAME)", "n1")),
      ...[`--target=${kubelet.dropInDir}`, `--state=${tempDir()}`, `--reload=${kubelet.restartCommand}`],
      ...[`--kubeconfig=${await kubeconfigOfPod(cluster)}`, "--report-every=1s"],
    ]);
    onTestFinished(async () => void (await agent.stop("SIGKILL")));

    const start = (fields) => cluster.run(`start ${config(fields)} --preset kubelet`);
    expect((await start("userNamespaces: {idsPerPod: 65536}")).stderr).toContain(`kubelet ${version} ignores it`);
    expect((await start("clusterDomain: other.local")).stderr).toContain("--allow-field clusterDomain");
    await until(async () => (await start("maxPods: 77\nclusterDomain: own.local")).code === 0, "the report", 60_000);

    const ended = await cluster.run("run --bake 1s --deadline 2m");
    expect(ended.code, ended.stdout + ended.stderr).toBe(0);
    expect((await kubelet.configz()).body.kubeletconfig.maxPods).toBe(77);
    expect(agent.stdout()).toContain("The config was not read back");
  });
});

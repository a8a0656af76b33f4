import { expect, onTestFinished, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { directoryOf, rollout } from "../support/rollout.js";
import { HEADER } from "./drop-ins.js";

describeWith(["etcd", "kube-apiserver", "kubectl"], "what Nodes say that they run", () => {
  test("doctor names the systems that own their config, and start judges by the kubelets' versions", async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    for (const [name, osImage, labels] of [
      ["a", "Bottlerocket OS 1.40.0 (aws-k8s-1.35)", {}],
      ["b", "Talos (v1.12.0)", {}],
      ["c", "Container-Optimized OS from Google", { "cloud.google.com/gke-nodepool": "default" }],
      ["d", "Ubuntu 24.04 LTS", { "kubernetes.azure.com/cluster": "one" }],
      ["e", "Ubuntu 24.04 LTS", {}],
    ]) {
      const status = { nodeInfo: { osImage, kubeletVersion: "v1.35.1" } };
      await cluster.create("/api/v1/nodes", { metadata: { name, labels }, status });
    }
    const run = (...words) => rollout(words, { env: { KUBECONFIG: cluster.kubeconfig } });
    await run("init");
    const { checks } = JSON.parse((await run("doctor", "--json")).stdout);
    const said = checks.filter(({ check }) => check === "systems").map(({ message }) => message.split(".")[0]);
    expect(said).toEqual(["Bottlerocket is on a", "Talos is on b", "GKE is on c", "AKS is on d"]);

    const files = directoryOf({ "a.conf": `${HEADER}featureGates: {ImageVolume: false}` });
    expect((await run("start", files, "--preset", "kubelet")).stderr).toContain("would be switched off");
    const linted = await Promise.all(
      ["1.34", "1.35"].map((version) => run("lint", files, "--kubelet-version", version)),
    );
    expect(linted.map(({ code }) => code)).toEqual([0, 2]);
  });
});

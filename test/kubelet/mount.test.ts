import { expect, onTestFinished, test } from "vitest";
import { openRecord, V1, V2 } from "../agent/records.js";
import { untilRunning } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startKubelet } from "../support/kubelet.js";

describeWithKubelet(import.meta.url, "an agent on a real kubelet's volume", () => {
  test("follows a record that is absent at first, and holds when it is deleted", { timeout: 240_000 }, async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const kubelet = await startKubelet(cluster, { name: "node-1" });
    onTestFinished(() => kubelet.stop());
    const record = await openRecord({ kubeconfig: cluster.kubeconfig });
    const mount = await kubelet.mountConfigMap("kube-system", record.flags.name);
    const node = record.node("node-1", { mount, kubeconfig: undefined });
    await node.start();
    expect(node.log()).toContain("There is no record");

    await record.init(V1);
    await record.offer(V2);
    await untilRunning([node], V2, 90_000);
    await record.remove();
    await node.until(() => node.log().split("There is no record").length === 3, "an empty mount", 90_000);
    expect(node.files()).toEqual(V2);
  });
});

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startCluster, type Cluster } from "./cluster.js";
import { describeWithKubelet } from "./describe-with-kubelet.js";
import { startKubelet, type Kubelet } from "./kubelet.js";
import { runProcess } from "./processes.js";

describeWithKubelet(import.meta.url, "the test kubelet", () => {
  let cluster: Cluster;
  let kubelet: Kubelet;
  beforeAll(async () => {
    cluster = await startCluster();
    kubelet = await startKubelet(cluster, { name: "worker-1" });
  });
  afterAll(async () => {
    await kubelet?.stop();
    await cluster?.stop();
  });

  test("shows /configz to a token that may get nodes/configz, and to no other", async () => {
    const statusWith = async (resource: string, node: string) => {
      const clusterRules = [{ apiGroups: [""], resources: [resource], resourceNames: [node], verbs: ["get"] }];
      const { token } = await cluster.serviceAccount("default", `${resource.replace("/", "-")}-${node}`, {
        clusterRules,
      });
      return (await kubelet.configz(token)).status;
    };
    expect(await statusWith("nodes/configz", "worker-1")).toBe(200);
    expect(await statusWith("nodes/configz", "worker-2")).toBe(403);
    expect(await statusWith("nodes", "worker-1")).toBe(403);
    expect((await kubelet.configz("nonsense")).status).toBe(401);
  });

  test("lays out a ConfigMap volume", async () => {
    await cluster.create("/api/v1/namespaces/default/configmaps", {
      metadata: { name: "map" },
      data: { percent: "5" },
    });
    const volume = await kubelet.mountConfigMap("default", "map");
    expect(readFileSync(join(volume, "percent"), "utf8")).toBe("5");
  });

  test("outlives the process group of the command that restarts it", async () => {
    expect((await runProcess("sh", ["-c", kubelet.restartCommand])).code).toBe(0);
    await kubelet.untilHealthy();
    expect(kubelet.starts()).toBe(2);
  });
});

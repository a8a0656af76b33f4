import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openRecord, V1 } from "../agent/records.js";
import { startCluster } from "../support/cluster.js";
import { describeUnavailable, describeWith } from "../support/describe-with.js";
import { runProcess, tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

const describeExecutable = process.config.variables.node_shared
  ? (_, title) => describeUnavailable(title, "It needs an official Node.js build, not one with a shared library.")
  : describeWith;

describeExecutable(["etcd", "kube-apiserver"], "the single executable", () => {
  test("runs an agent against a cluster with no node on PATH", { timeout: 180_000 }, async () => {
    const executable = join(tempDir(), "rollout");
    const building = runProcess(process.execPath, [join(ROOT, "scripts/executable.js"), executable]);
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const built = await building;
    expect(built.code, built.stderr).toBe(0);
    const record = await openRecord({ kubeconfig: cluster.kubeconfig });
    await record.init(V1);
    const node = record.node("node-1", { validate: undefined, probe: undefined, reload: "! command -v node" });
    const { code, stderr } = await runProcess(executable, node.command({ once: true }), { env: { PATH: tempDir() } });
    expect([code, node.files()], stderr).toEqual([0, V1]);
    expect((await record.report(node)).state).toBe("ready");
  });
});

// What only a cluster has: Nodes, groups, Leases and a leader.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startCluster } from "../../support/cluster.js";
import { jsonLines, type Session } from "../session.js";
import { nodeFlags, PROBE } from "./agents.js";
import { passingGates } from "./drivers.js";

const NODE = "/api/v1/nodes/worker";

export async function onCluster(session: Session) {
  const { json, start, note, read, env, cwd } = session;
  const cluster = await startCluster();
  onTestFinished(cluster.stop);
  const gates = await passingGates(session);
  Object.assign(env, { ROLLOUT_DIR: undefined, KUBECONFIG: cluster.kubeconfig });
  cpSync(cluster.kubeconfig, join(cwd, "kubeconfig"));
  await json("init v1 --kubeconfig kubeconfig --context test");
  await json("init v2 --name gpu --group");
  await json(`agent --once ${nodeFlags("worker")} --first-record kubelet-default`);

  await cluster.createNodes([{ name: "worker", labels: { pool: "gpu" } }]);
  const taints = [{ key: "hashroll.io/unconfigured", effect: "NoSchedule" }];
  await cluster.request("PATCH", NODE, { spec: { taints } });
  const agent = start(`agent ${nodeFlags("worker")} ${PROBE} --report-every 500ms --lift-taint`);
  await agent.until(async () => !(await cluster.request("GET", NODE)).body.spec.taints, "the taint to go");
  await json("doctor", 3);
  await json("doctor --fleet fleet.csv", 3);

  await json("assign --name gpu -l pool=gpu --dry-run");
  await json(`assign --name gpu --selector pool=gpu --strategy query.yaml --bake 0s --deadline 1m ${gates.flags}`);
  expect(read("worker/target/app.conf")).toBe("v2\n");
  note("the Node's annotations", (await cluster.request("GET", NODE)).body.metadata.annotations);
  await json("status --name gpu");

  await json("start v3 --name gpu --salt 7 --stages 100 --bake 0s --auto");
  for (const scope of ["--watch-namespace kube-system", "--all-namespaces"]) {
    const controller = start(`controller ${scope} --lease-duration 9s`);
    const lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/hashroll.controller";
    const held = async () => (await cluster.request("GET", lease)).body.spec;
    await controller.until(async () => (await held()).holderIdentity && jsonLines(controller)[0], "it to lead");
    note("its Lease's duration", (await held()).leaseDurationSeconds);
    const record = async () => (await cluster.request("GET", "/api/v1/namespaces/kube-system/configmaps/gpu")).body;
    await controller.until(async () => (await record()).data["old.app.conf"] === "v3\n", "a promotion");
    note("its exit code", (await controller.stop()).code);
  }
  await json("list");
}

// The DaemonSet's readiness probe on real agents, and its update under a real controller manager.
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { newAgent, type Flags } from "../support/agents.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { startProcess, tempDir, until } from "../support/processes.js";
import { tool } from "../support/tools.js";

const NODES = Array.from({ length: 30 }, (_, index) => ({
  name: `n${index}`,
  labels: { "kubernetes.io/os": "linux" },
}));
const PODS = "/api/v1/namespaces/kube-system/pods";
const DAEMON_SET = "/apis/apps/v1/namespaces/kube-system/daemonsets/hashroll-agent";
const [container] = JSON.parse(JSON.stringify(engine.install().at(-1))).spec.template.spec.containers;

describeWith(["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"], "the agent's pod", () => {
  let cluster: Awaited<ReturnType<typeof startInstalled>>;
  beforeAll(async () => {
    cluster = await startInstalled();
    await cluster.createNodes(NODES);
  });
  afterAll(() => cluster?.stop());

  /** Starts an agent with the pod's rights, unless the flags give others, and returns the probe's request to it. */
  async function startAgent(node: string, flags: Flags = {}) {
    const { kubeconfig } = await cluster.agentOn(node);
    const agent = newAgent(node, { kubeconfig, listen: 0, ...flags });
    onTestFinished(async () => void (await agent.stop("SIGKILL")));
    await agent.start();
    const { host, path } = container.readinessProbe.httpGet;
    const url = `http://${host}:${/on port (\d+)/.exec(agent.log())[1]}${path}`;
    const probe = () => fetch(url).then(async (response) => `${response.status} ${await response.text()}`);
    const untilReady = () => agent.until(async () => (await probe()).startsWith("200"), "readiness");
    return { ...agent, probe, untilReady };
  }

  test("is probed where its agent listens, which is on loopback", () => {
    const { host, port } = container.readinessProbe.httpGet;
    expect(container.args).toContain(`--listen=127.0.0.1:${port}`);
    expect(host).toBe("127.0.0.1");
  });

  test("is Ready before there is a record, from the API or a mount", async () => {
    for (const agent of [await startAgent("n0"), await startAgent("n1", { mount: tempDir("mount") })]) {
      expect(agent.log()).toContain("holding: There is no record");
      await agent.untilReady();
    }
  });

  test("is Ready on a Node whose group names no record", async () => {
    await cluster.kubectl(["annotate", "node", "n2", "kubelet.kubernetes.io/config=Not A Name"]);
    const agent = await startAgent("n2");
    expect(agent.log()).toContain("which names no record");
    await agent.untilReady();
  });

  test("is Ready on a node whose service is failing", async () => {
    const { code, stderr } = await cluster.run("init");
    expect(code, stderr).toBe(0);
    const agent = await startAgent("n3", { probe: "false" });
    await agent.until(() => agent.log().includes("unhealthy: "), "the probe to fail");
    await agent.untilReady();
  });

  test("is not Ready if it cannot read its record", async () => {
    const { kubeconfig } = await cluster.serviceAccount("kube-system", "no-rights");
    const agent = await startAgent("n4", { kubeconfig });
    expect(await agent.probe()).toMatch(/^503 .*has not read its record/);
  });

  test("is not Ready if it cannot report", async () => {
    const { kubeconfig } = await cluster.agentOn(undefined);
    const agent = await startAgent("n5", { kubeconfig });
    await agent.until(() => agent.log().includes("Cannot report"), "the report to be refused");
    expect(await agent.probe()).toMatch(/^503 .*has not delivered a report/);
  });

  test("with an image that never becomes Ready reaches one node of thirty", async () => {
    const flags = ["--controllers=daemonset", "--leader-elect=false", "--secure-port=0"];
    const manager = startProcess(tool("kube-controller-manager"), [`--kubeconfig=${cluster.kubeconfig}`, ...flags]);
    onTestFinished(async () => void (await manager.stop("SIGKILL")));
    const pods = async () => (await cluster.request("GET", PODS)).body.items;
    const untilCounted = (counts: object) =>
      manager.until(
        async () => expect((await cluster.request("GET", DAEMON_SET)).body.status).toMatchObject(counts) ?? true,
        JSON.stringify(counts),
      );

    // No kubelet runs here, so the test says that the first pods have been Ready for a long time.
    await untilCounted({ currentNumberScheduled: NODES.length });
    const conditions = [{ type: "Ready", status: "True", lastTransitionTime: "2020-01-01T00:00:00Z" }];
    for (const { metadata } of await pods())
      await cluster.request("PATCH", `${PODS}/${metadata.name}/status`, { status: { phase: "Running", conditions } });
    await untilCounted({ numberAvailable: NODES.length });

    await cluster.kubectl(["-n", "kube-system", "set", "image", "daemonset/hashroll-agent", "agent=broken"]);
    await until(async () => (await pods()).some(({ spec }) => spec.containers[0].image === "broken"), "the first pod");
    const wait = ["-n", "kube-system", "rollout", "status", "daemonset/hashroll-agent", "--timeout=5s"];
    expect((await cluster.kubectl(wait)).code).toBe(1);
    const { status } = (await cluster.request("GET", DAEMON_SET)).body;
    expect(status).toMatchObject({ updatedNumberScheduled: 1, numberAvailable: NODES.length - 1 });
  }, 120_000);
});

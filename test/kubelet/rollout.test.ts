// Real kubelets, with agents that have their DaemonSet's arguments and rights, and an operator who is no admin.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { install } from "../../engine/index.js";
import { describeWithKubelet } from "../support/describe-with-kubelet.js";
import { startInstalled } from "../support/installed.js";
import { startKubelet } from "../support/kubelet.js";
import { freePort, tempDir, until } from "../support/processes.js";
import { directoryOf, startRollout } from "../support/rollout.js";

const dropIn = (fields) => `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n${fields}\n`;
const config = (fields) => directoryOf({ "50-tuning.conf": dropIn(fields) });
const GOOD = "maxPods: 77\nimageMinimumGCAge: 180s\nkubeReserved: {memory: 0.25Gi}";

describeWithKubelet(import.meta.url, "rolling out kubelet config", () => {
  let cluster, worker, other;
  const started = [];
  /** Programs here hide the machine's own from the agents. */
  const shims = tempDir();
  const nodeOf = async (name) => (await cluster.request("GET", `/api/v1/nodes/${name}`)).body;

  async function startNode(name, options = {}) {
    const kubelet = await startKubelet(cluster, { name, config: { nodeLeaseDurationSeconds: 8 }, ...options });
    const { args } = install({ startupTaint: true }).find(({ kind }) => kind === "DaemonSet").spec.template.spec
      .containers[0];
    const local = {
      target: kubelet.dropInDir,
      state: tempDir(),
      reload: kubelet.restartCommand,
      listen: `127.0.0.1:${await freePort()}`,
      kubeconfig: (await cluster.agentOn(name)).kubeconfig,
    };
    const brisk = { "report-every": "1s", "probe-timeout": "8s" };
    const flags = Object.entries({ ...local, ...brisk, ...options.agent }).map(([flag, value]) => `--${flag}=${value}`);
    const agent = startRollout([...args.map((arg) => arg.replace("$(NODE_NAME)", name)), ...flags], {
      env: { PATH: `${shims}:${process.env.PATH}` },
    });
    started.push(kubelet, agent);
    await agent.until(() => agent.stdout().includes('"condition"'), "the agent");
    return { ...kubelet, agent };
  }
  async function rollOut(fields, flags = "") {
    const { code, stderr } = await cluster.run(`start ${config(fields)} --preset kubelet ${flags}`.trim());
    expect(code, stderr).toBe(0);
    const ended = await cluster.run("run --bake 1s --deadline 1m");
    await until(
      async () => (await cluster.run("status --json")).json.actual.updated === 1,
      "the node to settle",
      60_000,
    );
    return ended;
  }

  beforeAll(async () => {
    cluster = await startInstalled("--record", "gpu", "--startup-taint");
    await cluster.run("init");
    await cluster.run("init --name gpu --group");
    const inGpu = ["--node-labels=kubelet.kubernetes.io/config=gpu"];
    [worker, other] = await Promise.all([
      startNode("worker", {
        flags: [
          "--register-with-taints=hashroll.io/unconfigured=:NoSchedule,mine=:NoSchedule",
          "--pod-max-pids=900",
          // It exits if the agent's trial of a config asks for its lock.
          `--lock-file=${join(tempDir(), "lock")}`,
          "--exit-on-lock-contention",
        ],
      }),
      startNode("other", { configDir: false, flags: inGpu }),
    ]);
  });
  afterAll(async () => {
    await Promise.all(started.map((each) => each.stop("SIGKILL")));
    await cluster?.stop();
  });

  test("installing restarts nothing, and the agent lifts the startup taint alone", async () => {
    const taints = async () => (await nodeOf("worker")).spec.taints.map(({ key }) => key);
    await expect.poll(taints, { timeout: 20_000 }).not.toContain("hashroll.io/unconfigured");
    expect([await taints(), worker.starts()]).toEqual([expect.arrayContaining(["mine"]), 1]);
  });

  test("maxPods goes from start to the Node's capacity with one restart, and none in another group", async () => {
    const { code, stderr } = await rollOut(GOOD);
    expect(code, stderr).toBe(0);
    await expect.poll(async () => (await nodeOf("worker")).status.capacity.pods, { timeout: 20_000 }).toBe("77");
    expect([worker.starts(), other.starts()]).toEqual([2, 1]);
    expect((await cluster.run("which worker")).stdout).not.toContain("not checked");
    const { sizing } = (await cluster.run("which worker --json")).json.report;
    expect(sizing.dropIns).toEqual({ "50-tuning.conf": { maxPods: "77", "kubeReserved.memory": "0.25Gi" } });
  });

  test.each([
    ["kubeReserved: {memory: 900Ti}", /It reserves [\d,]+Mi of memory/],
    ["evictionHard: {nodefs.inodesFree: 100Ti}", /nodefs.inodesFree is 100Ti, and this node has only/],
    ["evictionHard: {pid.available: 99.999%, memory.available: 99.9%}", /memory.available is 99.9%.*pid.available/],
    // Lint can only warn of this, since a node's own config may lower the other threshold.
    ["imageGCHighThresholdPercent: 50", /kubelet rejects it: .*imageGCLowThresholdPercent/],
  ])("%j is refused by the node, and its kubelet runs on", async (fields, words) => {
    const starts = worker.starts();
    const { code, stderr } = await rollOut(fields);
    expect([code, stderr]).toEqual([4, expect.stringContaining("Refused, with no restart.")]);
    expect(stderr).toMatch(words);
    expect([worker.starts(), worker.running()]).toEqual([starts, true]);
  });

  test("a misspelt key is refused at start, and caught by read-back when forced, as are overridden values", async () => {
    const refused = await cluster.run(`start ${config("maxPod: 88")} --preset kubelet`);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/maxPod .*maxPods/) });

    writeFileSync(join(worker.dropInDir, "99-local.conf"), dropIn("registryBurst: 20"));
    const { code, stderr } = await rollOut("maxPod: 88\npodPidsLimit: 500\nregistryBurst: 30", "--allow-field maxPod");
    rmSync(join(worker.dropInDir, "99-local.conf"));
    expect(code).toBe(4);
    expect(stderr).toContain("The kubelet ignored maxPod in 50-tuning.conf. Did you mean maxPods?");
    expect(stderr).toMatch(/podPidsLimit is 900.*--pod-max-pids overrides it/);
    expect(stderr).toMatch(/registryBurst is 20.*99-local.conf overrides it/);
  }, 120_000);

  test("a config that kills the kubelet is reverted by the node, and rolled back", async () => {
    const { code, stderr } = await rollOut(
      "topologyManagerPolicy: best-effort\ntopologyManagerPolicyOptions: {unheard-of: 'true'}",
      "--allow-field topologyManagerPolicy --allow-field topologyManagerPolicyOptions.unheard-of",
    );
    expect([code, stderr]).toEqual([4, expect.stringMatching(/Rolled back to 0%.*The kubelet (is not running|exits)/)]);
    await worker.untilHealthy();
    expect((await worker.configz()).body.kubeletconfig.maxPods).toBe(77);
  }, 120_000);

  test("a field that hands over the node is refused by the agent, whatever the operator allowed", async () => {
    const starts = worker.starts();
    const { code, stderr } = await rollOut("staticPodPath: /tmp/pods", "--allow-field staticPodPath");
    expect([code, stderr]).toEqual([4, expect.stringContaining("staticPodPath can hand over the node")]);
    expect(worker.starts()).toBe(starts);
  });

  test("a trial with an unknown ending stops nothing, and the node says that it was not checked", async () => {
    writeFileSync(join(shims, "nsenter"), "#!/bin/sh\necho 'not today' >&2; exit 1\n", { mode: 0o755 });
    const { code, stderr } = await rollOut(`${GOOD}\nregistryBurst: 12`);
    expect(code, stderr).toBe(0);
    expect((await cluster.run("which worker")).stdout).toMatch(/not checked .*it ended with: not today/);
  });

  test("a kubelet with no --config-dir is not restarted, and its node says how to enable it", async () => {
    const doctor = async () => (await cluster.run("doctor --name gpu")).stdout;
    await expect.poll(doctor, { timeout: 20_000 }).toMatch(/does not read the agent's directory on 1 node \(other\)/);
    await cluster.run(`start ${config(GOOD)} --name gpu --preset kubelet`);
    await cluster.run("advance --to 100 --name gpu");
    const which = async () => (await cluster.run("which other --name gpu")).stdout;
    await expect.poll(which, { timeout: 20_000 }).toMatch(/holding.*Add --config-dir=/);
    expect(other.starts()).toBe(1);
  });
});

// examples/whole-node, typed as a user would, with real agents on a real API server.
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { RELEASES } from "../compat/releases.js";
import { newAgent, stopAgents } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { tempDir } from "../support/processes.js";
import { directoryOf, rollout, ROOT } from "../support/rollout.js";

const EXAMPLE = join(ROOT, "examples/whole-node");
const RESERVED = `memory: ${Math.floor(totalmem() / 2 ** 20 / 16) + 255}Mi`;
const POOLS = { "web-1": "web", "web-2": "web", "gpu-1": "gpu" };

describeWith(["etcd", "kube-apiserver", "kubectl"], "a side with a layout", () => {
  let cluster;
  const agents = {};

  async function type(line: string, code = 0) {
    const exit = await rollout(line.split(" "), { env: { KUBECONFIG: cluster.kubeconfig } });
    expect(exit.code, `rollout ${line}\n${exit.stdout}${exit.stderr}`).toBe(code);
    return { ...exit, text: exit.stdout + exit.stderr };
  }

  function startAgent(name: string, rootNames: string[]) {
    const home = agents[name]?.home ?? tempDir("node");
    const roots = Object.fromEntries(rootNames.map((root) => [root, { target: join(home, root) }]));
    writeFileSync(join(home, "agent.json"), JSON.stringify({ roots }));
    agents[name] = newAgent(name, { kubeconfig: cluster.kubeconfig, config: join(home, "agent.json") }, home);
    return agents[name].start();
  }

  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.createNodes(Object.entries(POOLS).map(([name, pool]) => ({ name, labels: { pool } })));
    await type("init --stages 1node,2nodes,100 --bake 0s");
    await Promise.all(
      Object.keys(POOLS).map((name) => startAgent(name, name === "web-2" ? ["sysctl"] : ["sysctl", "containerd"])),
    );
  });
  afterAll(() => Promise.all([stopAgents(Object.values(agents)), cluster?.stop()]));

  test("lint shows each kind's files with no cluster, and start refuses a bad template with its line", async () => {
    expect((await type(`lint ${EXAMPLE}`)).text).toMatch(/memory: 2303Mi[^]*pool=gpu[^]*maxParallelImagePulls/);
    const fleet = directoryOf({ "nodes.json": (await cluster.kubectl(["get", "nodes", "-o", "json"])).stdout });
    const { kinds } = (await type(`lint ${EXAMPLE} --fleet ${fleet}/nodes.json --json`)).json;
    expect(kinds.map(({ nodes, files }) => [nodes, files.length])).toEqual([
      [2, 1],
      [1, 2],
    ]);

    const bad = tempDir();
    cpSync(EXAMPLE, bad, { recursive: true });
    writeFileSync(join(bad, "50-reserve.conf"), "\n\n${{ node.memory }}");
    expect((await type(`start ${bad}`, 2)).text).toMatch(/50-reserve.conf:3: /);
    writeFileSync(join(bad, "50-reserve.conf"), "${{ node.labels.zone }}");
    expect((await type(`start ${bad}`, 2)).text).toMatch(/fails on 3 nodes.*50-reserve.conf:1: /);
  });

  test("one node of each kind goes first, and plan says which nodes lack a root", async () => {
    await type(`start ${EXAMPLE}`);
    const plan = (await type("plan --json")).json;
    expect(plan.changing.slice(0, 2)).toEqual(["web-1", "gpu-1"]);
    expect(plan.kinds).toMatchObject([
      {
        nodes: 2,
        stage: "1node",
        fields: [{ field: "kubeReserved.memory" }, { field: "fs.inotify.max_user_instances" }],
      },
      { nodes: 1, stage: "2nodes", description: expect.stringContaining("pool=gpu") },
    ]);
    expect(plan.warnings).toContain("1 node would hold, for lack of the root containerd: web-2.");
    expect((await type("plan")).text).toContain(RESERVED);
  });

  test("with too few early stages, start says which kinds they do not reach", async () => {
    expect((await type(`start ${EXAMPLE} --stages 1node,100 --dry-run`)).text).toMatch(
      /do not reach every kind.*gpu-1/,
    );
  });

  test("an agent that knows no layouts holds", async () => {
    const [{ script }] = RELEASES;
    const released = newAgent("web-1", { kubeconfig: cluster.kubeconfig }, undefined, script);
    await agents["web-1"].stop();
    expect((await released.once()).json).toMatchObject({ outcome: "holding", reason: "too-new" });
    await startAgent("web-1", ["sysctl", "containerd"]);
  });

  test("each node gets its own files, which shows them, and a label edit changes none", async () => {
    await agents["web-2"].stop();
    await startAgent("web-2", ["sysctl", "containerd"]);
    await type("run");
    for (const [name, { files, home }] of Object.entries(agents)) {
      expect(Object.keys(files())).toEqual(name === "gpu-1" ? ["50-reserve.conf", "60-gpu.conf"] : ["50-reserve.conf"]);
      expect(files()["50-reserve.conf"]).toContain(RESERVED);
      expect(readFileSync(join(home, "sysctl/60-inotify.conf"), "utf8")).toContain("1024");
      expect(existsSync(join(home, "containerd/certs.d/docker.io/hosts.toml"))).toBe(true);
    }
    expect((await type("which gpu-1")).text).toMatch(/Its files:[^]*60-gpu.conf/);
    expect((await type("which web-1 --json")).json.filesNote).toBeNull();

    await cluster.kubectl(["label", "node", "web-1", "pool=gpu", "--overwrite"]);
    await agents["web-1"].stop();
    await startAgent("web-1", ["sysctl", "containerd"]);
    expect(Object.keys(agents["web-1"].files())).toEqual(["50-reserve.conf"]);
    expect((await type("which web-1")).text).toContain("have changed since it took this revision");
  });

  test("off a cluster, labels come from --label", async () => {
    const dir = tempDir();
    const side = directoryOf({
      "hashroll.layout.yaml": "files: [{match: a, template: true}]",
      a: "${{ node.labels.rack }}",
    });
    await type(`init ${side} --dir ${dir}`);
    const agent = newAgent("host", { dir });
    expect((await agent.once()).json).toMatchObject({ outcome: "holding", reason: "template-failed" });
    expect((await agent.once({ label: "rack 7" })).code).toBe(2);
    await agent.once({ label: "rack=7" });
    expect(agent.files()).toEqual({ a: "7" });
  });
});

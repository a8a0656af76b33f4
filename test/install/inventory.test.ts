// Real agents with the shipped roles, on nodes whose drop-ins were made by hand.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newAgent, stopAgents } from "../support/agents.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { tempDir, until } from "../support/processes.js";
import { directoryOf } from "../support/rollout.js";

const dropIn = (fields) => `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n${fields}\n`;
const OWN_FILES = {
  "node-1": { "10-pool.conf": dropIn("maxPods: 200\nkubeReserved: {memory: 1Gi}\nstaticPodPath: /pods") },
  "node-2": { "99-hotfix.conf": dropIn("maxPods: 30") },
  "node-3": {},
  "node-4": { "10-pool.conf": dropIn("maxPods: 110") },
};

describeWith(["etcd", "kube-apiserver", "kubectl"], "inventory", () => {
  let cluster, viewer, agents;
  const view = (line) => cluster.run(line, viewer);

  beforeAll(async () => {
    cluster = await startInstalled();
    viewer = cluster.kubeconfigFor(cluster.tokens.viewer);
    for (const name of [...Object.keys(OWN_FILES), "no-agent"])
      await cluster.request("POST", "/api/v1/nodes", { metadata: { name } });
    const start = async ([name, files]) => {
      const { kubeconfig } = await cluster.agentOn(name);
      const agent = newAgent(name, { kubeconfig, preset: "kubelet" });
      for (const [file, text] of Object.entries(files)) writeFileSync(join(agent.target, file), text);
      await agent.start();
      return agent;
    };
    agents = await Promise.all(Object.entries(OWN_FILES).map(start));
    await until(async () => (await view("inventory --json")).json?.nodes === 4, "the reports", 60_000);
  });
  afterAll(async () => {
    await stopAgents(agents ?? []);
    await cluster?.stop();
  });

  test("before there is a record, a viewer sees the odd nodes first, and the files that were left behind", async () => {
    const { code, stdout, stderr } = await view("inventory");
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toMatchInlineSnapshot(`
      "kubelet: 4 nodes in 3 groups, with 16 settings in common
        1 node: node-2
          maxPods  30  from 99-hotfix.conf
        1 node: node-1
          kubeReserved.memory  1Gi    from 10-pool.conf
          maxPods              200    from 10-pool.conf
          staticPodPath        /pods  from 10-pool.conf
        2 nodes: node-3, node-4
          kubeReserved.memory  (not set)
          maxPods              110        from 10-pool.conf
          staticPodPath        (not set)
        Files that hashroll does not manage:
          99-hotfix.conf  1 node: node-2
          10-pool.conf    2 nodes: node-1, node-4
      warning: Nothing is known of 1 node (no-agent), whose agent is silent or too old to say.
      "
    `);
    expect((await view("inventory --json")).json).toMatchObject({ unknown: ["no-agent"] });
  });

  test("a group is written as a folder that passes the lint, and never over other files", async () => {
    const folder = join(tempDir(), "config");
    const { stdout } = await view(`inventory --write ${folder} --like NODE-1`);
    expect(stdout).toMatch(/Wrote 1 file .* node-1\.\nLeft out of kubelet\. .*risky.*: staticPodPath\./);
    expect(readFileSync(join(folder, "50-kubelet.conf"), "utf8")).toBe(
      dropIn("maxPods: 200\nkubeReserved:\n  memory: 1Gi"),
    );
    expect((await view(`lint ${folder} --preset kubelet`)).code).toBe(0);

    expect(await view(`inventory --write ${folder}`)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/not empty/),
    });
    expect(await view(`inventory --write ${tempDir()} --like no-agent`)).toMatchObject({ code: 3 });
    expect(readdirSync(folder)).toEqual(["50-kubelet.conf"]);
  });

  test("a plan has the real present values, and names the node on which a later file would win", async () => {
    const started = await cluster.run(
      `start ${directoryOf({ "50-tuning.conf": dropIn("maxPods: 77") })} --preset kubelet`,
    );
    expect(started.code, started.stderr).toBe(0);
    const { stdout } = await view("plan");
    expect(stdout).toMatch(/maxPods (200 on 1 node, 30|30 on 1 node, 200) on 1, 110 on 2 → 77/);
    expect(stdout).toContain("\n  99-hotfix.conf would override it on 1 node: node-2\n");

    // A file of the same name replaces it.
    await cluster.run(`start ${directoryOf({ "99-hotfix.conf": dropIn("maxPods: 77") })} --preset kubelet --replace`);
    const { fields, warnings } = (await view("plan --json")).json;
    expect(fields).toMatchObject([{ field: "maxPods", new: "77", overridden: [] }]);
    expect(warnings).toContainEqual(expect.stringMatching(/^99-hotfix.conf would replace .* 1 node: node-2\./));
    expect(stdout).not.toContain("would replace");
  });

  test("a file that is added later is found, and no credential is in any report", async () => {
    const secrets = "staticPodURL: https://me:hunter2@example.com/\nstaticPodURLHeader: {X-Mine: [hunter2]}";
    writeFileSync(join(agents[2].target, "late.conf"), dropIn(secrets));
    const inventory = async () => (await view("inventory --json")).stdout;
    await until(async () => (await inventory()).includes("late.conf"), "the new file");
    expect(await inventory()).toContain("<masked>");
    expect(await inventory()).not.toContain("hunter2");
  });
});

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { openRecord, settledNode, V1, V2 } from "../agent/records.js";
import { TOY_SERVICE, untilRunning, type Flags } from "../support/agents.js";
import { startCluster } from "../support/cluster.js";
import { describeWith } from "../support/describe-with.js";
import { runProcess, startProcess, tempDir } from "../support/processes.js";
import { runScript } from "./scripts.js";

describeWith(["etcd", "kube-apiserver"], "the single executable", () => {
  const executable = join(tempDir(), "rollout");
  beforeAll(async () => void (await runScript("executable.js", executable)), 180_000);

  test("runs an agent against a cluster with no node on PATH", async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const record = await openRecord({ kubeconfig: cluster.kubeconfig });
    await record.init(V1);
    const node = record.node("node-1", { validate: undefined, probe: undefined, reload: "! command -v node" });
    const { code, stderr } = await runProcess(executable, node.command({ once: true }), { env: { PATH: tempDir() } });
    expect([code, node.files()], stderr).toEqual([0, V1]);
    expect((await record.report(node)).state).toBe("ready");
  });

  describe("as a reboot guard", () => {
    /** A node on V1 whose agent has left a guard, and a stand-in for systemd that runs the unit's lines. */
    async function guardedNode(flags: Flags = {}) {
      const { record, node } = await settledNode(V1, flags);
      const unitDir = tempDir("units");
      const agent = startProcess(executable, node.command({ rebootGuard: unitDir }));
      onTestFinished(async () => void (await agent.stop("SIGKILL")));
      await agent.until(() => agent.output().includes("ready: "), "the agent to start");
      const enabledUnit = join(unitDir, "multi-user.target.wants/hashroll-guard.service");

      /** `meanwhile` is a command that takes the place of each pause between passes. */
      async function runLine(key: string, meanwhile = "") {
        const bin = tempDir("bin");
        writeFileSync(join(bin, "sleep"), `#!/bin/sh\n${meanwhile}\n`, { mode: 0o755 });
        const line = new RegExp(`^${key}=-?(.*)$`, "m").exec(readFileSync(enabledUnit, "utf8"))[1];
        const [program, ...args] = line.split(" ");
        return (await runProcess(program, args, { env: { PATH: `${bin}:${process.env.PATH}` } })).code;
      }
      return { record, node, agent, unitDir, runLine };
    }

    test("takes back a candidate that a reboot interrupted, and the next agent reports it and leaves it", async () => {
      const diesOnV2 = `${TOY_SERVICE.reload}; if grep -q v2 target/app.conf; then kill -9 $PPID; fi`;
      const { record, node, agent, runLine } = await guardedNode({
        reload: diesOnV2,
        after: 'echo >> "$ROLLOUT_TARGET_DIR/../uncordons"',
      });
      await record.offer(V2);
      await agent.exited;
      const path = join(node.state, "state.json");
      writeFileSync(path, readFileSync(path, "utf8").replace(/"boot":"[^"]*"/, '"boot":"an earlier boot"'));
      const uncordons = node.lines("uncordons").length;
      expect(node.files()).toEqual(V2);

      await runLine("ExecStartPre");
      expect(node.files()).toEqual(V1);
      expect([3, 4]).toContain(await runLine("ExecStart"));

      const { json } = await node.once();
      expect([json.state, json.reason, node.files()]).toEqual(["failed", "interrupted", V1]);
      expect(node.lines("uncordons")).toHaveLength(uncordons + 1);
    });

    test("stays while the node is on a candidate, and leaves one that is well alone", async () => {
      const { record, node, agent, runLine } = await guardedNode();
      await record.offer(V2);
      await agent.until(() => agent.output().includes("ready: On the new side"), "the candidate");
      await agent.stop();
      const reloads = node.reloads();
      expect([await runLine("ExecStartPre"), await runLine("ExecStart")]).toEqual([3, 3]);
      expect([node.files(), node.reloads()]).toEqual([V2, reloads]);
    });

    test("takes back a candidate that looks well just after the boot, and then fails", async () => {
      const probe = 'cd "$ROLLOUT_TARGET_DIR/.."; ! { [ -e late ] && grep -q v2 target/app.conf; }';
      const { record, node, agent, runLine } = await guardedNode({ probe });
      await record.offer(V2);
      await agent.until(() => agent.output().includes("ready: On the new side"), "the candidate");
      await agent.stop("SIGKILL");
      const settings = join(node.state, "guard/agent.json");
      writeFileSync(settings, readFileSync(settings, "utf8").replace('"90s"', '"1s"'));
      expect([await runLine("ExecStart", `touch ${node.home}/late`), node.files()]).toEqual([4, V1]);
    });

    test("goes with an agent that stops on its old side", async () => {
      const { node, agent, unitDir } = await guardedNode();
      const traces = () =>
        [unitDir, node.state].flatMap((directory) =>
          readdirSync(directory, { recursive: true }).filter((name) => name.includes("guard")),
        );
      expect(traces()).not.toEqual([]);
      await agent.stop();
      expect(traces()).toEqual([]);
    });

    test("that cannot be left is a warning, and the agent works without it", async () => {
      const { record, node } = await settledNode();
      await node.start({ rebootGuard: tempDir("units") });
      expect(node.log()).toContain("Cannot leave the reboot guard: this agent is not the single executable");
      await record.offer(V2);
      await untilRunning([node], V2);
    });
  });
});

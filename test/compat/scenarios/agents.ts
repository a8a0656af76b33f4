// The agent's flags, results, hook variables and routes.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort } from "../../support/processes.js";
import { jsonLines, monitorAt, type Scenario } from "../session.js";

export const nodeFlags = (node: string) => `--node ${node} --target ${node}/target --state ${node}/state`;
export const PROBE = `--probe '! grep -rq BROKEN "$ROLLOUT_TARGET_DIR"' --probe-timeout 0`;

const NODE = nodeFlags("node-1");
const CHANGE = "$ROLLOUT_SIDE $ROLLOUT_REVISION $ROLLOUT_CHANGED / $(ls $ROLLOUT_STAGED_DIR | xargs)";
const LOGGING_HOOKS = [
  ...["validate", "before", "reload"].map((hook) => `--${hook} 'echo ${hook} $ROLLOUT_NODE ${CHANGE} >> hooks'`),
  "--after 'echo after $ROLLOUT_NODE $(ls $ROLLOUT_TARGET_DIR) >> hooks'",
].join(" ");

export const AGENTS: Record<string, Scenario> = {
  async "single passes of an agent"({ json, text, read, note, cwd }) {
    const pass = async (flags: string, code = 0) => {
      await json(`agent --once ${NODE} ${LOGGING_HOOKS} ${PROBE} ${flags}`, code);
      note("its config", read("node-1/target/app.conf"));
      note("its report", JSON.parse(read("store/reports/kubelet-default/node-1.json")));
    };
    const offer = async (files: string) => {
      await text(`start ${files} --salt 7 --replace --now`);
      await text("advance --to 100 --force");
    };
    await json(`agent --once ${NODE}`, 3);
    await text("init v1 --force");
    await pass("");
    await offer("v2");
    await pass("");
    note("what the hooks were given", read("hooks"));
    await offer("broken");
    await pass("", 4);
    await json("status");
    await json("which node-1");
    await json("promote", 3);
    await offer("v3");
    await pass("--before 'sleep 20' --drain-timeout 50ms", 3);
    await pass("--validate 'sleep 20' --hook-timeout 50ms", 4);
    await text("rollback");
    writeFileSync(join(cwd, "node-1/target/app.conf"), "edited");
    await pass("--drift report");
    await pass("--drift repair");
  },

  async "an agent's other sources and settings"({ json, text, read, cwd, env }) {
    const put = (path: string, content: string) => {
      mkdirSync(join(cwd, path, ".."), { recursive: true });
      writeFileSync(join(cwd, path), content);
    };
    await text("init v1");
    put("joins/target/app.conf", "its own");
    await json(`agent --once ${nodeFlags("joins")} --join hold`, 3);
    await json(`agent --boot ${nodeFlags("boots")} --reload false --probe false`);
    expect(read("boots/target/app.conf")).toBe("v1\n");

    const reloads = [
      { match: "app.*", reload: "touch reloaded" },
      { match: "*", reload: "none" },
    ];
    put("agent.yaml", JSON.stringify({ node: "a", target: "a/target", state: "a/state", reload: "false", reloads }));
    await json("agent --once --config agent.yaml");
    expect(existsSync(join(cwd, "reloaded"))).toBe(true);

    await text("init risky --name kubelet --allow-field staticPodPath");
    const preset = "--boot --join apply --name kubelet --preset kubelet --no-read-back --reload true --probe true";
    await json(`agent ${preset} ${nodeFlags("refuses")}`, 4);
    await json(`agent ${preset} ${nodeFlags("accepts")} --allow-field staticPodPath`);

    delete env.ROLLOUT_DIR;
    put("volume/percent", "0");
    put("volume/old.app.conf", "mounted");
    await json(`agent --once --mount volume ${nodeFlags("mounts")}`);
    expect(read("mounts/target/app.conf")).toBe("mounted");
  },

  async "a running agent's log and routes"({ text, start, note, read }) {
    const port = await freePort();
    await text("init v1");
    const intervals = "--report-every 7s --probe-every 1s --relist-every 1m";
    const agent = start(`agent ${NODE} ${intervals} --listen 127.0.0.1:${port} --json`);
    await agent.until(() => read("store/reports/kubelet-default/node-1.json").includes('"ready"'), "its report");
    note("its routes", await monitorAt(port));
    note("its exit code", (await agent.stop()).code);
    note("its log", { items: jsonLines(agent) });
    note("its last report", JSON.parse(read("store/reports/kubelet-default/node-1.json")));
  },
};

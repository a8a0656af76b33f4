// Pipelines, the verbs of an incident, --contexts and uninstall.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { startCluster } from "../../support/cluster.js";
import { jsonLines, type Scenario, type Session } from "../session.js";
import { nodeFlags, PROBE } from "./agents.js";
import { passingGates, startNode } from "./drivers.js";
import { EVERY_STRATEGY_FLAG } from "./records.js";

const FLEET = "--fleet fleet.csv";
const IMAGE = "--test-image registry.example/pause:1";

/** Whether a node has yet reported on the last write is a race, so only what the command decides is noted. */
async function ending({ text, note }: Session, line: string, code = 0) {
  const decided = ({ ending, changed, phase, percent, old, new: candidate, reason, reverts }) =>
    ({ ending, changed, phase, percent, old, candidate, reason, reverts }) as object;
  const { clusters, shortfall, revision, promoted, notReached, ...result } = JSON.parse(
    await text(`${line} --json`, code),
  );
  const each = clusters?.map((cluster) => ({ ...cluster, result: decided(cluster.result) }));
  note(`rollout ${line.split(" ")[0]}`, { ...decided(result), shortfall, revision, promoted, notReached, each });
}

export const INCIDENTS: Record<string, Scenario> = {
  async "an incident by hand"({ json, write }) {
    await write("init v1 -m first");
    await write("init v1 --name other --message first");
    const started = await write(`start v2 --salt 7 --if-changed --first node-3 --last node-4 -m why ${FLEET}`);
    await json("start v2 --if-changed --message again");
    const ours = `--expect ${started.new.revision} ${FLEET}`;
    for (const verb of ["skip node-3", "freeze", "unfreeze"]) {
      await json(`${verb} --dry-run --message why`);
      await write(`${verb} -m why ${ours}`);
    }
    for (const [verb, flag] of [
      ["advance --to 50", IMAGE],
      ["pause", ""],
      ["resume", ""],
      ["rollback", ""],
      ["retry", ""],
      ["advance --to 100", ""],
      ["promote", ""],
    ]) {
      await json(`${verb} ${flag} --dry-run --message why`);
      await write(`${verb} -m why`);
    }
    await json("undo --salt 8 --first node-3 --last node-4 -m why --dry-run");
    await json("undo --salt 8 --message why --dry-run");
    await json(`revert --dry-run --max-in-flight 2 --message why ${FLEET}`);
    await json(`revert --now -m evicts --revision ${started.old.revision} ${ours}`);
    await json("revert");
    await json("undo", 3);
    await json(`lint risky --old kubelet --allow-field staticPodPath ${FLEET}`);
  },

  async "a pipeline, and leaving"(session) {
    const { json, text, note, read, cwd } = session;
    const gates = await passingGates(session);
    writeFileSync(join(cwd, "any.json"), "{}");
    await startNode(session);
    const checks = "--preset kubelet --allow-field staticPodPath --schema any.json";
    const candidate = "--salt 7 --first node-3 --last node-4 --replace --now --auto --save-strategy --by-reference";
    await json(`apply risky --dry-run ${checks} ${candidate} -l pool=gpu ${EVERY_STRATEGY_FLAG} ${FLEET} -m why`);
    await json("apply v2 --dry-run --salt 7 --no-by-reference --selector pool=gpu --expect 0000", 3);
    await json("apply v2 --dry-run --salt 7 --group --message why");

    const apply = `apply v2 --salt 7 --strategy query.yaml ${gates.flags} ${IMAGE}`;
    await ending(session, apply);
    await ending(session, apply);
    const { old } = JSON.parse(await text("status --json"));
    await ending(session, `wait --expect ${old.revision} ${FLEET}`);
    await ending(session, "apply broken --salt 7 --stages 100", 4);
    await ending(session, `run -m why ${IMAGE}`, 4);
    await ending(session, "run --message why", 4);
    await ending(session, "revert");

    await json(`uninstall --dry-run --remove-files ${EVERY_STRATEGY_FLAG}`);
    const { records, uncleaned } = JSON.parse(await text(`uninstall --force ${gates.flags} ${IMAGE} --json`));
    note("what it left", { records, uncleaned, config: read("node-1/target/app.conf") });
  },

  async "flags for a whole node and its cluster"({ json, text, note }) {
    await text("init v1");
    const node = "--distribution eks --label pool=gpu --reboot true --idle-report-every 5m";
    await json(`agent --once ${nodeFlags("node-1")} --reload true --label pool=gpu --reboot true`);
    await json(`agent --once ${nodeFlags("node-1")} ${node} --root none --reboot-guard units`, 2);
    const controller = `--prometheus http://127.0.0.1:9090 --notify-webhook-secret hook --cluster-name eu ${IMAGE}`;
    for (const flags of [
      `--distribution k3s --root sysctl ${controller} --prometheus-token-secret token`,
      `${controller} --prometheus-token-file /token`,
    ]) {
      const { items } = JSON.parse(await text(`install ${flags} --json`));
      const pods = items.flatMap(({ spec }) => spec?.template?.spec.containers ?? []);
      note(`rollout install ${flags}`, { commands: pods.map(({ args }) => ({ items: args })) });
    }
  },

  async "with --contexts"(session) {
    const { json, text, start, note, env, read } = session;
    const cluster = await startCluster();
    onTestFinished(cluster.stop);
    Object.assign(env, { ROLLOUT_DIR: undefined, KUBECONFIG: cluster.kubeconfig });
    const all = "--contexts test";
    await json(`init v1 --stages 100 --bake 0s ${all}`);
    await cluster.createNodes([{ name: "worker" }]);
    const agent = start(`agent ${nodeFlags("worker")} ${PROBE} --report-every 500ms`);
    await agent.until(() => agent.output().includes("ready: "), "its report");
    await json(`assign worker --dry-run ${IMAGE}`);

    await json(`start v2 --salt 7 ${all}`);
    for (const verb of ["plan", "status", "freeze", "unfreeze"]) await json(`${verb} ${all}`);
    for (const verb of ["run", "wait", "apply v2", "revert"]) await ending(session, `${verb} ${all}`);
    expect(read("worker/target/app.conf")).toBe("v1\n");
    await text("start v3 --salt 7");
    await json(`rollback ${all}`);

    for (const line of [
      `dashboard --port 0 --json ${all}`,
      `controller --cluster-name eu --require workload ${IMAGE}`,
    ]) {
      const server = start(line);
      await server.until(() => jsonLines(server)[0], "its first line");
      note(`the exit code of ${line}`, (await server.stop()).code);
    }
  },
};

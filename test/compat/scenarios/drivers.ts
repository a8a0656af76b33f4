// The verbs that keep running: `run`, the controller, `status --watch`, the dashboard and the demo.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { freePort } from "../../support/processes.js";
import { startWebhook } from "../../support/webhook.js";
import { jsonLines, monitorAt, type Scenario, type Session } from "../session.js";
import { nodeFlags, PROBE } from "./agents.js";

const QUERY = "stages: [100]\nbake: 0s\nqueries: [{name: errors, query: errors, max: 1}]\n";

/** Every gate flag, each pointing at something that lets a stage pass and keeps what it was asked. */
export async function passingGates({ cwd, read, note }: Session) {
  const result = [{ metric: {}, value: [0, "0"] }];
  const prometheus = await startWebhook(
    200,
    JSON.stringify({ status: "success", data: { resultType: "vector", result } }),
  );
  const webhook = await startWebhook(200, JSON.stringify({ outcome: "pass", reason: "All is well." }));
  writeFileSync(join(cwd, "query.yaml"), QUERY);
  const metrics = `--prometheus ${prometheus.url} --prometheus-token-file token`;
  return {
    metrics,
    flags: `${metrics} --gate-webhook ${webhook.url} --gate-command 'cat > asked.json'`,
    noteQuestions() {
      expect(prometheus.authorizations).toContain("Bearer secret");
      note("the webhook's question", webhook.received.at(-1));
      note("the command's question", JSON.parse(read("asked.json")));
    },
  };
}

export async function startNode({ text, start, read }: Session) {
  await text("init v1");
  const agent = start(`agent ${nodeFlags("node-1")} ${PROBE} --report-every 500ms`);
  await agent.until(() => read("store/reports/kubelet-default/node-1.json").includes('"ready"'), "its report");
}

/** Reads the dashboard's stream until it has sent every one of these parts, and returns the latest of each. */
async function boardAt(url: string, parts: string[]) {
  const board = {};
  let unread = "";
  for await (const chunk of (await fetch(url)).body.pipeThrough(new TextDecoderStream())) {
    const messages = (unread + chunk).split("\n\n");
    unread = messages.pop();
    for (const message of messages) Object.assign(board, JSON.parse(message.replace("data: ", "")));
    if (parts.every((part) => board[part])) return board;
  }
}

export const DRIVERS: Record<string, Scenario> = {
  async "each ending of run"(session) {
    const { json, text, note } = session;
    const gates = await passingGates(session);
    // Whether a node has yet reported on the last write is a race, so only the fields that the driver decides are kept.
    const run = async (flags: string, code: number) => {
      const { actual, problems, ...decided } = JSON.parse(await text(`run ${flags} --json`, code));
      // When one gate fails, the others may still be waiting.
      if (code === 4) decided.gates = decided.gates.filter(({ outcome }) => outcome === "fail");
      note(`rollout run, exiting with ${code}`, { ...decided, counted: Object.keys(actual).includes("runningNew") });
    };
    await startNode(session);
    await text("start v2 --salt 7 --strategy query.yaml --approve 100");
    await run(gates.flags, 3);
    await text("resume");
    await run(gates.flags, 0);
    gates.noteQuestions();

    await text("start v3 --salt 7 --strategy query.yaml");
    await json(`advance --to 100 --wait ${gates.metrics}`);
    await run(`${gates.metrics} --gate-command 'exit 4'`, 4);
    await text("start broken --salt 7 --stages 100");
    await run("", 4);
  },

  async "the controller's log, notices and routes"(session) {
    const { text, start, note } = session;
    const [gates, notices, port] = [await passingGates(session), await startWebhook(), await freePort()];
    await startNode(session);
    await text("start v2 --salt 7 --strategy query.yaml --auto");
    const controller = start(`controller -A ${gates.flags} --listen ${port} --notify-webhook ${notices.url}`);
    const promoted = () => notices.received.find(({ event }) => /^promote/i.test(event));
    note("its notice", await controller.until(promoted, "a promotion"));
    const { health, metrics } = await monitorAt(port);
    // Nodes are counted only while a record is driven, which may or may not have ended.
    note("its routes", { health, metrics: metrics.filter(({ name }) => name !== "hashroll_rollout_nodes") });
    note("its exit code", (await controller.stop()).code);
    note("its log", { items: jsonLines(controller) });
    gates.noteQuestions();
  },

  async "watching a record"({ text, start, note }) {
    await text("init v1");
    await text("start v2 --salt 7");
    await text("advance --to 25");
    for (const flag of ["--watch", "-w"]) {
      const watch = start(`status ${flag} --fleet fleet.csv --json`);
      note(`rollout status ${flag}`, await watch.until(() => jsonLines(watch)[0], "a status"));
      note("its exit code", (await watch.stop()).code);
    }

    for (const flag of ["--all-namespaces", "-A"]) {
      const page = start(`dashboard ${flag} --port 0 --host 127.0.0.1 --allow-host a.example --fleet fleet.csv --json`);
      const { url } = await page.until(() => jsonLines(page)[0], "its address");
      for (const path of ["", "main.js", "style.css", "icon.svg", "nothing"]) {
        const { status, headers } = await fetch(url + path);
        note(`GET /${path}`, { status, type: headers.get("content-type") });
      }
      note("POST /", (await fetch(url, { method: "POST" })).status);
      const parts = ["records", "status", "members", "conditions", "diff", "events"];
      note("GET /board", await boardAt(`${url}board?record=kube-system/kubelet-default`, parts));
      note("its exit code", (await page.stop()).code);
    }
  },

  // Only as far as its first words, since test/demo plays it to the end.
  async "the demo begins"({ start, note }) {
    const demo = start("demo --dashboard --port 0");
    await demo.until(() => demo.stdout().includes("rollout init"), "its first command");
    note("its exit code", (await demo.stop()).code);
  },
};

// A command exits when it has its result, and Node.js has no warning to print about it.
import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { startInstalled } from "../support/installed.js";
import { createPod } from "../support/pod-objects.js";
import { until } from "../support/processes.js";
import { directoryOf, startRollout } from "../support/rollout.js";

const NODES = Array.from({ length: 8 }, (_, index) => `n${index}`);
/** Shorter than any timeout of a request or a watch, which is what a command that lingers would be waiting for. */
const LINGER_MS = 8000;
const config = (text: string) => directoryOf({ "app.conf": text });

let cluster: Awaited<ReturnType<typeof startInstalled>>;
const stop = new AbortController();
setMaxListeners(0, stop.signal);

async function type(line: string, code = 0) {
  const command = startRollout([...line.split(" "), "--json"], { env: { KUBECONFIG: cluster.kubeconfig } });
  onTestFinished(async () => void (await command.stop("SIGKILL")));
  await until(() => command.stdout().endsWith("}\n"), `the result of ${line}`, 90_000);
  await until(() => !command.running(), `${line} to exit after its result`, LINGER_MS);
  const exit = await command.exited;
  expect(exit.stderr, line).not.toMatch(/\(node:\d+\)/);
  expect(exit.code, `${line}\n${exit.stdout}`).toBe(code);
}

async function follow(node: string) {
  const options = { node, kubeconfig: cluster.kubeconfig, reportEvery: "1s", signal: stop.signal };
  for await (const update of engine.follow(options)) {
    if (String(update.files.get("app.conf")) === "bad") update.fail("It is bad.");
    else update.healthy();
  }
}

beforeAll(async () => {
  cluster = await startInstalled();
  await cluster.createNodes(NODES.map((name) => ({ name })));
  await cluster.serviceAccount("default", "default");
  for (const node of NODES) await createPod(cluster, { name: `web-${node}`, node, owner: "ReplicaSet/web" });
  await cluster.run(`init ${config("v1")} --stages 1node,100 --bake 0s --deadline 30s`);
  for (const node of NODES) void follow(node);
  await until(async () => (await cluster.run("status --json")).json.actual?.updated === NODES.length, "the agents");
});
afterAll(async () => {
  stop.abort();
  await cluster?.stop();
});

test("the verbs that move a rollout by hand", { timeout: 240_000 }, async () => {
  await type(`start ${config("v2")} --max-in-flight 1`);
  for (const line of ["advance --to 1node", "plan", "advance --to 2nodes --wait", "rollback --paced"]) await type(line);
});

test("the verbs that drive", { timeout: 240_000 }, async () => {
  await type(`apply ${config("bad")} --replace`, 4);
  await type(`start ${config("v3")} --replace --max-in-flight 100%`);
  for (const line of ["run", "wait", "revert", `apply ${config("v4")} --contexts test`]) await type(line);
});

test("a dozen clusters at once", async () => {
  const names = Array.from({ length: 12 }, (_, index) => `copy-${index}`);
  const kubeconfig = {
    clusters: [{ name: "one", cluster: { server: cluster.url, "certificate-authority": cluster.caFile } }],
    users: [{ name: "viewer", user: { token: cluster.tokens.viewer } }],
    contexts: names.map((name) => ({ name, context: { cluster: "one", user: "viewer" } })),
  };
  const path = join(directoryOf({ config: JSON.stringify(kubeconfig) }), "config");
  await type(`status --contexts copy-* --kubeconfig ${path}`);
});

test("uninstall", { timeout: 240_000 }, async () => {
  await type(`start ${config("v5")} --replace`);
  await type("advance --to 100 --now");
  await Promise.all([type("uninstall --deadline 5s"), cluster.untilNamespaceDeleted().then(({ finish }) => finish())]);
});

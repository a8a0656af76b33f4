// The CI example and GitOps on a real API server, under the installed roles and policies.
import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { load } from "js-yaml";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { runProcess, startProcess, until } from "../support/processes.js";
import { directoryOf, filesOf, ROLLOUT, ROOT } from "../support/rollout.js";

const MAPS = "/api/v1/namespaces/kube-system/configmaps";
const dropIn = (seconds) =>
  `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nimageMinimumGCAge: ${seconds}s\n`;
/** The nodes fail on this one. */
const BAD = dropIn(66);

describeWith(["etcd", "kube-apiserver", "kubectl"], "a pipeline", () => {
  const stop = new AbortController();
  let cluster, target, following;

  async function follow(node) {
    for await (const update of engine.follow({
      kubeconfig: cluster.kubeconfig,
      node,
      reportEvery: "1s",
      signal: stop.signal,
    })) {
      if (String(update.files.get("a.conf")) === BAD) update.fail("it crashed");
      else update.healthy();
    }
  }
  beforeAll(async () => {
    cluster = await startInstalled("--record", "fresh");
    await cluster.createNodes([{ name: "a" }, { name: "b" }]);
    target = await engine.connect({ kubeconfig: cluster.kubeconfig });
    const strategy = { stages: ["1node", 100], bake: "1s" };
    await engine.init(target, filesOf({ "a.conf": dropIn(60) }), { strategy });
    following = Promise.all(["a", "b"].map(follow));
  });
  afterAll(async () => {
    stop.abort();
    await following;
    target?.store.close();
    await cluster?.stop();
  });

  test("the example's steps survive a kill, run twice at once, and fail on a bad config", async () => {
    const { jobs } = load(readFileSync(join(ROOT, "examples/github-actions.yaml"), "utf8"));
    const [check, rollOut] = Object.values(jobs).map(({ steps }) => steps.find(({ run }) => run).run);
    const cwd = directoryOf({ "kubelet/a.conf": dropIn(61) });
    writeFileSync(join(cwd, "rollout"), `#!/bin/sh\nexec "${process.execPath}" "${ROLLOUT}" "$@"\n`, { mode: 0o755 });
    const env = { PATH: cwd + delimiter + process.env.PATH, KUBECONFIG: cluster.operator };
    const step = (script) => startProcess("sh", ["-ec", `exec ${script}`], { cwd, env });
    const commit = "git init -q && git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m one";
    expect((await runProcess("sh", ["-ec", commit], { cwd })).code).toBe(0);
    const asViewer = { ...env, KUBECONFIG: cluster.kubeconfigFor(cluster.tokens.viewer) };
    expect((await runProcess("sh", ["-ec", check], { cwd, env: asViewer })).code).toBe(0);
    expect(readFileSync(join(cwd, "plan.md"), "utf8")).toMatch(/can be rolled out[^]*imageMinimumGCAge/);

    const killed = step(rollOut);
    await killed.until(() => killed.stdout().includes("Moving"), "the first stage");
    await killed.stop("SIGKILL");
    for (const { code, stderr } of await Promise.all([step(rollOut).exited, step(rollOut).exited]))
      expect(code, stderr).toBe(0);
    const { events } = await engine.history(target);
    expect(events.map(({ action }) => action)).toEqual(["init", "start", "advance", "advance", "promote"]);
    expect(events[1]).toMatchObject({ by: "operator", message: expect.stringMatching(/^commit \w{7}/) });
    expect((await cluster.run(`start ${cwd}/kubelet --if-changed --json`)).json).toMatchObject({ changed: false });

    writeFileSync(join(cwd, "kubelet/a.conf"), BAD);
    expect(await step(rollOut).exited).toMatchObject({ code: 4, stderr: expect.stringContaining("it crashed") });
    expect((await cluster.run("wait", cluster.kubeconfigFor(cluster.tokens.viewer))).code).toBe(4);
  }, 120_000);

  test("the controller answers on Git's ConfigMap and in its metrics, and may change nothing else of it", async () => {
    const { kubeconfig, token } = await cluster.serviceAccount("kube-system", "hashroll-controller");
    const [ended, notices] = [new AbortController(), []];
    const onNotice = ({ message }) => notices.push(message);
    const running = engine.runController({ kubeconfig, listen: "127.0.0.1:0", onNotice, signal: ended.signal });
    onTestFinished(() => (ended.abort(), running));
    const port = await until(() => /port (\d+)/.exec(notices.join())?.[1], "the metrics' port");
    const metrics = async () => (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    const untilRefused = (record, value) =>
      until(async () => (await metrics()).includes(`_git_refused{record="kube-system/${record}"} ${value}`), record);
    async function sync(record, text, outcome) {
      const metadata = { name: `${record}-git`, namespace: "kube-system", labels: { "hashroll.io/feeds": record } };
      const input = JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata, data: { "a.conf": text } });
      expect((await cluster.kubectl(["apply", "--server-side", "-f", "-"], { input })).code).toBe(0);
      const read = async () => (await target.store.get(metadata)).metadata.annotations?.["status.hashroll.io/outcome"];
      await until(async () => expect(await read(), notices.join("\n")).toBe(outcome) ?? true, outcome);
    }

    await sync("kubelet-default", `${dropIn(62)}maxPod: 88\n`, "refused");
    await untilRefused("kubelet-default", 1);
    expect((await cluster.run("status")).stdout).toMatch(/Git +Differs: .* was refused[^]*maxPod/);
    expect((await cluster.run("list")).stdout).toContain("differs: refused");
    await sync("fresh", `${dropIn(62)}maxPod: 88\n`, "refused");
    await untilRefused("fresh", 1);
    await sync("kubelet-default", dropIn(62), "promoted");
    await untilRefused("kubelet-default", 0);
    expect(notices.filter((message) => message.includes("not written"))).toEqual([]);

    const { body: desired } = await cluster.request("GET", `${MAPS}/fresh-git`);
    const withMetadata = (more) => ({ ...desired, metadata: { ...desired.metadata, ...more } });
    const preset = { ...desired.metadata.annotations, "hashroll.io/preset": "kubelet" };
    for (const edit of [
      { ...desired, data: {} },
      withMetadata({ labels: {} }),
      withMetadata({ annotations: preset }),
    ]) {
      const { status, body } = await cluster.request("PUT", `${MAPS}/fresh-git`, edit, { token });
      expect([status, body.message]).toEqual([403, expect.stringContaining("may write only the records")]);
    }
  }, 120_000);
});

import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { encodeLease, leasesPath } from "../../engine/adapters/kubernetes/leases.js";
import * as engine from "../../engine/index.js";
import { describeWith } from "../support/describe-with.js";
import { startInstalled } from "../support/installed.js";
import { directoryOf, filesOf, ROOT, rollout } from "../support/rollout.js";

const MAPS = "/api/v1/namespaces/kube-system/configmaps";
const RECORD = `${MAPS}/kubelet-default`;
const LEASES = leasesPath("kube-system");
const files = (text) => directoryOf({ "a.txt": text, "b.bin": Buffer.of(0xff, text.length) });

function reportOf(node, holder = node) {
  const report = { format: 1, node, state: "ready", version: "1", everyMs: 1000 };
  const lease = encodeLease({ namespace: "kube-system", name: "kubelet-default" }, report, undefined, Date.now());
  const body = { ...lease, spec: { ...lease.spec, holderIdentity: holder } };
  return [
    "PATCH",
    `${LEASES}/${lease.metadata.name}?fieldManager=test&force=true`,
    body,
    "application/apply-patch+yaml",
  ];
}

describeWith(["etcd", "kube-apiserver", "kubectl"], "what rollout install sets up", () => {
  let cluster, tokens;
  const ask = (who, [method, path, body, contentType]) =>
    cluster.request(method, path, body, { token: tokens[who], contentType });
  const must = async (line) => {
    const { code, stderr } = await cluster.run(line);
    expect(code, `${line}: ${stderr}`).toBe(0);
    expect(stderr, line).not.toMatch(/could not|forbidden/i);
  };

  beforeAll(async () => {
    const records = ["--record", "large", "--record", "incident"];
    cluster = await startInstalled("--private", "control-plane", ...records, "--startup-taint");
    await cluster.createNodes(["worker-1", "worker-2", "cp-1"].map((name) => ({ name })));
    await cluster.create(MAPS, { metadata: { name: "coredns" }, data: { Corefile: "." } });
    await cluster.create(LEASES, { metadata: { name: "kube-scheduler" }, spec: { holderIdentity: "cp-1" } });
    tokens = {
      ...cluster.tokens,
      host: cluster.tokens["hashroll:agent:host-1"],
      agent: (await cluster.agentOn("worker-1")).token,
      unbound: (await cluster.agentOn(undefined)).token,
      private: (await cluster.agentOn("cp-1", "hashroll-agent-control-plane")).token,
      controller: (await cluster.serviceAccount("kube-system", "hashroll-controller")).token,
    };
  });
  afterAll(() => cluster?.stop());

  test("every command works for an operator, under the policies", async () => {
    const lines = [
      ...[`init ${files("1")}`, `init ${files("secret")} --name control-plane --group`, `start ${files("2")}`],
      ...["plan", "advance --to 50", "pause", "resume", "rollback --to 5", "rollback", "retry", "advance --to 100"],
      ...["promote", "undo", "advance", `start ${files("3")} --replace --by-reference`, "advance --to 100", "promote"],
      ...[
        `start ${files("4")} --no-by-reference`,
        "advance --to 25",
        "status",
        "diff",
        "history",
        "list",
        "which cp-1",
      ],
    ];
    for (const line of lines) await must(line);
  }, 120_000);

  test("so do the verbs for an incident, and the history names the operator", async () => {
    const target = await engine.connect({ kubeconfig: cluster.operator, name: "incident" });
    onTestFinished(() => target.store.close());
    const promote = async (text, options?) => {
      await engine.start(target, filesOf({ a: text }), { salt: 1, ...options });
      await engine.skip(target, "worker-1");
      await engine.advance(target, { to: 100 });
      await engine.promote(target, { force: true });
    };
    const { old } = await engine.init(target, filesOf({ a: "good" }));
    for (const byReference of [false, true]) {
      for (const now of [false, true]) {
        await promote(`bad ${byReference} ${now}`, { byReference });
        await engine.freeze(target);
        const update = vi.spyOn(target.store, "update");
        expect(await engine.revert(target, { now })).toMatchObject({ old });
        const writes = update.mock.calls.filter(([{ metadata }]) => metadata.name === "incident");
        expect(writes.length === 1).toBe(now);
        update.mockRestore();
        await engine.unfreeze(target);
      }
    }
    expect(new Set((await engine.history(target)).events.map(({ by }) => by))).toEqual(new Set(["operator"]));
  }, 60_000);

  test("the largest records fit the policies' budget", async () => {
    const side = (letter) =>
      directoryOf(Object.fromEntries(Array.from({ length: 256 }, (_, at) => [`${at}.txt`, letter.repeat(1900)])));
    for (const line of [`init ${side("a")}`, `start ${side("b")}`, "advance --to 100", "promote"])
      await must(`${line} --name large`);
  });

  test.for([
    ["agent", "read a shared record", ["GET", RECORD]],
    ["agent", "write its own report", reportOf("worker-1")],
    ["host", "write its own report", reportOf("host-1")],
    ["private", "read its group's record", ["GET", `${MAPS}/control-plane`]],
    ["operator", "patch percent", ["PATCH", RECORD, { data: { percent: "30" } }]],
    ["viewer", "list reports", ["GET", LEASES]],
    ["admin", "edit any other ConfigMap", ["PATCH", `${MAPS}/coredns`, { data: { "old.a": "x" } }]],
  ])("%s may %s", async ([who, , request]) => {
    const { status, body } = await ask(who, request);
    expect(status, body.message).toBeLessThan(300);
  });

  const patchNode = (name, patch) => ["PATCH", `/api/v1/nodes/${name}`, patch];
  test.for([
    ["agent", "read a private group's record", ["GET", `${MAPS}/control-plane`]],
    ["agent", "list ConfigMaps", ["GET", MAPS]],
    ["agent", "write the record", ["PATCH", RECORD, { data: { percent: "100" } }]],
    ["agent", "write another node's report", reportOf("worker-2")],
    ["agent", "hold another node's report", reportOf("worker-2", "worker-1")],
    [
      "agent",
      "take the scheduler's Lease",
      ["PATCH", `${LEASES}/kube-scheduler`, { spec: { holderIdentity: "worker-1" } }],
    ],
    ["agent", "label its Node", patchNode("worker-1", { metadata: { labels: { a: "b" } } })],
    ["agent", "taint its Node", patchNode("worker-1", { spec: { taints: [{ key: "a", effect: "NoSchedule" }] } })],
    ["agent", "cordon another Node", patchNode("worker-2", { spec: { unschedulable: true } })],
    ["agent", "reach pods through a kubelet", ["GET", "/api/v1/nodes/worker-1/proxy/pods"]],
    ["host", "write another node's report", reportOf("worker-1")],
    ["unbound", "write a report", reportOf("worker-1")],
    ["admin", "edit the old side", ["PATCH", RECORD, { data: { "old.a.txt": "x" } }]],
    ["admin", "add to the old side", ["PATCH", RECORD, { data: { "old.c.txt": "x" } }]],
    ["admin", "edit the old side's bytes", ["PATCH", RECORD, { binaryData: { "old.b.bin": "/w==" } }]],
    ["admin", "edit a live candidate", ["PATCH", RECORD, { data: { "new.a.txt": "x" } }]],
    ["admin", "remove the seal", ["PATCH", RECORD, { data: { "rollout.json": null } }]],
    ["operator", "edit another ConfigMap", ["PATCH", `${MAPS}/coredns`, { data: { percent: "0" } }]],
    ["operator", "delete a record", ["DELETE", RECORD]],
    ["operator", "write a report", reportOf("worker-1")],
    ["operator", "label a Node", patchNode("worker-1", { metadata: { labels: { a: "b" } } })],
    ["operator", "read Secrets", ["GET", "/api/v1/namespaces/kube-system/secrets"]],
    ["viewer", "patch percent", ["PATCH", RECORD, { data: { percent: "0" } }]],
    ["controller", "create another ConfigMap", ["POST", MAPS, { metadata: { name: "extra" }, data: { percent: "0" } }]],
    ["controller", "change a Node", patchNode("worker-1", { spec: { unschedulable: true } })],
    ["controller", "write a report", reportOf("worker-1")],
  ])("%s may not %s", async ([who, , request]) => {
    const { status, body } = await ask(who, request);
    expect(status, body.message).toBe(403);
    expect(body.message).not.toContain("resulted in error");
  });

  test.for(["api", "mount", "host"])("deploy/%s is what install prints, and the server accepts it", async (agents) => {
    const check = async (args, input?) => {
      const dryRun = ["apply", "--dry-run=server", "--validate=strict", "-o", "name"];
      const { code, stdout, stderr } = await cluster.kubectl([...dryRun, ...args], { input });
      expect([code, stderr]).toEqual([0, ""]);
      return stdout.split("\n").sort();
    };
    const { stdout } = await rollout(["install", "--agents", agents]);
    expect(await check(["-k", `${ROOT}/deploy/${agents}`])).toEqual(await check(["-f", "-"], stdout));
  });
});

test.for([
  ["--private gpu:pool=gpu", "no kubelet can give itself"],
  ["--private gpu --any-record", "would not be private"],
  ["--record Not_A_Name", "cannot name a record"],
  ["--notify-webhook-secret https://chat.example/hook", "and not its value"],
])("install %s is refused", async ([flags, message]) => {
  const exit = await rollout(["install", ...flags.split(" ")]);
  expect(exit).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

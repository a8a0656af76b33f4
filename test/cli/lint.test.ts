import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { wholeConfig } from "../presets/whole-configs.js";
import { workdir } from "./workdir.js";

const dropIn = (fields) => `apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n${fields}\n`;

test("lint knows a KubeletConfiguration by its kind, and only warns of credentials", async () => {
  const { run } = workdir({
    "bad/a.conf": dropIn("maxPod: 88\nimageGCHighThresholdPercent: 150"),
    "mistyped/a.conf": dropIn("maxPods: 88").replace("Configuration", "Config"),
    "secret/app.ini": "password = hunter2hunter2\n",
  });
  const bad = await run("lint bad");
  expect([bad.code, bad.stdout]).toEqual([2, expect.stringMatching(/maxPods[^]*imageGC[^]*1 file: 2 errors/)]);
  expect((await run("lint mistyped")).code).toBe(2);
  const secret = await run("lint secret --json");
  expect([secret.code, secret.json]).toMatchObject([
    0,
    { ok: true, findings: [{ severity: "warning", file: "app.ini" }] },
  ]);
  expect(secret.stdout).not.toContain("hunter2");
  expect((await run("lint secret --preset kubelet")).code).toBe(2);
});

test("start refuses a risky field until it is allowed", async () => {
  const { run, path } = workdir({ "risky/a.conf": dropIn("clusterDomain: other.local") });
  const refused = await run("start risky");
  expect([refused.code, existsSync(path)]).toEqual([2, false]);
  expect(refused.stderr).toContain("--allow-field clusterDomain");
  expect(await run("start risky --allow-field clusterDomain")).toMatchObject({ code: 0, stderr: "" });
});

test("kubeadm's config is adopted by the one command that start gives, and then changed with no flag", async () => {
  const { run } = workdir({
    "adopted/50.conf": wholeConfig("kubeadm"),
    "tuned/50.conf": wholeConfig("kubeadm", { maxPods: 90 }),
    "dropped/50.conf": wholeConfig("kubeadm", { clusterDNS: undefined }),
  });
  const refused = await run("start adopted --preset kubelet --fleet fleet.txt");
  const [message, next, ...rest] = refused.stderr.trim().split("\n");
  expect([refused.code, message, rest]).toEqual([2, expect.stringMatching(/^error: 50.conf: .*risky fields/), []]);
  expect(await run(next.replace("next: rollout ", ""))).toMatchObject({ code: 0, stderr: "" });
  for (const step of ["advance --to 100 --force", "promote --force"]) expect((await run(step)).code).toBe(0);

  const dropped = await run("start dropped --preset kubelet");
  expect([dropped.code, dropped.stderr]).toEqual([2, expect.stringContaining("--allow-field clusterDNS")]);
  expect(await run("start tuned --preset kubelet --fleet fleet.txt")).toMatchObject({ code: 0, stderr: "" });
  for (const verb of ["diff", "plan --fleet fleet.txt"])
    expect((await run(verb)).stdout).toContain("maxPods (not set) → 90: a node holds at most 90 pods");
});

test("lint judges against the files of --old, with no record", async () => {
  const { run } = workdir({
    "main/a.conf": dropIn("clusterDNS: [10.96.0.10]\nmaxPods: 110"),
    "branch/a.conf": dropIn("clusterDNS: [10.96.0.10]\nmaxPods: 90"),
  });
  expect(await run("lint branch")).toMatchObject({ code: 2, stdout: expect.stringContaining("as --old PATH") });
  expect(await run("lint branch --old main")).toMatchObject({
    code: 0,
    stdout: "maxPods 110 → 90: a node holds at most 90 pods\n1 file: 0 errors, 0 warnings.\n",
  });
});

test("with no preset, start names a leftover and a field that changes no Node", async () => {
  const tainted = dropIn("registerWithTaints: [{key: a, effect: NoSchedule}]");
  const { code, stderr } = await workdir({ "c/50-a.conf": tainted, "c/50-a.conf.old": "" }).run("start c");
  expect(code).toBe(0);
  expect(stderr).toMatch(/will not affect the Nodes that exist[^]*50-a.conf.old: This looks like a leftover/);
});

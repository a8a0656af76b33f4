import { existsSync } from "node:fs";
import { expect, test } from "vitest";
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

test("start refuses a finding with the preset, and without it warns", async () => {
  const { run, path } = workdir({ "risky/a.conf": dropIn("clusterDomain: other.local") });
  const refused = await run("start risky --preset kubelet");
  expect([refused.code, existsSync(path)]).toEqual([2, false]);
  expect(refused.stderr).toContain("--allow-field clusterDomain");
  expect(await run("start risky")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("warning: a.conf: clusterDomain"),
  });
  expect(await run("start risky --preset kubelet --allow-field clusterDomain")).toMatchObject({ code: 0, stderr: "" });
});

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installPacked } from "../support/packed.js";
import { runProcess, tempDir } from "../support/processes.js";
import { rollout, startRollout } from "../support/rollout.js";

test("from the packed package, it promotes a good config, undoes a bad one and leaves nothing", async () => {
  const { bin } = await installPacked();
  const [temporary, records, cwd] = [tempDir(), tempDir(), tempDir()];
  const env = { TMPDIR: temporary, ROLLOUT_DIR: records, ROLLOUT_NAME: "mine", ROLLOUT_NAMESPACE: "prod" };
  const { code, stdout, stderr } = await runProcess(process.execPath, [join(bin, "rollout"), "demo"], { env, cwd });

  expect(code, stderr).toBe(0);
  expect(stdout.match(/^\$ .*/gm)).toEqual([
    "$ export ROLLOUT_DIR=cluster",
    "$ rollout init current/ --strategy strategy.yaml",
    "$ rollout start good/ --fleet nodes.csv",
    "$ rollout plan --fleet nodes.csv",
    "$ rollout run --fleet nodes.csv",
    "$ rollout start bad/ --fleet nodes.csv",
    "$ rollout diff",
    "$ rollout run --fleet nodes.csv",
    "$ rollout status --fleet nodes.csv",
  ]);
  const [good, bad] = stdout.split("## A bad change");
  expect(good).toMatch(/eu-west-1a +eu-west-1b +eu-west-1c/);
  expect(good).toMatch(/Promoted \w+ on 60 nodes/);
  expect(good).toContain("60 of 60 nodes have good/ on disk");
  expect(stderr).toMatch(/Rolled back.*cannot reserve 20Gi/);
  expect(bad).toContain("(exit code 4)");
  expect(bad).toMatch(/It reached [1-4] nodes?\. Now 60 of 60 nodes have good\/ on disk/);
  expect(stdout).not.toMatch(/prod\/|\/mine/);
  expect([temporary, records, cwd].flatMap((directory) => readdirSync(directory))).toEqual([]);
}, 120_000);

test.for(["SIGINT", "SIGHUP"] as const)("%s twice in the middle of a rollout leaves nothing", async (signal) => {
  const temporary = tempDir();
  const demo = startRollout(["demo"], { env: { TMPDIR: temporary } });
  await demo.until(() => demo.stdout().includes("on new  "), "the first stage");
  expect(readdirSync(temporary)).toHaveLength(1);
  demo.signal(signal);
  demo.signal(signal);

  expect(await demo.exited).toMatchObject({ code: 1, stdout: expect.not.stringContaining("A bad change") });
  expect(demo.stderr()).not.toContain("error");
  expect(readdirSync(temporary)).toEqual([]);
});

test("with no temporary directory it says how to choose another", async () => {
  const { code, stderr } = await rollout(["demo"], { env: { TMPDIR: join(tempDir(), "missing") } });
  expect(code).toBe(1);
  expect(stderr).toMatch(/needs a temporary directory.*\nnext: TMPDIR=\. rollout demo/);
});

import { join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { runProcess } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";
import { simulation } from "./bundled.js";

test("400 seeds keep every promise, through rollouts of every ending", { timeout: 300_000 }, async () => {
  const { code, stdout, stderr } = await (await simulation())("--seeds", "400");
  expect(code, stderr).toBe(0);
  const { promotions, rollbacks, pauses, waysOut, reverts, drains, reboots } = JSON.parse(stdout);
  expect([promotions > 60, rollbacks > 60, pauses > 3, waysOut > 200]).toEqual([true, true, true, true]);
  expect(reverts).toBeGreaterThan(10);
  expect([drains > 40, reboots > 20]).toEqual([true, true]);
});

test.for([
  ["apply --contexts exits, though a cluster is reverted as it ends", 4477],
  ["a rollback of an unreadable record fails if a Node stays cordoned", 10785],
  ["uninstall uncordons a node that was drained after the record was retired", 11873],
  ["a node that reboots for a config that is promoted meanwhile keeps its new rendering", 14818],
  ["an agent that was going back puts no file of its last target in a new one", 30310],
  ["a stage stops when nodes vanish from a directory as they apply the candidate", 40600],
  ["uninstall lifts a mark that the controller made at the last moment", 48083],
])("%s", async ([, seed]) => {
  const { code, stderr } = await (await simulation())("--seed", String(seed));
  expect(code, stderr).toBe(0);
});

test("a seed replays exactly", async () => {
  const run = await simulation();
  const [first, second] = await Promise.all([run("--seed", "0"), run("--seed", "0")]);
  expect(first.stdout).toContain("The faults stop.");
  expect(second.stdout).toBe(first.stdout);
});

test("npm run simulate gets through rollbacks that load the driver late", async () => {
  const [program, ...script] = manifest.scripts.simulate.split(" && ").at(-1).split(" ");
  const command = join(ROOT, "node_modules/.bin", program);
  const { code, stdout, stderr } = await runProcess(command, [...script, "--seeds", "20"], { cwd: ROOT });
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout).seeds).toBe(20);
});

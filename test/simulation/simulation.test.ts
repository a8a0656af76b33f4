import { readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { runProcess, tempDir } from "../support/processes.js";
import { ROOT } from "../support/rollout.js";

/** Runs the simulation from a bundle, which is faster than under the test runner and lets one line be changed. */
async function simulation(args, [file, line, bug] = []) {
  const plant = ({ onLoad }) =>
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      if (path !== join(ROOT, `engine/${file}`)) return undefined;
      const source = readFileSync(path, "utf8");
      expect(source).toContain(line);
      return { contents: source.replace(line, bug), loader: "ts" };
    });
  const outfile = join(tempDir(), "main.mjs");
  const banner = { js: 'import { createRequire } from "node:module"; const require = createRequire(import.meta.url);' };
  const options = { bundle: true, platform: "node", format: "esm", external: ["@kubernetes/client-node/*"], banner };
  await build({
    ...options,
    entryPoints: [join(import.meta.dirname, "main.ts")],
    outfile,
    plugins: [{ name: "plant", setup: plant }],
  });
  return runProcess(process.execPath, [outfile, ...args]);
}

test("200 seeds keep every promise, through rollouts of every ending", { timeout: 300_000 }, async () => {
  const { code, stdout, stderr } = await simulation(["--seeds", "200"]);
  expect(code, stderr).toBe(0);
  const { promotions, rollbacks, pauses } = JSON.parse(stdout);
  expect([promotions > 200, rollbacks > 100, pauses > 10]).toEqual([true, true, true]);
});

test("a seed replays exactly", async () => {
  const [first, second] = await Promise.all([simulation(["--seed", "7"]), simulation(["--seed", "7"])]);
  expect(first.stdout).toContain("The faults stop.");
  expect(second.stdout).toBe(first.stdout);
});

test.for([
  ["bounded", "an agent ignores ancestors", "agent/choice.ts", "!descends(record, seen)", "false"],
  ["evidence", "reports from before the bake count", "gates/fleet-gates.ts", "unheard.length > 0", "false"],
  [
    "rollback",
    "a driver writes over whatever is there",
    "store/write.ts",
    "target.store.update(await prepare(target, current, change))",
    "target.store.update(await prepare(target, await target.store.get(target.ref), change))",
  ],
  ["pacing", "nodes in flight take no room", "driver/pacing.ts", "Math.max(0, limit - moving)", "limit"],
  ["whole", "a file is renamed before it is synced", "agent/disk.ts", "await disk.sync(temporary);", ""],
])("the check %s fails when %s", { timeout: 300_000 }, async ([promise, , ...planted]) => {
  const { code, stderr } = await simulation(["--seeds", "200"], planted);
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(new RegExp(`^${promise}: .*\nTo replay it: .* --seed \\d+`)),
  ]);
});

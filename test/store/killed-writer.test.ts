import { readdirSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { workdir } from "../cli/workdir.js";
import { until } from "../support/processes.js";
import { directoryOf, startRollout } from "../support/rollout.js";

/** Makes the command signal itself as soon as it has taken the lock. */
function onceLocked(signal: string) {
  const hook = `
    import fs from "node:fs/promises";
    import { syncBuiltinESMExports } from "node:module";
    const { rename } = fs;
    let sent = false;
    fs.rename = async (from, to) => {
      await rename(from, to);
      if (!sent && to.endsWith("kubelet-default.yaml.lock")) sent = process.kill(process.pid, "${signal}");
    };
    syncBuiltinESMExports();`;
  return { NODE_OPTIONS: `--import=${pathToFileURL(join(directoryOf({ "hook.mjs": hook }), "hook.mjs"))}` };
}

const isLocked = ({ cwd }) => readdirSync(join(cwd, "cluster")).some((name) => name.endsWith(".lock"));

test("a command killed while it holds the directory blocks nobody and leaves the record whole", async () => {
  const place = workdir();
  await place.json("start new");
  await place.json("advance --to 5");
  expect(await place.run("advance --to 50", onceLocked("SIGKILL"))).toMatchObject({ signal: "SIGKILL" });
  expect(isLocked(place)).toBe(true);
  expect(await place.json("rollback")).toMatchObject({ from: 5, percent: 0 });
  expect(isLocked(place)).toBe(false);
});

test("a command that was only stalled cannot overwrite the rollback that took its lock", async () => {
  const place = workdir();
  await place.json("start new");
  await place.json("advance --to 5");
  const env = onceLocked("SIGSTOP");
  const stalled = startRollout(["advance", "--to", "50", "--dir", "cluster"], { cwd: place.cwd, env });
  await until(() => isLocked(place), "the lock to be taken");
  await place.json("rollback");
  process.kill(stalled.pid, "SIGCONT");
  expect(await stalled.exited).toMatchObject({ code: 3 });
  expect(await place.json("status")).toMatchObject({ percent: 0, phase: "rolled-back" });
});

import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runProcess, tempDir } from "./processes.js";
import { ROOT } from "./rollout.js";
import { tool } from "./tools.js";

test("with little but Node.js, a run of all tests says in one message what to install, and runs none", async () => {
  const bin = join(tempDir(), "bin");
  mkdirSync(bin);
  symlinkSync(tool("bash"), join(bin, "bash"));
  const env = { PATH: bin, XDG_CACHE_HOME: tempDir(), KUBEBUILDER_ASSETS: undefined };
  const vitest = ["node_modules/vitest/vitest.mjs", "run"];
  const { code, stdout, stderr } = await runProcess(process.execPath, vitest, { cwd: ROOT, env });
  expect(code).toBe(1);
  expect(stdout).not.toContain(".test.ts");
  expect(stderr).toMatch(
    /^No test was run\. The tests need:\n- Debian's packages .*chromium.*debian-packages\.sh\n- micromamba/,
  );
});

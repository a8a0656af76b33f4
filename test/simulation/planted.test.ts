import { beforeAll, expect, test } from "vitest";
import { runProcess } from "../support/processes.js";
import { bundleSimulation } from "./bundled.js";
import { PLANTED } from "./planted.js";

let simulate, explore;
beforeAll(async () => {
  simulate = await bundleSimulation("main.ts", PLANTED);
  explore = await bundleSimulation("exhaustive/main.ts", PLANTED);
});

test.for(Object.entries(PLANTED))("it notices when %s", { timeout: 600_000 }, async ([bug, [check, where]]) => {
  const args =
    typeof where === "string" ? [explore, "--path", where] : [simulate, "--from", `${where}`, "--seeds", "5000"];
  const { code, stderr } = await runProcess(process.execPath, args, { env: { BUG: bug } });
  expect([code, stderr]).toEqual([1, expect.stringMatching(new RegExp(`^(Error: )?${check}: [^]*To replay it: `))]);
});

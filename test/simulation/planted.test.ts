import { beforeAll, expect, test } from "vitest";
import { runProcess } from "../support/processes.js";
import { bundleSimulation } from "./bundled.js";
import { PLANTED } from "./planted.js";

let simulate, explore;
beforeAll(async () => {
  simulate = await bundleSimulation("main.ts", PLANTED);
  explore = await bundleSimulation("exhaustive/main.ts", PLANTED);
});

/** The check that catches the bug. Another check may catch it at an earlier seed, and then the search goes on. */
async function caughtBy(bug: string, wanted: string, where: string | number) {
  const isPath = typeof where === "string";
  const args = isPath ? [explore, "--path", where] : [simulate, "--from", `${where}`, "--seeds", "3000"];
  const { stderr } = await runProcess(process.execPath, args, { env: { BUG: bug } });
  const [, check, seed] = /^(?:Error: )?([\w -]+): [^]*To replay it: .* (\S+)\n/.exec(stderr) ?? [];
  const goesOn = !isPath && check !== wanted && Number(seed) < 3000;
  return goesOn ? caughtBy(bug, wanted, Number(seed) + 1) : check;
}

test.for(Object.entries(PLANTED))("it notices when %s", { timeout: 300_000 }, async ([bug, [check, where]]) => {
  expect(await caughtBy(bug, check, where)).toBe(check);
});

import { expect, test } from "vitest";
import { simulation } from "./bundled.js";

test(
  "from every state, each action keeps the promises, also when killed or repeated",
  { timeout: 300_000 },
  async () => {
    const { code, stdout, stderr } = await (await simulation("exhaustive/main.ts"))("--depth", "1");
    expect(code, stderr).toBe(0);
    const { states, repeats, kills } = JSON.parse(stdout);
    expect([states > 150, repeats > 150, kills > 75]).toEqual([true, true, true]);
  },
);

test.for([
  ["a skipped node is drained on its way back", "draining, run @6, skip, uninstall"],
  ["a revert fails while nodes run the bad config", "draining for a revert, revert --now @1, start, revert"],
])("%s", async ([, path]) => {
  const { code, stderr } = await (await simulation("exhaustive/main.ts"))("--path", path);
  expect(code, stderr).toBe(0);
});

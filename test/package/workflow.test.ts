import { join } from "node:path";
import { test } from "vitest";
import { describeWith } from "../support/describe-with.js";
import { ROOT } from "../support/rollout.js";
import { tool } from "../support/tools.js";
import { succeed } from "./scripts.js";

describeWith(["actionlint", "shellcheck"], "the release workflow", () => {
  test("passes actionlint, and its scripts pass shellcheck", async () => {
    const workflow = join(ROOT, ".github/workflows/release.yaml");
    await succeed(tool("actionlint"), ["-shellcheck", tool("shellcheck"), workflow]);
  });
});

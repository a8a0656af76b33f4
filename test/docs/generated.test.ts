import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { referencePages } from "../../scripts/reference.js";

test("the generated files are current: npm run reference writes them", async () => {
  const pages = await referencePages();
  expect(pages.length).toBeGreaterThan(1);
  for (const [path, text] of pages) expect(readFileSync(path, "utf8"), path).toBe(text);
});

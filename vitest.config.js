import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    setupFiles: ["test/support/setup.ts"],
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most of the suite waits on real servers, so even a small machine runs a few files at once.
    maxWorkers: 3,
  },
});

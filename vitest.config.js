import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** Files that take minutes. One that began last would run on alone, with the other workers idle. */
const SLOW = /test\/(simulation\/simulation|compat\/commands|chaos\/|kubelet\/|presets\/real-kubelet)/;

class SlowFilesFirst extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const isSlow = ({ moduleId }) => SLOW.test(moduleId);
    return [...sorted.filter(isSlow), ...sorted.filter((file) => !isSlow(file))];
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === "runbook" ? "test/docs/runbook.slow.ts" : "test/**/*.test.ts"],
    setupFiles: ["test/support/setup.ts"],
    sequence: { sequencer: SlowFilesFirst },
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most of the suite waits on real servers, so even a small machine runs a few files at once.
    maxWorkers: 3,
  },
}));

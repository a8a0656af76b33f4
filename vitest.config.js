import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** The files that take longest. `npm run test:slow` runs only these. */
const SLOW = [
  "agent/{drain,root}-crashes",
  "chaos/*",
  "cli/{cluster,contexts,layout}",
  "dashboard/outages",
  "demo/demo",
  "docs/runbook-typed",
  "driver/{autoscaled-cluster,draining,evidence,stages}",
  "install/{groups,pipeline}",
  "kubelet/{mount,older}",
  "package/{examples,executable,image}",
  "presets/real-{containerd,kubelet}",
  "record/sequences",
  "simulation/planted",
].map((name) => `test/${name}.test.ts`);

/** One of these that began last would run on alone, with the other workers idle. */
const LONGEST =
  /test\/(simulation\/planted|docs\/runbook-typed|compat\/commands|package\/image|agent\/\w+-crashes|driver\/draining|chaos\/|kubelet\/|dashboard\/)/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const isLong = ({ moduleId }) => LONGEST.test(moduleId);
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))];
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    include: mode === "slow" ? SLOW : ["test/**/*.test.ts"],
    globalSetup: ["test/support/needs.ts"],
    setupFiles: ["test/support/setup.ts"],
    sequence: { sequencer: LongestFirst },
    testTimeout: 60_000,
    hookTimeout: 120_000,
    // Most of the suite waits on real servers, so even a small machine runs a few files at once.
    maxWorkers: 3,
  },
}));

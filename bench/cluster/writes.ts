// What a slice costs an agent that it does not move: this checkout's and a release's, side by side on one record.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { advance } from "../../engine/index.js";
import { ROOT } from "../../test/support/rollout.js";
import { figure, printTable, verdict } from "../table.js";
import { buildWorker, REPORT_EVERY_MS, startWorker } from "./agents.js";
import { NODES, timed, type Stage } from "./stage.js";

const RELEASE = "fbfb517";
const [AGENTS, WRITES] = [Math.min(600, NODES / 2), 60];

/** Of all its threads, so with the garbage collector's. */
function processorMs(pid: number | undefined): number {
  const ofThread = (id: string) => parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, "utf8")) / 1e6;
  return readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + ofThread(id), 0);
}

export async function writes({ cluster, target, nodes }: Stage): Promise<void> {
  const { releasesSince } = await import("../../test/compat/releases.js");
  const releaseRoot = releasesSince(RELEASE)[0]?.root ?? "";
  const workers = [
    startWorker([await buildWorker(ROOT), cluster.kubeconfig], 0, AGENTS),
    startWorker([await buildWorker(releaseRoot), "agents", cluster.kubeconfig], AGENTS, AGENTS),
  ];
  await Promise.all(workers.map((worker) => worker.untilAllSaw(0)));

  // Each slice is one bucket in a million, so it moves nobody.
  let buckets = 0;
  async function slices() {
    for (let count = 0; count < WRITES; count++) {
      const to = ++buckets / 10_000;
      await advance({ ...target, fleet: nodes.slice(0, 2 * AGENTS) }, { to, now: true, force: true });
      await Promise.all([sleep(REPORT_EVERY_MS / WRITES), ...workers.map((worker) => worker.untilAllSaw(to))]);
    }
  }
  async function spentOn(work: () => Promise<unknown>) {
    const before = workers.map(({ pid }) => processorMs(pid));
    const tookMs = await timed(work);
    return { tookMs, each: workers.map(({ pid }, index) => processorMs(pid) - (before[index] ?? NaN)) };
  }
  // The first round lets V8 compile. What agents do anyway, such as probing, is measured last and taken off.
  await slices();
  const busy = await spentOn(slices);
  const quiet = await spentOn(() => sleep(busy.tookMs));
  await Promise.all(workers.map((worker) => worker.stop()));

  const [ours = NaN, theirs = NaN] = busy.each.map((ms, index) => (ms - (quiet.each[index] ?? NaN)) / AGENTS / WRITES);
  printTable(
    "An agent's processor time for a write that does not move it",
    ["ms", `${RELEASE}, ms`, "Ratio", "Target"],
    [[figure(ours), figure(theirs), `${figure(ours / theirs)}x`, verdict("0.333x", ours / theirs <= 1 / 3)]],
  );
}

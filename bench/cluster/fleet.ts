// The requests of a whole fleet of agents: idle, while a candidate waits, and in a rollout.
import { setTimeout as sleep } from "node:timers/promises";
import { pause, rollback, start, status } from "../../engine/index.js";
import { until } from "../../test/support/processes.js";
import { filesOf, ROOT, startRollout } from "../../test/support/rollout.js";
import { residentMb } from "../memory.js";
import { figure, printTable, verdict } from "../table.js";
import { buildWorker, PATIENCE_MS, startWorker } from "./agents.js";
import { dropIn, ENV, inParallel, NODES, timed, type Stage } from "./stage.js";

const WORKERS = 2;
/** Agents keep to random turns, so a few minutes hold their share of what each does once in two hours. */
const [SETTLING_MS, IDLE_MS] = [80_000, 150_000];

/** The time that `work` takes, and the requests that the API server counts meanwhile. */
async function measured({ cluster }: Stage, work: () => Promise<unknown>) {
  const counts = async () => {
    const lines = String((await cluster.request("GET", "/metrics")).body).match(/^apiserver_request_total\{.*/gm) ?? [];
    const sum = (pattern: RegExp) =>
      lines.filter((line) => pattern.test(line)).reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
    return [sum(/"configmaps".*verb="(PUT|POST|PATCH)"/), sum(/"leases".*verb="APPLY"/), sum(/./)];
  };
  const before = await counts();
  const seconds = (await timed(work)) / 1000;
  const [writes = NaN, reports = NaN, requests = NaN] = (await counts()).map(
    (count, index) => count - (before[index] ?? 0),
  );
  return { seconds, reports, requests, cells: [seconds, writes, reports, requests].map(figure) };
}

export async function fleet(stage: Stage): Promise<void> {
  const { cluster, target, nodes } = stage;
  const command = [await buildWorker(ROOT), cluster.kubeconfig];
  const each = NODES / WORKERS;
  const workers = Array.from({ length: WORKERS }, (_, index) => startWorker(command, index * each, each));
  await Promise.all(workers.map((worker) => worker.untilAllSaw(0)));
  const settled = async () => (await sleep(5000), (await status(target)).actual?.updated === NODES);
  await until(settled, "every agent to report", PATIENCE_MS);
  const controller = startRollout(["controller", "--kubeconfig", cluster.kubeconfig], { env: ENV });
  let maxPods = 200;
  const nextConfig = () => filesOf({ "50-tuning.conf": dropIn(maxPods++) });

  async function rateAfter(change: Promise<unknown>) {
    await change;
    await sleep(SETTLING_MS);
    const { reports, requests, seconds } = await measured(stage, () => sleep(IDLE_MS));
    const rate = requests / seconds;
    return { rate, cells: [figure(reports / seconds), figure(rate), verdict("20", rate <= 20)] };
  }
  const idle = await rateAfter(rollback(target));
  const waiting = await rateAfter(start(target, nextConfig()).then(() => pause(target)));
  await rollback(target);
  printTable(
    "A fleet at rest, and its controller",
    ["", "Reports a second", "All requests a second", "Target"],
    [
      ["No candidate", ...idle.cells],
      ["A candidate that waits at 0%", ...waiting.cells],
    ],
  );

  async function rolloutWith(bake: string) {
    const loggedBefore = controller.stdout().length;
    const logSince = () => controller.stdout().slice(loggedBefore);
    const counts = await measured(stage, async () => {
      await start(target, nextConfig(), { auto: true, strategy: { bake } });
      await controller.until(() => /"(promote|pause|rollback)"/.test(logSince()), "the rollout", PATIENCE_MS);
      if (!logSince().includes('"promote"')) throw new Error(logSince());
    });
    return { ...counts, beyondIdle: counts.requests - idle.rate * counts.seconds };
  }
  const [short, long] = [await rolloutWith("1s"), await rolloutWith("2m")];
  const peakMb = residentMb(controller.pid, "VmHWM");
  await Promise.all([controller.stop(), ...workers.map((worker) => worker.stop())]);

  const path = "/api/v1/namespaces/default/configmaps";
  await inParallel(nodes, ({ name }) => cluster.create(path, { metadata: { name }, data: { conf: dropIn(110) } }));
  const patches = await measured(stage, () =>
    inParallel(nodes, ({ name }) => cluster.request("PATCH", `${path}/${name}`, { data: { conf: dropIn(200) } })),
  );
  const growth = long.beyondIdle / short.beyondIdle;
  printTable(
    "A whole rollout of five gated stages",
    ["", "Seconds", "ConfigMap writes", "Reports", "All requests", "Beyond the idle rate", "Target"],
    [
      ["Bakes of 1 s", ...short.cells, figure(short.beyondIdle), verdict("30,000 in all", short.requests <= 30_000)],
      [
        "Bakes of 2 minutes",
        ...long.cells,
        figure(long.beyondIdle),
        verdict(`${figure(growth)}x, against 1.15x`, growth <= 1.15),
      ],
      ["A patch for each node, with no gates or agents", ...patches.cells],
    ],
  );
  printTable("The controller's memory", ["Peak MB", "Target"], [[figure(peakMb), verdict("250 MB", peakMb < 250)]]);
}

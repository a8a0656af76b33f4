// What the workload gate costs the controller and the API server, on a cluster that is full of pods.
import { start, VERSION } from "../../engine/index.js";
import { createPod, POD_STATUS } from "../../test/support/pod-objects.js";
import { filesOf, startRollout } from "../../test/support/rollout.js";
import { residentMb } from "../memory.js";
import { figure, printTable, verdict } from "../table.js";
import { dropIn, ENV, inParallel, NODES, timed, type Stage } from "./stage.js";

const PODS = 30 * NODES;
/** On a slow machine, this bounds the time spent creating pods. The table says how many there were. */
const LOAD_MS = 1000 * Number(process.env.LOAD_SECONDS ?? Infinity);
const ONE_REJECTED_IN = 47;
const PATIENCE_MS = 900_000;

/** No kubelet runs them, so all but the rejected ones stay Pending. The gate asks the same of either. */
async function loadPods({ cluster }: Stage): Promise<number> {
  await cluster.serviceAccount("default", "default");
  const endsMs = performance.now() + LOAD_MS;
  let created = 0;
  await inParallel([...Array(PODS).keys()], async (index) => {
    if (performance.now() > endsMs) return;
    const pod = { name: `pod-${index}`, node: `node-${index % NODES}`, owner: `ReplicaSet/app-${index % 997}` };
    await createPod(cluster, { ...pod, variables: 10 }, index % ONE_REJECTED_IN === 0 ? POD_STATUS.rejected : null);
    if (++created % 10_000 === 0) console.error(`${figure(created)} pods`);
  });
  return created;
}

/** By the API server's own count: lists of pods, and the megabytes that it sent for them. */
async function podCounts({ cluster }: Stage): Promise<number[]> {
  const lines = String((await cluster.request("GET", "/metrics")).body).split("\n");
  const sum = (pattern: RegExp) =>
    lines.filter((line) => pattern.test(line)).reduce((total, line) => total + Number(line.split(" ").at(-1)), 0);
  return [
    sum(/^apiserver_request_total\{.*resource="pods".*verb="LIST"/),
    sum(/^apiserver_response_sizes_sum\{.*resource="pods".*verb="LIST"/) / 1e6,
  ];
}

export async function pods(stage: Stage): Promise<void> {
  const { cluster, target, nodes } = stage;
  const created = await loadPods(stage);
  // The controller holds a report for each node, as on a real fleet. With no agents, a slice settles by the clock.
  const report = { format: 1, state: "ready", side: "old", version: VERSION, everyMs: 3_600_000 } as const;
  await inParallel(nodes, ({ name }) => target.store.putReport(target.ref, { ...report, node: name }));
  const strategy = { stages: [1, 100], maxInFlight: "50%", bake: "20s", evidence: "none" as const };
  // A change to the kubelet's own settings would wait for a test pod, which nothing here can run.
  await start(target, filesOf({ "50-tuning.conf": dropIn(110), "app.txt": "new" }), { auto: true, strategy });

  const before = await podCounts(stage);
  const controller = startRollout(["controller", "--require=workload", "--kubeconfig", cluster.kubeconfig], {
    env: ENV,
  });
  const hasEnded = () => /"(promote|pause|rollback)"/.test(controller.stdout());
  const tookMs = await timed(() => controller.until(hasEnded, "the rollout", PATIENCE_MS));
  const peakMb = residentMb(controller.pid, "VmHWM");
  await controller.stop();
  if (!controller.stdout().includes('"promote"')) throw new Error(controller.stdout());
  const [lists = NaN, sentMb = NaN] = (await podCounts(stage)).map((count, index) => count - (before[index] ?? 0));

  const figures = [created, tookMs / 1000, lists, lists / (tookMs / 1000), sentMb, peakMb].map(figure);
  printTable(
    "The workload gate",
    ["Pods", "Seconds", "Lists of pods", "Each second", "MB sent", "Controller's peak MB", "Target"],
    [[...figures, verdict("300 MB", peakMb < 300)]],
  );
}

// The controller's processor time for each report as the fleet grows: the real code, on a virtual clock and store.
import { control } from "../../engine/controller/controller.js";
import { advance, start, VERSION } from "../../engine/index.js";
import { DEFAULT_RECORD as ref } from "../../engine/fleet/group.js";
import { attemptId } from "../../engine/record/record.js";
import { load } from "../../engine/store/target.js";
import { MemoryStore } from "../../test/simulation/memory-store.js";
import { VirtualTime } from "../../test/simulation/virtual-time.js";
import { filesOf } from "../../test/support/rollout.js";
import { figure, printTable } from "../table.js";

const [EVERY_MS, TICK_MS, ROUNDS] = [30_000, 20, 6];

/** With `pending`, one node never settles, which keeps the driver looking as often as it ever does. */
async function microsecondsPerReport(size: number, pending: boolean): Promise<number> {
  const time = new VirtualTime();
  const store = new MemoryStore(() => time.nowMs, { withNodes: true });
  const target = { store, ref, clock: time.clock(Math.random), actor: "bench" };
  for (let index = 0; index < size; index++) store.nodeObjects.put(`n${index}`, { name: `n${index}`, labels: {} });
  await start(target, filesOf({ a: "1" }), { auto: true, salt: 1 });
  await advance(target, { to: 100 });
  const { record } = await load(target);
  const report = { format: 1, side: "new", version: VERSION, everyMs: EVERY_MS } as const;
  const [attempt, revision] = [attemptId(record), record.meta.new?.revision];
  let sent = 0;
  const send = () => {
    const node = `n${sent++ % size}`;
    const state = pending && node === "n0" ? "applying" : "ready";
    store.reportsOf(ref).put(node, { ...report, node, state, attempt, revision, heardMs: time.nowMs });
  };
  while (sent < size) send();

  const stop = new AbortController();
  const controlling = control({ ...target, namespaces: [undefined], notify: console.error, signal: stop.signal });
  const before = process.cpuUsage();
  const reporting = async () => {
    for (; time.nowMs < ROUNDS * EVERY_MS; await time.sleep(TICK_MS))
      while (sent < size * (1 + time.nowMs / EVERY_MS)) send();
    stop.abort();
    await controlling;
  };
  await time.run(reporting());
  const { user, system } = process.cpuUsage(before);
  return (user + system) / (sent - size);
}

export async function growth(): Promise<void> {
  const rows = [];
  for (const size of [500, 5000, 50_000])
    rows.push([size, await microsecondsPerReport(size, false), await microsecondsPerReport(size, true)].map(figure));
  printTable("The controller's work for each report", ["Nodes", "Baking, µs", "Waiting for nodes, µs"], rows);
}

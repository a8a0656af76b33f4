// One process of a large fleet: many real agent loops, each with a disk in memory.
// It prints a line when the last of them has seen each version of the record.
import { setMaxListeners } from "node:events";
import { systemClock } from "../../engine/adapters/host/clock.js";
import { loadConnection } from "../../engine/adapters/kubernetes/kubeconfig.js";
import { lightAgent } from "../../test/support/light-agent.js";
import { NODES_PER_CONNECTION, SharedTransport } from "../../test/support/shared-transport.js";

const [kubeconfig, ...numbers] = process.argv.slice(2);
const [first = 0, count = 0, startOverMs = 0, reportEveryMs = 0, idleReportEveryMs = 0] = numbers.map(Number);
const connection = await loadConnection({ kubeconfig });
const { signal } = new AbortController();
setMaxListeners(0, signal);

const seenBy = new Map<string, Set<string>>();
function saw(node: string, percent = ""): void {
  const nodes = seenBy.get(percent) ?? new Set();
  if (nodes.has(node)) return;
  seenBy.set(percent, nodes.add(node));
  if (nodes.size === count) console.log(`saw ${percent} at ${Date.now()}`);
}

let transport = new SharedTransport();
const beganMs = performance.now();
for (let index = 0; index < count; index++) {
  if (index % NODES_PER_CONNECTION === 0) transport = new SharedTransport();
  const node = `node-${first + index}`;
  const onSighting = (percent?: string) => saw(node, percent);
  const options = { transport, reportEveryMs, idleReportEveryMs, follows: "group", onSighting } as const;
  void lightAgent(node, connection, options).run(signal);
  await systemClock.sleep(beganMs + (startOverMs * index) / count - performance.now());
}

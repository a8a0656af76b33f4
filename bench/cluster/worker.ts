// One process of a large fleet: many real agent loops, each with a disk in memory, or as many bare watches.
// It prints a line when the last of them has seen each version of the record.
import { setMaxListeners } from "node:events";
import { createInterface } from "node:readline";
import { systemClock } from "../../engine/adapters/host/clock.js";
import { KubeClient } from "../../engine/adapters/kubernetes/client.js";
import { loadConnection } from "../../engine/adapters/kubernetes/kubeconfig.js";
import { KubernetesStore } from "../../engine/adapters/kubernetes/store.js";
import { Agent } from "../../engine/agent/agent.js";
import { recordSource, type Source } from "../../engine/agent/source.js";
import { DEFAULT_RECORD } from "../../engine/fleet/group.js";
import { MemoryDisk } from "../../test/simulation/disk.js";
import { SharedTransport } from "./http2.js";

/** Under the server's limit of 100 streams a connection, with room for reports. */
const NODES_PER_CONNECTION = 50;
const [mode, kubeconfig, ...numbers] = process.argv.slice(2);
const [first = 0, count = 0, startOverMs = 0, reportEveryMs = 0] = numbers.map(Number);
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

async function watchBare(node: string, transport: SharedTransport): Promise<void> {
  const { namespace, name } = DEFAULT_RECORD;
  const path = `/api/v1/namespaces/${namespace}/configmaps?watch=1&resourceVersion=0&fieldSelector=metadata.name=${name}`;
  const credentials = await connection.credentials();
  const request = { method: "GET", url: new URL(connection.server + path), body: undefined, credentials, signal };
  const { body } = await transport.send({ ...request, headers: credentials.headers });
  createInterface(body).on("line", (line) => saw(node, /"percent":"([\d.]+)"/.exec(line)?.[1]));
}

function runAgent(node: string, transport: SharedTransport): Promise<void> {
  const store = new KubernetesStore(new KubeClient(connection, { transport }), { relistMs: 300_000 });
  const real = recordSource(store, DEFAULT_RECORD);
  const watch: Source["watch"] = (watcher, stop) => {
    const see: typeof watcher.see = (sighting) => {
      watcher.see(sighting);
      if (sighting.ref) saw(node, sighting.contents?.data?.percent);
    };
    return real.watch({ see, trouble: (error) => watcher.trouble(error) }, stop);
  };
  const well = () => Promise.resolve(undefined);
  return new Agent({
    ...{ node, source: { ...real, watch }, send: store.putReport.bind(store), clock: systemClock, bootId: "boot" },
    ...{ disk: new MemoryDisk(), targetDir: "/target", stateDir: "/state", service: { reload: well, probe: well } },
    ...{ reportEveryMs, probeEveryMs: 5000, probeTimeoutMs: 10_000, join: "apply", drift: "repair" },
  }).run(signal);
}

let transport = new SharedTransport();
const beganMs = performance.now();
for (let index = 0; index < count; index++) {
  if (index % NODES_PER_CONNECTION === 0) transport = new SharedTransport();
  void (mode === "bare" ? watchBare : runAgent)(`node-${first + index}`, transport);
  await systemClock.sleep(beganMs + (startOverMs * index) / count - performance.now());
}

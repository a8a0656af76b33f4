import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { KubeClient } from "../../engine/adapters/kubernetes/client.js";
import type { Credentials } from "../../engine/adapters/kubernetes/credentials.js";
import type { Transport } from "../../engine/adapters/kubernetes/transport.js";
import { watchList } from "../../engine/adapters/kubernetes/watch.js";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");
const EVENTS = 10_000;

test("a watch keeps nothing of 10,000 events", async () => {
  async function* answer(watching: boolean) {
    if (!watching) yield Buffer.from('{"metadata": {"resourceVersion": "0"}, "items": []}');
    for (let version = 1; watching && version <= EVENTS; version++) {
      const object = { metadata: { resourceVersion: String(version) }, data: { text: `${version}`.repeat(1_000) } };
      const line = Buffer.from(`${JSON.stringify({ type: "MODIFIED", object })}\n`);
      yield* [line.subarray(0, 100), line.subarray(100)];
    }
  }
  const transport: Transport = {
    send: async ({ url }) => ({ status: 200, headers: {}, body: answer(url.searchParams.has("watch")) }),
  };
  const credentials = async () => ({ headers: {} }) as Credentials;
  const client = new KubeClient({ context: "c", user: "u", server: "https://127.0.0.1", credentials }, { transport });

  const stop = new AbortController();
  const heapBytes: number[] = [];
  let seen = 0;
  const put = () => {
    if (++seen % 1_000 !== 0) return;
    collect();
    heapBytes.push(process.memoryUsage().heapUsed);
    if (seen === EVENTS) stop.abort();
  };
  const trouble = (error: Error) => expect.unreachable(error.message);
  await watchList(client, { path: "/api/v1/nodes", signal: stop.signal }, { replace() {}, put, remove() {}, trouble });
  // The events come to 40 MB.
  expect(heapBytes.at(-1)! - heapBytes[0]!).toBeLessThan(1_000_000);
});

import type { ServerResponse } from "node:http";
import type { BoardCache } from "./board-cache.js";

/** The page takes a longer silence to mean that this process has stopped. */
const HEARTBEAT_MS = 2000;

/** Sends a page whatever differs from what it has, as server-sent events. A slow page skips to the latest. */
export function streamBoard(response: ServerResponse, caches: readonly BoardCache[]): void {
  const sent = new Map<string, string>();
  const send = () => {
    if (response.writableNeedDrain) return;
    const changed = caches.flatMap(({ json }) => [...json]).filter(([part, json]) => sent.get(part) !== json);
    for (const [part, json] of changed) sent.set(part, json);
    response.write(`data: {${changed.map(([part, json]) => `"${part}":${json}`).join(",")}}\n\n`);
  };
  const heartbeat = setInterval(send, HEARTBEAT_MS);
  for (const { listeners } of caches) listeners.add(send);
  response.on("drain", send).on("close", () => {
    clearInterval(heartbeat);
    for (const { listeners } of caches) listeners.delete(send);
  });
  response.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
  send();
}

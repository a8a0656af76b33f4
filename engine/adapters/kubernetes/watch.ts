import { backoffMs } from "../../base/clock.js";
import { hasCode } from "../../base/errors.js";
import type { Sink } from "../../store/store.js";
import { apiError } from "./api-errors.js";
import { retryAfterMs, type KubeClient, type ListOptions } from "./client.js";
import { Deadline } from "./deadline.js";

export interface WatchOptions<T, Raw = unknown> extends Pick<ListOptions<T, Raw>, "path" | "query" | "accept" | "map"> {
  signal: AbortSignal;
  /** The longest time between lists, which repair what no stream reports, such as an etcd restore. */
  relistMs?: number | undefined;
  /** How long a stream may say nothing. A healthy server sends a bookmark about once a minute. */
  idleMs?: number | undefined;
  backoff?: typeof BACKOFF | undefined;
  random?: (() => number) | undefined;
}

interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: { metadata?: { resourceVersion?: string }; code?: number; rows?: unknown[] };
}

const RELIST_MS = 300_000;
const IDLE_MS = 150_000;
const BACKOFF = { firstMs: 2_000, maxMs: 30_000 };

/**
 * Keeps a sink up to date with a collection. It resolves when the signal aborts or the client closes, and not before.
 *
 * Only a stream that the server ended in good order is resumed. After anything else the server may have been restored
 * from a backup, where a remembered version means nothing, so the collection is listed again.
 */
export async function watchList<T, Raw = unknown>(
  client: KubeClient,
  options: WatchOptions<T, Raw>,
  sink: Sink<T>,
): Promise<void> {
  const { path, query, accept, map, signal, relistMs = RELIST_MS, backoff = BACKOFF, random = Math.random } = options;
  const stopped = () => signal.aborted || client.closed.aborted;
  let version: string | undefined;
  let relistAt = 0;
  let failures = 0;

  while (!stopped()) {
    let leastWaitMs = 0;
    let watchedFrom = Infinity;
    try {
      if (version === undefined || performance.now() >= relistAt) {
        const list = await client.list({ path, query, accept, map, signal, retries: 0 });
        if (stopped()) return;
        sink.replace(list.items);
        version = list.resourceVersion;
        relistAt = performance.now() + relistMs * (1 - random() / 2);
      }
      watchedFrom = performance.now();
      version = await follow(client, options, sink, version, relistAt - watchedFrom);
      if (version === undefined) {
        failures = 0;
        continue;
      }
    } catch (error) {
      if (stopped()) return;
      version = undefined;
      leastWaitMs = retryAfterMs(error);
      if (!hasCode(error, "gone")) sink.trouble(error);
    }
    // A server that accepts streams and drops them at once has not recovered.
    if (performance.now() - watchedFrom > 5 * backoff.firstMs) failures = 0;
    // The first reconnect waits too: a server that stops drops every agent in the same instant.
    const waitMs = leastWaitMs + backoffMs({ random }, failures++, backoff.firstMs, backoff.maxMs);
    await client.pause(waitMs, signal).catch(() => undefined);
  }
}

/** One stream. Gives the version to resume from if the server ends it, or undefined once `forMs` has passed. */
async function follow<T, Raw>(
  client: KubeClient,
  { path, query, accept, map, signal, idleMs = IDLE_MS }: WatchOptions<T, Raw>,
  sink: Sink<T>,
  version: string,
  forMs: number,
): Promise<string | undefined> {
  const deadline = new Deadline(forMs, signal);
  const call = {
    path,
    query: {
      ...query,
      limit: undefined,
      watch: true,
      allowWatchBookmarks: true,
      resourceVersion: version,
      // Lets the server forget a client that vanished.
      timeoutSeconds: Math.ceil(Math.max(forMs, 0) / 1000) + 5,
    },
    // A stream carries single objects, and the server refuses to send those as a list.
    accept: accept?.replaceAll("as=PartialObjectMetadataList", "as=PartialObjectMetadata"),
    signal: deadline.signal,
    timeoutMs: idleMs,
  };
  try {
    for await (const { type, object } of client.stream<WatchEvent>(call)) {
      signal.throwIfAborted();
      if (type === "ERROR") {
        throw apiError(client.connection, { ...call, method: "GET" }, object.code ?? 500, JSON.stringify(object));
      }
      for (const raw of type === "BOOKMARK" ? [] : (object.rows ?? [object])) {
        sink[type === "DELETED" ? "remove" : "put"](map ? map(raw as Raw) : (raw as T));
      }
      version = object.metadata?.resourceVersion ?? version;
    }
    return version;
  } catch (error) {
    if (deadline.expired) return undefined;
    throw error;
  } finally {
    deadline.end();
  }
}

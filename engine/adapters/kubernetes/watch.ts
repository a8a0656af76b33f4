import { backoffMs } from "../../base/clock.js";
import { hasCode } from "../../base/errors.js";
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

export interface WatchHandlers<T> {
  /** The whole present state. It comes first, and again after any trouble, so it also means "recovered". */
  replace(items: T[]): void;
  put(item: T): void;
  remove(item: T): void;
  /** What is known may be stale from now until the next `replace`. */
  trouble(error: Error): void;
}

interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: { metadata?: { resourceVersion?: string }; code?: number; rows?: unknown[] };
}

const RELIST_MS = 300_000;
const IDLE_MS = 150_000;
const BACKOFF = { firstMs: 2_000, maxMs: 30_000 };

/**
 * Keeps handlers up to date with a collection. It resolves when the signal aborts or the client closes, and not before.
 *
 * Only a stream that the server ended in good order is resumed. After anything else the server may have been restored
 * from a backup, where a remembered version means nothing, so the collection is listed again.
 */
export async function watchList<T, Raw = unknown>(
  client: KubeClient,
  options: WatchOptions<T, Raw>,
  handlers: WatchHandlers<T>,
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
        handlers.replace(list.items);
        version = list.resourceVersion;
        relistAt = performance.now() + relistMs * (1 - random() / 2);
      }
      watchedFrom = performance.now();
      version = await follow(client, options, handlers, version, relistAt - watchedFrom);
      if (version === undefined) {
        failures = 0;
        continue;
      }
    } catch (error) {
      if (stopped()) return;
      version = undefined;
      leastWaitMs = retryAfterMs(error);
      if (!hasCode(error, "gone")) handlers.trouble(error instanceof Error ? error : new Error(String(error)));
    }
    // A server that accepts streams and drops them at once has not recovered.
    if (performance.now() - watchedFrom > 5 * backoff.firstMs) failures = 0;
    // The first reconnect waits too: a server that stops drops every agent in the same instant.
    await client
      .pause(leastWaitMs + backoffMs({ random }, failures++, backoff.firstMs, backoff.maxMs), signal)
      .catch(() => undefined);
  }
}

/** One stream. Gives the version to resume from if the server ends it, or undefined once `forMs` has passed. */
async function follow<T, Raw>(
  client: KubeClient,
  { path, query, accept, map, signal, idleMs = IDLE_MS }: WatchOptions<T, Raw>,
  handlers: WatchHandlers<T>,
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
  };
  try {
    for await (const { type, object } of client.stream<WatchEvent>({
      ...call,
      signal: deadline.signal,
      timeoutMs: idleMs,
    })) {
      signal.throwIfAborted();
      if (type === "ERROR") {
        throw apiError(client.connection, { ...call, method: "GET" }, object.code ?? 500, JSON.stringify(object));
      }
      for (const raw of type === "BOOKMARK" ? [] : (object.rows ?? [object])) {
        handlers[type === "DELETED" ? "remove" : "put"](map ? map(raw as Raw) : (raw as T));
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

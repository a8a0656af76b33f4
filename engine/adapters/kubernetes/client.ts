import { setMaxListeners } from "node:events";
import { backoffMs } from "../../base/clock.js";
import { clip, oneLine, quote } from "../../base/text.js";
import { HashrollError, hasCode, unavailable } from "../../base/errors.js";
import { ApiError, apiError, isTransient, redirected, unknownOutcome, unreachable, type Call } from "./api-errors.js";
import type { Credentials } from "./credentials.js";
import { Deadline } from "./deadline.js";
import type { Connection } from "./kubeconfig.js";
import { readJson, readLines, readText } from "./response-body.js";
import { HttpsTransport, NotSent, type Transport, type TransportResponse } from "./transport.js";

export interface ReadOptions {
  path: string;
  query?: Call["query"];
  accept?: string | undefined;
  signal?: AbortSignal | undefined;
  /**
   * For one request with all its retries; a list has this long for each page. The default does not count the wait for
   * credentials, which may be a person logging in. A time that is given here does.
   */
  timeoutMs?: number | undefined;
  /** How often to repeat after a failure that is safe to repeat. Waits that a 429 asks for are counted apart. */
  retries?: number | undefined;
}

export interface RequestOptions extends ReadOptions {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Sent as JSON; a string is sent as it is. */
  body?: unknown;
  /** Defaults to JSON, and for PATCH to a JSON merge patch. */
  contentType?: string | undefined;
}

export interface ListOptions<T, Raw = unknown> extends ReadOptions {
  /** Trims each item as its page arrives, so that the whole list is never in memory. */
  map?: ((item: Raw) => T) | undefined;
}

export interface ClientOptions {
  transport?: Transport | undefined;
  /** Gets each warning of the server once. By default it goes to standard error, as kubectl's do. */
  onWarning?: ((message: string) => void) | undefined;
}

interface Page {
  metadata?: { continue?: string; resourceVersion?: string };
  items?: unknown[] | null;
  /** A Table has these in place of items. */
  rows?: unknown[] | null;
}

const TIMEOUT_MS = 30_000;
const RETRIES = 3;
const THROTTLED_RETRIES = 8;
const BACKOFF = { firstMs: 100, maxMs: 5_000 };
const PAGE_SIZE = 500;
const LIST_RESTARTS = 3;
const MAX_REDIRECTS = 10;
const MAX_WARNINGS = 100;
/** One of the comma-separated values of a Warning header. Kubernetes sends only the code 299. */
const WARNING = /299 \S+ "((?:[^"\\]|\\.)*)"/g;

/** Requests to one API server. Failures are `HashrollError`s, except that an abort throws its signal's reason. */
export class KubeClient {
  readonly #transport: Transport;
  readonly #closing = new AbortController();
  readonly #onWarning: (message: string) => void;
  readonly #warned = new Set<string>();
  #offsetMs = 0;

  constructor(
    readonly connection: Connection,
    options: ClientOptions = {},
  ) {
    this.#transport = options.transport ?? new HttpsTransport();
    this.#onWarning = options.onWarning ?? ((message) => process.stderr.write(`warning: ${message}\n`));
    setMaxListeners(0, this.#closing.signal);
  }

  /** Aborts when the client is closed. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  async request<T = unknown>(options: RequestOptions): Promise<T> {
    const { timeoutMs = TIMEOUT_MS, retries = RETRIES } = options;
    const repeatable = options.method === "GET" || options.query?.dryRun !== undefined;
    let endsAt = performance.now() + timeoutMs;
    for (let failures = 0, throttles = 0; ;) {
      const deadline = new Deadline(endsAt - performance.now(), options.signal, this.closed);
      let waitMs: number;
      try {
        return (await readJson(await this.#exchange(options, deadline))) as T;
      } catch (thrown) {
        this.#throwIfAborted(options.signal);
        endsAt += deadline.uncountedMs;
        const error = rootCause(thrown, deadline, `no answer within ${timeoutMs / 1000} s`);
        if (!repeatable && mayHaveBeenApplied(thrown)) throw unknownOutcome(this.connection, options, error);
        const again = hasCode(error, "throttled")
          ? throttles++ < THROTTLED_RETRIES
          : isTransient(error) && failures++ < retries;
        waitMs = retryAfterMs(error) + backoffMs(Math, failures + throttles - 1, BACKOFF.firstMs, BACKOFF.maxMs);
        if (!again || performance.now() + waitMs >= endsAt) throw this.#explain(error);
      } finally {
        deadline.end();
      }
      await this.pause(waitMs, options.signal);
    }
  }

  /** Each page's body. A page may be empty and still not be the last: only an empty `continue` ends the list. */
  async *pages<T>(options: ReadOptions): AsyncIterable<T> {
    let token: string | undefined;
    do {
      const query = { limit: PAGE_SIZE, ...options.query, continue: token };
      const page = await this.request<Page>({ ...options, method: "GET", query });
      token = page.metadata?.continue;
      yield page as T;
    } while (token);
  }

  /** Every item (or Table row) as of one version. If the server forgets that version midway, it starts again. */
  async list<T, Raw = unknown>(options: ListOptions<T, Raw>): Promise<{ items: T[]; resourceVersion: string }> {
    for (let restarts = 0; ; restarts++) {
      const items: T[] = [];
      let resourceVersion = "";
      try {
        for await (const page of this.pages<Page>(options)) {
          resourceVersion = page.metadata?.resourceVersion ?? "";
          // Anything else that speaks JSON, a captive portal say, must not pass for an empty list.
          if (!page.metadata) throw unreachable(this.connection, new Error("its answer is not a list"));
          for (const item of page.items ?? page.rows ?? [])
            items.push(options.map ? options.map(item as Raw) : (item as T));
        }
        return { items, resourceVersion };
      } catch (error) {
        if (!hasCode(error, "gone") || restarts === LIST_RESTARTS) throw error;
      }
    }
  }

  /** Gives `onValue` each JSON value of a streamed answer, with no retry. `timeoutMs` is only for the answer to begin. */
  async stream(options: ReadOptions, onValue: (value: unknown) => void): Promise<void> {
    const { timeoutMs = TIMEOUT_MS } = options;
    const deadline = new Deadline(timeoutMs, options.signal, this.closed);
    try {
      const response = await this.#exchange({ ...options, method: "GET" }, deadline);
      deadline.lift();
      await readLines(response, onValue);
    } catch (thrown) {
      this.#throwIfAborted(options.signal);
      throw this.#explain(rootCause(thrown, deadline, `no answer within ${timeoutMs / 1000} s`));
    } finally {
      deadline.end();
    }
  }

  /** The API server's clock in epoch milliseconds, to within about a second once it has answered. */
  now(): number {
    return Date.now() + this.#offsetMs;
  }

  /** A wait that ends, by throwing, with the signal or the client. */
  async pause(ms: number, signal?: AbortSignal): Promise<void> {
    const wait = new Deadline(ms, signal, this.closed);
    if (!wait.signal.aborted) await new Promise((resolve) => wait.signal.addEventListener("abort", resolve));
    wait.end();
    this.#throwIfAborted(signal);
  }

  /** Aborts whatever is in flight. */
  close(): void {
    this.#closing.abort();
    // A transport that was handed in may be shared, and is for its owner to close.
    if (this.#transport instanceof HttpsTransport) this.#transport.close();
  }

  /** One successful response. A 401 means that nothing was done, so it is tried once more with new credentials. */
  async #exchange(options: RequestOptions, deadline: Deadline): Promise<TransportResponse> {
    const { method, body, query = {} } = options;
    let url = new URL(this.connection.server + options.path);
    for (const [key, value] of Object.entries(query)) if (value !== undefined) url.searchParams.set(key, String(value));
    const headers: Record<string, string> = { accept: options.accept ?? "application/json", "user-agent": "hashroll" };
    // The server compresses only large answers, and Nodes shrink tenfold.
    if (query.limit !== undefined) headers["accept-encoding"] = "gzip";
    const bytes = body === undefined ? undefined : Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
    if (bytes) {
      headers["content-type"] =
        options.contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
      headers["content-length"] = String(bytes.length);
    }

    for (let rejected: Credentials | undefined, redirects = 0; ;) {
      const asked = this.connection.credentials(rejected);
      const waiting = options.timeoutMs === undefined ? deadline.waitFor(asked) : deadline.race(asked);
      const credentials = await waiting.catch((error: unknown) => {
        const late = `No credentials for context ${quote(this.connection.context)}: its plugin did not answer in time.`;
        throw new NotSent(deadline.expired ? unavailable("no-credentials", late) : error);
      });
      const sentAt = Date.now();
      const request = { method, url, headers: { ...headers, ...credentials.headers }, body: bytes, credentials };
      const response = await this.#transport.send({ ...request, signal: deadline.signal });
      this.#setClock(Date.parse(String(response.headers.date)), sentAt, Date.now());
      this.#warn(response.headers.warning);
      if (response.status >= 200 && response.status < 300) return response;
      const text = await readText(response);
      if (response.status < 400) {
        const to = redirectTarget(response, url);
        // Credentials go to no other server, and only these two statuses ask for a write to be sent again as it was.
        const repeats = method === "GET" || response.status === 307 || response.status === 308;
        if (to?.origin !== url.origin || !repeats || redirects++ === MAX_REDIRECTS)
          throw redirected(this.connection, options, response.status, to);
        url = to;
        continue;
      }
      if (response.status !== 401 || rejected) {
        throw apiError(this.connection, options, response.status, text, response.headers["retry-after"]);
      }
      rejected = credentials;
    }
  }

  /**
   * A Date header is cut to the second and was written between sending and receiving. Sent at 10.2, received at 10.3
   * and dated 70: the offset is between 59.7 and 60.8. It moves only as far as it must, so a true clock keeps 0.
   */
  #setClock(date: number, sentAt: number, receivedAt: number): void {
    if (!Number.isNaN(date))
      this.#offsetMs = Math.min(Math.max(this.#offsetMs, date - receivedAt), date + 1000 - sentAt);
  }

  #warn(header: string | string[] | undefined): void {
    for (const [, text = ""] of String(header ?? "").matchAll(WARNING)) {
      if (this.#warned.has(text) || this.#warned.size === MAX_WARNINGS) continue;
      this.#warned.add(text);
      const said = Buffer.from(text.replace(/\\(.)/g, "$1"), "latin1").toString();
      this.#onWarning(`The API server of context ${quote(this.connection.context)} says: ${clip(oneLine(said), 600)}`);
    }
  }

  #explain(error: unknown): HashrollError {
    return error instanceof HashrollError ? error : unreachable(this.connection, error);
  }

  #throwIfAborted(signal: AbortSignal | undefined): void {
    signal?.throwIfAborted();
    this.closed.throwIfAborted();
  }
}

function redirectTarget({ headers: { location } }: TransportResponse, from: URL): URL | undefined {
  return typeof location === "string" && URL.canParse(location, from.href) ? new URL(location, from) : undefined;
}

/** A transport knows only that it was aborted, not that time ran out. */
function rootCause(thrown: unknown, deadline: Deadline, late: string): unknown {
  const error = thrown instanceof NotSent ? thrown.cause : thrown;
  return deadline.expired && !(error instanceof HashrollError) ? new Error(late) : error;
}

export const retryAfterMs = (error: unknown) => (error instanceof ApiError ? error.retryAfterMs : 0);

/** A 5xx can come from a proxy, or from a timeout inside the server, after the write went through. */
function mayHaveBeenApplied(error: unknown): boolean {
  return error instanceof ApiError ? error.status >= 500 && error.code === "unreachable" : !(error instanceof NotSent);
}

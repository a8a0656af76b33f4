import { request as http, type Agent, type ClientRequest } from "node:http";
import { request as https } from "node:https";
import type { Credentials } from "./credentials.js";

export interface TransportRequest {
  readonly method: string;
  readonly url: URL;
  /** Complete, with those of `credentials`. */
  readonly headers: Readonly<Record<string, string | string[]>>;
  readonly body: Uint8Array | undefined;
  readonly credentials: Credentials;
  /** Aborting must fail the call or, once that has returned, the reading of the body. */
  readonly signal: AbortSignal;
}

export interface TransportResponse {
  readonly status: number;
  /** Names in lower case. */
  readonly headers: Readonly<Record<string, string | string[] | undefined>>;
  readonly body: AsyncIterable<Uint8Array>;
}

/** One HTTP exchange, with no retry. It throws `NotSent` where it knows that the server saw nothing. */
export interface Transport {
  send(request: TransportRequest): Promise<TransportResponse>;
}

/** No connection was made, so even a write is safe to repeat. */
export class NotSent extends Error {
  constructor(cause: unknown) {
    super("not sent", { cause });
  }
}

const CONNECT_MS = 10_000;

/** HTTP/1.1 with keep-alive. Node.js unrefs a socket while it is idle, so none keeps the process running. */
export class HttpsTransport implements Transport {
  #agent: Agent | undefined;

  send({ method, url, headers, body, credentials, signal }: TransportRequest): Promise<TransportResponse> {
    this.#agent = credentials.agent;
    const request = url.protocol === "https:" ? https : http;
    return new Promise((resolve, reject) => {
      let connected = false;
      let outgoing: ClientRequest;
      try {
        // A signal that has aborted already never says so again, and a watch would then stay open for good.
        signal.throwIfAborted();
        outgoing = request(url, { method, headers, agent: credentials.agent });
      } catch (error) {
        throw new NotSent(error);
      }
      // Rejects by itself, as a request that is still waiting for a proxy emits nothing when destroyed.
      const fail = (error: Error) => {
        clearTimeout(connecting);
        reject(connected ? error : new NotSent(error));
        outgoing.destroy(error);
      };
      const connecting = setTimeout(() => fail(new Error(`no connection within ${CONNECT_MS / 1000} s`)), CONNECT_MS);
      const onConnected = () => {
        connected = true;
        clearTimeout(connecting);
      };
      const abort = () => fail(new Error("aborted"));
      signal.addEventListener("abort", abort, { once: true });
      outgoing.once("close", () => signal.removeEventListener("abort", abort));
      outgoing.once("socket", (socket) => {
        if (outgoing.reusedSocket || !(socket.connecting || "encrypted" in socket)) onConnected();
        else socket.once("encrypted" in socket ? "secureConnect" : "connect", onConnected);
      });
      outgoing.on("error", fail);
      outgoing.once("response", (response) => {
        onConnected();
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response });
      });
      outgoing.end(body);
    });
  }

  /** Closes idle connections only: other clients of the same `Connection` may be using the rest. */
  close(): void {
    for (const socket of Object.values(this.#agent?.freeSockets ?? {}).flat()) socket?.destroy();
  }
}

import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Cluster } from "./cluster.js";
import { KEEP_ALIVE } from "./control-plane.js";

export interface SeenRequest {
  /** `performance.now()` on arrival. */
  at: number;
  method: string;
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  watch: boolean;
}

export type Fault =
  /** Answers in the server's place. A string is sent as plain text, as a real 429 is. */
  | { status: number; body?: string | object; headers?: Record<string, string> }
  /** "drop" cuts the connection before the server sees the request, "lose-answer" after it has acted. */
  | "drop"
  | "lose-answer"
  /** Accepts the request and never answers. */
  | "stall"
  /** Passes the request on, and changes how its answer comes back. */
  | { chunkBytes?: number; clockSkewMs?: number };

export const throttle = (seconds: number): Fault => ({
  status: 429,
  body: "Too many requests, please try again later.\n",
  headers: { "retry-after": String(seconds) },
});

export type FaultProxy = Awaited<ReturnType<typeof startFaultProxy>>;

/** A loopback proxy before a real API server, with that server's certificate. Tokens pass through; client certificates cannot. */
export async function startFaultProxy(cluster: Cluster) {
  const agent = new Agent({ ca: cluster.ca, ...KEEP_ALIVE });
  const requests: SeenRequest[] = [];
  const sockets = new Set<Socket>();
  const streams = new Map<ServerResponse, { stalled: boolean }>();
  let rules: { fault: Fault; times: number; when: (request: SeenRequest) => boolean }[] = [];
  let connections = 0;

  function handle(incoming: IncomingMessage, outgoing: ServerResponse) {
    const { pathname: path, searchParams } = new URL(incoming.url!, cluster.url);
    const query = Object.fromEntries(searchParams);
    const { method = "GET", headers } = incoming;
    const seen = { at: performance.now(), method, path, query, headers, watch: "watch" in query };
    requests.push(seen);
    const rule = rules.find(({ times, when }) => times > 0 && when(seen));
    if (rule) rule.times--;
    const fault = rule?.fault ?? {};

    if (fault === "drop") return void incoming.socket.destroy();
    if (fault === "stall") return void incoming.resume();
    if (fault !== "lose-answer" && "status" in fault) {
      const plain = typeof fault.body !== "object";
      outgoing.writeHead(fault.status, { "content-type": plain ? "text/plain" : "application/json", ...fault.headers });
      return void outgoing.end(plain ? fault.body : `${JSON.stringify(fault.body)}\n`);
    }

    const state = { stalled: false };
    const cut = () => void (state.stalled || outgoing.destroy());
    const { host, ...forwarded } = incoming.headersDistinct;
    const upstream = request(cluster.url + incoming.url, { method, headers: forwarded, agent }, (answer) => {
      answer.on("error", cut);
      if (fault === "lose-answer") return cut();
      const { chunkBytes = Infinity, clockSkewMs = 0 } = fault;
      const date = new Date(Date.parse(answer.headers.date!) + clockSkewMs).toUTCString();
      outgoing.writeHead(answer.statusCode!, { ...answer.headers, date }).flushHeaders();
      if (seen.watch) streams.set(outgoing, state);
      answer.on("data", (chunk: Buffer) => {
        if (state.stalled || outgoing.writableEnded) return;
        for (let at = 0; at < chunk.length; at += chunkBytes) outgoing.write(chunk.subarray(at, at + chunkBytes));
      });
      answer.on("end", () => state.stalled || outgoing.end());
    });
    outgoing.on("close", () => {
      streams.delete(outgoing);
      upstream.destroy();
    });
    incoming.pipe(upstream.on("error", cut));
  }

  const key = readFileSync(cluster.caFile.replace(/\.crt$/, ".key"));
  const server = createServer({ cert: cluster.ca, key, keepAliveTimeout: 0 }, handle);
  server.on("connection", (socket: Socket) => {
    connections++;
    sockets.add(socket.on("close", () => sockets.delete(socket)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const dropConnections = () => sockets.forEach((socket) => socket.destroy());

  return {
    url,
    /** The path of a kubeconfig that takes the admin through this proxy. */
    kubeconfig: cluster.kubeconfigFor(cluster.token, { server: url }),
    /** Every request so far, in order. */
    requests,
    /** How many connections were ever opened. */
    connections: () => connections,
    /** How many watches are open now. */
    openStreams: () => streams.size,

    /** Applies a fault to the next `times` requests that `when` accepts. The oldest matching rule wins. */
    inject(
      fault: Fault,
      { times = Infinity, when = () => true }: { times?: number; when?: (request: SeenRequest) => boolean } = {},
    ) {
      rules.push({ fault, times, when });
    },
    /** Forgets every injected fault. Streams that were stalled stay so. */
    heal: () => void (rules = []),
    /** Open watches stay open and say nothing more, as behind a load balancer that has lost them. */
    stallStreams: () => streams.forEach((state) => (state.stalled = true)),
    /** Ends open watches in good order, as a server does. */
    endStreams: () => streams.forEach((_, outgoing) => outgoing.end()),
    dropConnections,
    async stop() {
      dropConnections();
      agent.destroy();
      await once(server.close(), "close");
    },
  };
}

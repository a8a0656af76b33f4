import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isIPv6, type AddressInfo } from "node:net";
import { messageOf, quote } from "../../engine/format.js";
import { badInput, unavailable } from "../../engine/index.js";
import { ASSETS } from "./assets.generated.js";
import { Boards, type BoardOptions } from "./boards.js";
import { changesSince, inertText } from "./parts.js";
import type { Source } from "./store-feeds.js";
import { streamBoard } from "./stream.js";

export interface DashboardOptions extends BoardOptions {
  readonly host: string;
  readonly port: number;
  /** Names, besides the loopback's and the address listened on, by which a browser may ask for the page. */
  readonly allowHosts: readonly string[];
  readonly onViewer?: () => void;
}

const JSON_TYPE = "application/json";
const LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"];
const DATA_PATHS = ["/changes", "/dry-run", "/board", "/inventory"];
const HEADERS = new Map([
  [
    "content-security-policy",
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  ],
  ["cross-origin-resource-policy", "same-origin"],
  ["x-content-type-options", "nosniff"],
  ["cache-control", "no-store"],
]);

const asHost = (address: string) => (isIPv6(address) ? `[${address}]` : address).toLowerCase();
const withoutPort = (host: string) => host.replace(/:\d+$/, "");

export function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw badInput("bad-address", `${quote(text)} is not a port from 0 to 65535.`, { next: "rollout dashboard --help" });
}

/** Another site can point a name of its own at this machine, and only the Host header tells. The port may be a tunnel's. */
function isOwnHost({ headers, socket }: IncomingMessage, { host, allowHosts }: DashboardOptions): boolean {
  const reachedAt = socket.localAddress?.replace(/^::ffff:/, "") ?? host;
  const names = [...LOOPBACK_NAMES, ...[host, reachedAt, ...allowHosts].map(asHost).map(withoutPort)];
  return names.includes(withoutPort(headers.host?.toLowerCase() ?? ""));
}

async function respond(request: IncomingMessage, response: ServerResponse, boards: Boards, options: DashboardOptions) {
  const reply = (status: number, body: string, type = "text/plain") =>
    void response.writeHead(status, { "content-type": `${type}; charset=utf-8` }).end(body);
  response.setHeaders(HEADERS);
  if (!isOwnHost(request, options))
    return reply(403, "This host name is not allowed. Next: rollout dashboard --allow-host NAME\n");
  if (request.method !== "GET" && request.method !== "HEAD") {
    response.setHeader("allow", "GET, HEAD");
    return reply(405, "The dashboard is read-only.\n");
  }
  const [path = "", query] = request.url?.split("?") ?? [];
  const asset = ASSETS.get(path);
  if (asset) return reply(200, asset.text, asset.type);
  if (!DATA_PATHS.includes(path) || request.method !== "GET") return reply(404, "There is no such page.\n");
  if (request.headers["sec-fetch-site"]?.endsWith("-site")) return reply(403, "Only the page itself may ask.\n");

  options.onViewer?.();
  const { record = "", known = "", ...move } = Object.fromEntries(new URLSearchParams(query));
  if (path === "/board") return streamBoard(response, () => boards.partsFor(record));
  if (path === "/changes") return reply(200, changesSince(known.split(","), boards.partsFor(record)), JSON_TYPE);
  if (path === "/inventory") return reply(200, JSON.stringify(await boards.inventory(record), inertText), JSON_TYPE);
  reply(200, JSON.stringify(await boards.dryRun(record, move)), JSON_TYPE);
}

/** Resolves once it is listening. It serves until the signal aborts, and then `closed` resolves. */
export async function serveDashboard(sources: readonly Source[], options: DashboardOptions) {
  const { host, port } = options;
  const boards = new Boards(sources, options);
  const server = createServer((request, response) => {
    respond(request, response, boards, options).catch(() => response.destroy());
  });
  await once(server.listen({ host, port }), "listening").catch((cause: unknown) => {
    throw unavailable("listen", `Cannot listen on ${asHost(host)}:${port}: ${messageOf(cause)}`, {
      next: "To take any free port, add --port 0",
      cause,
    });
  });
  const bound = server.address() as AddressInfo;
  const everywhere = ["0.0.0.0", "::"].includes(bound.address);
  return {
    url: `http://${everywhere ? "localhost" : asHost(bound.address)}:${bound.port}/`,
    isLoopback: /^(127\.|::1$)/.test(bound.address),
    closed: boards.run().finally(() => server.close().closeAllConnections()),
  };
}

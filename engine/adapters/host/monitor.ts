import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Registry } from "prom-client";
import { quote } from "../../base/text.js";
import { badInput, messageOf, unavailable } from "../../base/errors.js";

/** "9464" is loopback, ":9464" every interface, and "HOST:9464" that host. */
function parseListen(text: string): { host: string | undefined; port: number } {
  const [, host = "127.0.0.1", port] = /^(?:\[?(.*?)\]?:)?(\d{1,5})$/.exec(text.trim()) ?? [];
  if (port === undefined || Number(port) > 65_535)
    throw badInput("bad-address", `${quote(text)} is not PORT, :PORT or HOST:PORT.`);
  return { host: host === "" ? undefined : host, port: Number(port) };
}

/** Serves `/healthz` and `/metrics` until closed, and `/readyz` if it is given a way to tell. */
export async function serveMonitor(
  listen: string,
  registry: Pick<Registry, "metrics" | "contentType">,
  whyNotReady?: () => string | undefined,
): Promise<{ port: number; close(): void }> {
  const server = createServer((request, response) => {
    const reply = (status: number, body: string, type = "text/plain") =>
      response.writeHead(status, { "content-type": type }).end(body);
    const path = request.url?.split("?", 1)[0];
    if (path === "/healthz") reply(200, "ok\n");
    else if (path === "/readyz" && whyNotReady) {
      const reason = whyNotReady();
      reply(reason === undefined ? 200 : 503, `${reason ?? "ok"}\n`);
    } else if (path !== "/metrics") reply(404, "Try /healthz or /metrics.\n");
    else {
      registry.metrics().then(
        (body) => reply(200, body, registry.contentType),
        (error: unknown) => reply(500, messageOf(error)),
      );
    }
  });
  await once(server.listen(parseListen(listen)), "listening").catch((cause: unknown) => {
    throw unavailable("listen", `Cannot listen on ${listen}: ${messageOf(cause)}`, { cause });
  });
  return { port: (server.address() as AddressInfo).port, close: () => server.close().closeAllConnections() };
}

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** Keeps the JSON and the credentials that it is sent, and always gives one answer. It ends with the test. */
export async function startWebhook(status = 200, body = "") {
  const received = [];
  const authorizations = [];
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    if (request.headers["content-type"]?.includes("json")) received.push(JSON.parse(sent));
    authorizations.push(request.headers.authorization);
    response.writeHead(status).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}/hook`, received, authorizations };
}

// A real Prometheus warns only when a remote store fails, so a stand-in gives the answers.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import * as engine from "../../engine/index.js";

test.for([
  [{ warnings: ["remote read: store eu-1 is down"] }, /partial.*store eu-1 is down/],
  [{ isPartial: true }, /partial/],
  [{ warnings: ["PromQL info: metric might not be a counter"] }, /^1 sample$/],
  [{ warnings: [], infos: ["metric might not be a counter"] }, /^1 sample$/],
])("a successful answer with %j", async ([extra, expected]) => {
  const reply = { status: "success", data: { resultType: "scalar", result: [0, "1"] }, ...extra };
  const server = createServer((_, response) => response.end(JSON.stringify(reply)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const metrics = engine.prometheus(`http://127.0.0.1:${server.address().port}`);
  const answer = await metrics.query("errors", { signal: new AbortController().signal }).catch((error) => error);
  expect(answer.message ?? `${answer.length} sample`).toMatch(expected);
});

import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { describeWith } from "./describe-with.js";
import { freePort, until } from "./processes.js";
import { startPrometheus } from "./prometheus.js";

describeWith(["prometheus"], "the test Prometheus", () => {
  test("scrapes its targets and evaluates its rules", async () => {
    const port = await freePort();
    const server = createServer((_, response) => response.setHeader("content-type", "text/plain").end("errors 21\n"));
    await once(server.listen(port, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const prometheus = await startPrometheus({
      targets: [{ target: `127.0.0.1:${port}`, labels: { node: "a" } }],
      rules: "groups: [{name: test, rules: [{record: doubled, expr: errors * 2}]}]",
    });
    onTestFinished(prometheus.stop);
    const series = await until(async () => (await prometheus.query("doubled"))[0], "the rule");
    expect(series).toMatchObject({ labels: { node: "a" }, value: 42 });
  });
});

// The Grafana dashboard's queries, on a real Prometheus that scrapes a real controller.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import * as engine from "../../engine/index.js";
import { describeWith } from "../support/describe-with.js";
import { freePort, tempDir, until } from "../support/processes.js";
import { startPrometheus, type Prometheus } from "../support/prometheus.js";
import { filesOf, ROOT } from "../support/rollout.js";

const dashboard = JSON.parse(readFileSync(join(ROOT, "deploy/grafana/dashboard.json"), "utf8"));
const QUERIES: { title: string; expr: string }[] = [
  ...dashboard.panels.flatMap(({ title, targets }) => targets.map(({ expr }) => ({ title, expr }))),
  ...dashboard.templating.list
    .filter(({ type }) => type === "query")
    .map(({ name, query }) => ({ title: `$${name}`, expr: /^label_values\((.*), \w+\)$/.exec(query)[1] })),
];

/** As Grafana sends it when "All" is chosen in each menu. */
function withVariables(expr: string): string {
  const allOf = (name: string) => dashboard.templating.list.find((variable) => variable.name === name).allValue;
  return expr.replaceAll("$__rate_interval", "1m").replace(/\$(\w+)/g, (_, name) => allOf(name));
}

describeWith(["prometheus"], "the Grafana dashboard", () => {
  const stop = new AbortController();
  let controller: Promise<unknown>;
  let prometheus: Prometheus;
  let served: string[];

  beforeAll(async () => {
    const dir = tempDir("grafana");
    const target = await engine.connect({ dir });
    await engine.init(target, filesOf({ "app.conf": "first" }));
    const report = { format: 1, node: "n1", state: "unhealthy", side: "old", version: "1", everyMs: 600_000 } as const;
    await target.store.putReport(target.ref, report);
    await engine.start(target, filesOf({ "app.conf": "second" }));
    await engine.rollback(target);
    await engine.retry(target);
    const metadata = { name: "from-git", namespace: "kube-system", labels: { "hashroll.io/feeds": "other" } };
    await target.store.create({ metadata, data: { "hashroll.strategy.yaml": "stagez: 1" } });
    target.store.close();

    const listen = `127.0.0.1:${await freePort()}`;
    controller = engine.runController({ dir, listen, signal: stop.signal });
    prometheus = await startPrometheus({ targets: [listen] });
    const page = await (await fetch(`http://${listen}/metrics`)).text();
    served = [...page.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);
  });
  afterAll(async () => {
    stop.abort();
    await Promise.all([controller, prometheus?.stop()]);
  });

  test.for(QUERIES)("$title has data: $expr", async ({ expr }) => {
    const series = await until(async () => (await prometheus.query(withVariables(expr)))[0], "a series", 20_000);
    expect(series.value).not.toBeNaN();
  });

  test("names every metric that the controller serves, and no other", () => {
    expect(new Set(QUERIES.flatMap(({ expr }) => expr.match(/hashroll_\w+/g)))).toEqual(new Set(served));
  });

  test("each label in a legend is one that its query returns", async () => {
    for (const { expr, legendFormat = "" } of dashboard.panels.flatMap(({ targets }) => targets)) {
      const [{ labels }] = await prometheus.query(withVariables(expr));
      const named = [...legendFormat.matchAll(/\{\{(\w+)\}\}/g)].map(([, label]) => label);
      // Prometheus adds `cluster` only where it is set up to.
      expect([...Object.keys(labels), "cluster"], expr).toEqual(expect.arrayContaining(named));
    }
  });
});

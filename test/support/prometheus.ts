import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort, startProcess, tempDir } from "./processes.js";
import { tool } from "./tools.js";

const INTERVAL = "250ms";

export interface PrometheusOptions {
  /** `host:port` of each /metrics to scrape, with or without labels to add. The job is called "test". */
  targets: readonly (string | { target: string; labels: Record<string, string> })[];
  /** The text of a rule file. */
  rules?: string;
}

export type Prometheus = Awaited<ReturnType<typeof startPrometheus>>;

/** A real Prometheus on loopback. Resolves once it has tried each target, which its discovery delays by 5 s. */
export async function startPrometheus({ targets, rules = "groups: []" }: PrometheusOptions) {
  const dir = tempDir("prometheus");
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const groups = targets.map((entry) =>
    typeof entry === "string" ? { targets: [entry] } : { targets: [entry.target], labels: entry.labels },
  );
  const config = {
    global: { scrape_interval: INTERVAL, scrape_timeout: INTERVAL, evaluation_interval: INTERVAL },
    rule_files: ["rules.yaml"],
    scrape_configs: [{ job_name: "test", static_configs: groups }],
  };
  writeFileSync(join(dir, "rules.yaml"), rules);
  writeFileSync(join(dir, "prometheus.yaml"), JSON.stringify(config));
  const args = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  const child = startProcess(tool("prometheus"), args, { cwd: dir });
  const stop = async () => void (await child.stop("SIGKILL"));

  /** The series of an instant query. */
  async function query(expression: string): Promise<{ labels: Record<string, string>; value: number }[]> {
    const response = await fetch(`${url}/api/v1/query?${new URLSearchParams({ query: expression })}`);
    if (!response.ok) throw new Error(`Prometheus answered ${expression} with ${await response.text()}`);
    const series: { metric: Record<string, string>; value: [number, string] }[] = (await response.json()).data.result;
    return series.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }

  try {
    await child.until(async () => (await query("up")).length === targets.length, "Prometheus to scrape", 60_000);
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, query, stop };
}

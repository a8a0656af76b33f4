import { readFile } from "node:fs/promises";
import * as v from "valibot";
import { readJson } from "../../base/json.js";
import { clip } from "../../base/text.js";
import { messageOf, unavailable } from "../../base/errors.js";
import type { Metrics } from "../../gates/promql.js";
import { httpRequest, httpUrl } from "../host/http.js";

const Point = v.tuple([v.number(), v.string()]);
const ReplySchema = v.variant("status", [
  v.object({ status: v.literal("error"), error: v.string() }),
  v.object({
    status: v.literal("success"),
    warnings: v.nullish(v.array(v.string()), []),
    /** VictoriaMetrics says this where Prometheus and Thanos give a warning. */
    isPartial: v.optional(v.boolean()),
    data: v.variant("resultType", [
      v.object({ resultType: v.literal("scalar"), result: Point }),
      v.object({
        resultType: v.literal("vector"),
        result: v.array(v.object({ metric: v.record(v.string(), v.string()), value: Point })),
      }),
    ]),
  }),
]);

const numberOf = ([, text]: [number, string]) => Number(text.replace("Inf", "Infinity"));

/** Anything with Prometheus's query API. `tokenFile` holds a bearer token, and is read for each query. */
export function prometheus(address: string, { tokenFile }: { tokenFile?: string | undefined } = {}): Metrics {
  const url = httpUrl(address, "Prometheus's address");
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/api/v1/query`;
  const token = (path: string) =>
    readFile(path, "utf8").catch((error: unknown) => Promise.reject(unavailable("prometheus", messageOf(error))));
  return {
    async query(query, { signal, agoMs = 0 }) {
      const form = new URLSearchParams({ query, ...(agoMs > 0 && { time: String((Date.now() - agoMs) / 1000) }) });
      const headers = {
        "content-type": "application/x-www-form-urlencoded",
        ...(tokenFile !== undefined && { authorization: `Bearer ${(await token(tokenFile)).trim()}` }),
      };
      const { status, text } = await httpRequest(url, {
        body: form.toString(),
        headers,
        timeoutMs: 15_000,
        maxBytes: 64 * 2 ** 20,
        signal,
      });
      const reply = readJson(ReplySchema, text);
      if (reply.problem !== undefined) {
        const why =
          status === 200
            ? `with neither an instant vector nor a scalar (${reply.problem})`
            : `${status}: ${clip(text.trim(), 200)}`;
        throw unavailable("prometheus", `Prometheus answered ${why}`);
      }
      if (reply.value.status === "error")
        throw unavailable("prometheus", `Prometheus refused the query: ${clip(reply.value.error, 300)}`);
      const { data, isPartial } = reply.value;
      // Prometheus 2 lists its hints on a query's style among the warnings. They say nothing of missing data.
      const warnings = reply.value.warnings.filter((warning) => !warning.startsWith("PromQL info:"));
      if (isPartial || warnings.length > 0)
        throw unavailable("prometheus", `Prometheus's answer may be partial. ${clip(warnings.join(" "), 300)}`.trim());
      if (data.resultType === "scalar") return [{ labels: {}, value: numberOf(data.result) }];
      return data.result.map(({ metric, value }) => ({ labels: metric, value: numberOf(value) }));
    },
  };
}

import * as v from "valibot";
import { badInput } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { DURATION, DURATION_FORMS } from "../base/duration.js";
import { readPercent, readShare, SHARE_FORMS, type Share } from "./share.js";
import { isTimeZone, readWindow, WINDOW_FORMS } from "./window.js";
import { describeIssue } from "../base/json.js";
import { decodeText, quote } from "../base/text.js";
import { parseYaml } from "../base/yaml.js";

const expected = (forms: string) => (issue: v.BaseIssue<unknown>) => `${issue.received} is not ${forms}`;
const typed = (test: (text: string) => boolean, forms: string) =>
  v.pipe(
    v.union([v.string(), v.number()], expected(forms)),
    v.check((value) => test(String(value)), expected(forms)),
    v.description(forms),
  );
const about = <S extends v.GenericSchema>(schema: S, text: string) => v.optional(v.pipe(schema, v.description(text)));
const list = <S extends v.GenericSchema>(item: S, max = 16) => v.pipe(v.array(item), v.maxLength(max));
const words = (max: number) => v.pipe(v.string(), v.nonEmpty(), v.maxLength(max));

/** An allowance, like `maxUnavailable`: a bare whole number counts nodes. */
export function readAllowance(text: string): Share | undefined {
  if (/^\s*\d+\s*$/.test(text)) return { nodes: Number(text) };
  return /%|node/i.test(text) ? readShare(text) : undefined;
}

const ShareText = typed((text) => readShare(text) !== undefined, SHARE_FORMS);
const Allowance = typed(
  (text) => readAllowance(text) !== undefined,
  "a node count (3) or a percentage with its sign (10%)",
);
const Duration = typed((text) => DURATION.test(text.toLowerCase()), DURATION_FORMS);
const Selector = v.pipe(v.string(expected("a label selector such as pool=canary")), v.maxLength(1000));
const LabelName = v.pipe(v.string(), v.regex(/^[a-zA-Z_]\w*$/, expected("a Prometheus label name")));

const StageSchema = v.strictObject({
  to: ShareText,
  approve: about(v.boolean(), "Pause before this stage until a person resumes."),
  bake: about(Duration, "This stage's own bake time."),
});
const QuerySchema = v.strictObject({
  name: words(64),
  query: v.pipe(
    words(2000),
    v.description("PromQL. {{new}} and {{old}} become regular expressions of each side's node names."),
  ),
  max: about(v.number(), "Fail if any result is above this."),
  min: about(v.number(), "Fail if any result is below this."),
});
const AlertSchema = v.strictObject({
  name: about(words(200), "The alert's name. Any, if absent."),
  labels: about(v.record(LabelName, words(200)), "Labels that the alert must have."),
});
const CompareSchema = v.strictObject({
  name: words(64),
  query: v.pipe(words(2000), v.description("PromQL with one value per node.")),
  label: about(LabelName, "The label that holds the node's name. Default: node."),
  better: about(v.picklist(["lower", "higher"]), "Default: lower."),
  minEffect: about(
    typed((text) => text.includes("%") && readPercent(text) !== undefined, "a percentage with its sign (10%)"),
    "The least change of the median that counts. Default: 10%.",
  ),
  minDelta: about(v.pipe(v.number(), v.minValue(0)), "The least change in the query's own unit. Default: 0."),
});

/** The gate that judges a node by its pods. */
export const WORKLOAD = "workload";

/** A strategy as it is written and stored. Whatever it leaves out has a default. */
export const StrategySchema = v.strictObject({
  $schema: v.optional(v.string()),
  stages: about(
    v.pipe(
      list(
        v.lazy((item) => (typeof item === "object" ? StageSchema : ShareText)),
        LIMITS.stages,
      ),
      v.nonEmpty(),
    ),
    "Rising shares of the fleet. 100% is added if absent. Default: 1, 5, 25, 50, 100.",
  ),
  bake: about(Duration, "How long each stage runs before the next. Default: 10m."),
  deadline: about(Duration, "How long a stage may wait for its gates. Default: 10m."),
  maxInFlight: about(Allowance, "How many nodes may be unsettled at once. Default for run: 10%."),
  maxFailures: about(Allowance, "Failed nodes to tolerate, of those on the new side. Default: 0."),
  maxMissing: about(Allowance, "Silent or holding nodes to tolerate, of those on the new side. Default: 0."),
  pacedRollback: about(
    v.boolean(),
    "Roll back in slices too, as a control plane needs. Default: only if the change drains.",
  ),
  evictProtectedPods: about(
    v.boolean(),
    "Let a drain evict pods that have emptyDir data, or an autoscaler's annotation against eviction. Default: false.",
  ),
  windows: about(
    list(typed((text) => readWindow(text) !== undefined, WINDOW_FORMS)),
    "When the percentage may rise. Default: always.",
  ),
  timeZone: about(
    v.pipe(v.string(), v.check(isTimeZone, expected("an IANA time zone such as Europe/Berlin"))),
    "The time zone of the windows. Default: UTC.",
  ),
  evidence: about(
    v.picklist(["reports", "metrics", "none"]),
    "What proves that a node runs the candidate: agents' reports (default), their metric in Prometheus, or nothing.",
  ),
  spread: about(list(words(317), 4), "Node labels to balance each stage over. Default: the zone."),
  first: about(Selector, "A label selector for the nodes that go before every other. It is resolved at start."),
  last: about(Selector, "A label selector for the nodes that go after every other, in a stage of their own."),
  workload: about(v.boolean(), "Judge each node by its pods. Default: true, on a cluster."),
  require: about(list(words(200)), "Gates without which a driver waits, such as workload."),
  queries: about(list(QuerySchema), "Prometheus queries, each against a threshold."),
  alerts: about(list(AlertSchema), "Prometheus alerts that fail a stage while they fire."),
  compare: about(list(CompareSchema), "Per-node metrics on which the new side must be no worse than the old."),
});

export const STRATEGY_PARTS = {
  stages: StageSchema,
  queries: QuerySchema,
  alerts: AlertSchema,
  compare: CompareSchema,
};
export const StageShareSchema = ShareText;
export type StrategySpec = v.InferOutput<typeof StrategySchema>;

const loosely = (key: string) => key.toLowerCase().replace(/[-_ ]/g, "");
const KEYS = new Map(
  [StrategySchema, ...Object.values(STRATEGY_PARTS)]
    .flatMap((schema) => Object.keys(schema.entries))
    .map((key) => [loosely(key), key]),
);

/** `Max-In-Flight` and `max_in_flight` can only mean `maxInFlight`. Alert labels are the user's own and stay. */
function respell(value: unknown, source: string, depth = 0): unknown {
  if (typeof value !== "object" || value === null || depth > 2) return value;
  if (Array.isArray(value)) return value.map((item) => respell(item, source, depth + 1));
  const entries = new Map<string, unknown>();
  for (const [written, item] of Object.entries(value)) {
    const key = KEYS.get(loosely(written)) ?? written;
    if (entries.has(key)) throw badInput("bad-strategy", `${source}: ${key} is given twice.`);
    const isWord = typeof item === "string" && (key === "evidence" || key === "better");
    if (item !== undefined) entries.set(key, isWord ? item.toLowerCase() : respell(item, source, depth + 1));
  }
  return Object.fromEntries(entries);
}

function explain(issue: v.BaseIssue<unknown>): string {
  if (issue.type !== "strict_object" || issue.expected !== "never") return describeIssue(issue);
  const key = String(issue.input);
  const homes = Object.entries(STRATEGY_PARTS).filter(([, schema]) => Object.hasOwn(schema.entries, key));
  const unknown = `unknown key ${quote(v.getDotPath(issue) ?? key)}`;
  if (Object.hasOwn(StrategySchema.entries, key)) return `${unknown}. It belongs at the top level`;
  if (homes.length > 0) return `${unknown}. It belongs in an entry of ${homes.map(([name]) => name).join(" or ")}`;
  return `${unknown}. The top-level keys are ${Object.keys(StrategySchema.entries).slice(1).join(", ")}`;
}

export function checkStrategy(value: unknown, source: string): StrategySpec {
  const result = v.safeParse(StrategySchema, respell(value ?? {}, source), { abortEarly: true });
  if (!result.success) throw badInput("bad-strategy", `${source}: ${explain(result.issues[0])}.`);
  const { $schema, ...spec } = result.output;
  return spec;
}

export function parseStrategyFile(bytes: Uint8Array, source: string): StrategySpec {
  const documents = parseYaml(decodeText(bytes), source);
  if (documents.length !== 1 || Array.isArray(documents[0])) {
    throw badInput("bad-strategy", `${source} must hold one YAML mapping, such as "stages: [1, 10, 100]".`);
  }
  return checkStrategy(documents[0], source);
}

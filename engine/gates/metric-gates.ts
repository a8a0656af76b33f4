// Judgements on what Prometheus answered. No data and NaN are never health.
import type { StrategySpec } from "../record/strategy-schema.js";
import { listSome, plural } from "../base/text.js";
import { normalizeName } from "../fleet/node.js";
import { FULL, readPercent } from "../record/share.js";
import type { Sample } from "./promql.js";
import { bestRankScore, medianOf, quartilesOf, rankScore } from "./statistics.js";
import { abstain, fail, pause, pass, wait, type Answer, type Question } from "./verdict.js";

type Threshold = NonNullable<StrategySpec["queries"]>[number];
export type Comparison = NonNullable<StrategySpec["compare"]>[number];

const figure = (value: number) => String(Number(value.toPrecision(4)));

export function judgeThreshold({ min = -Infinity, max = Infinity }: Threshold, samples: readonly Sample[]): Answer {
  const breach = samples.find(({ value }) => value > max || value < min);
  if (breach) {
    const where = breach.labels.node ?? breach.labels.instance;
    const limit = breach.value > max ? `above the limit of ${max}` : `below the limit of ${min}`;
    return fail(`${figure(breach.value)}${where === undefined ? "" : ` on ${where}`} is ${limit}.`);
  }
  if (samples.length === 0) return wait("The query returned no data.");
  if (samples.some(({ value }) => Number.isNaN(value))) return wait("The query returned NaN.");
  const [least = NaN, , , , greatest = NaN] = quartilesOf(samples.map(({ value }) => value));
  return pass(`${least === greatest ? figure(least) : `${figure(least)} to ${figure(greatest)}`} is within the limit.`);
}

/** No alert is good news only from a Prometheus that is scraping something, which `targets` shows. */
export function judgeAlerts(firing: readonly Sample[], targets: readonly Sample[]): Answer {
  const names = [...new Set(firing.map(({ labels }) => labels.alertname ?? "an alert"))];
  if (names.length > 0) return fail(`Firing: ${listSome(names)}.`);
  return targets.length > 0
    ? pass("No alert is firing.")
    : wait("Prometheus has no data, so the lack of alerts proves nothing.");
}

/** One-sided p = 0.002 at each look, so that five stages together wrongly fail at most 1% of rollouts. */
const SIGNIFICANT_SCORE = 2.88;
const LEAST_SIDE = 5;
/** How much worse than before the stage the old side must be for an outage. */
const OUTAGE_EFFECT = 0.5;

/** One value per node: the mean of its series. A port, as in an `instance` label, is ignored. */
function valuesOf(names: readonly string[], samples: readonly Sample[], label: string): number[] {
  const byNode = new Map<string, number[]>();
  for (const { labels, value } of samples.filter((sample) => !Number.isNaN(sample.value))) {
    const name = normalizeName(labels[label] ?? "").replace(/:\d+$/, "");
    byNode.set(name, byNode.get(name)?.concat(value) ?? [value]);
  }
  return names.flatMap((name) => {
    const values = byNode.get(name);
    return values ? values.reduce((sum, value) => sum + value) / values.length : [];
  });
}

/**
 * The hash assigns nodes to sides at random, so a difference between the sides is the candidate's doing.
 * `before` is the same query from when the stage began: it tells an outage from a regression.
 */
export function judgeComparison(
  spec: Comparison,
  nodes: Question["nodes"],
  now: readonly Sample[],
  before: readonly Sample[],
): Answer {
  const { label = "node", minDelta = 0 } = spec;
  const sign = spec.better === "higher" ? -1 : 1;
  const worse = (a: readonly number[], b: readonly number[], effect: number) => {
    const change = sign * (medianOf(a) - medianOf(b));
    return change > minDelta && change >= effect * Math.abs(medianOf(b)) && sign * rankScore(a, b) >= SIGNIFICANT_SCORE;
  };
  const [candidate, old] = [valuesOf(nodes.new, now, label), valuesOf(nodes.old, now, label)];
  const earlier = valuesOf(nodes.old, before, label);
  const spread = (values: number[]) => ({ nodes: values.length, quartiles: quartilesOf(values) });
  const compared = candidate.length > 0 && old.length > 0 ? { new: spread(candidate), old: spread(old) } : undefined;
  const enough = (a: number, b: number) => Math.min(a, b) >= LEAST_SIDE && bestRankScore(a, b) >= SIGNIFICANT_SCORE;

  if (worse(old, earlier, OUTAGE_EFFECT)) {
    const change = `from ${figure(medianOf(earlier))} to ${figure(medianOf(old))}`;
    return {
      ...pause(`The old side's median went ${change} during this stage, so this looks like an outage.`),
      compared,
    };
  }
  if (!enough(nodes.new.length, nodes.old.length)) {
    return { ...abstain(`Too few nodes to judge: ${nodes.new.length} new, ${nodes.old.length} old.`), compared };
  }
  if (!enough(candidate.length, old.length) || candidate.length * 2 < nodes.new.length) {
    const coverage = `${candidate.length} of ${plural(nodes.new.length, "new-side node")} and ${old.length} of ${nodes.old.length} old`;
    return wait(`The query has data, by its "${label}" label, for only ${coverage}.`);
  }
  const medians = `median ${figure(medianOf(candidate))} on ${plural(candidate.length, "new-side node")} against ${figure(medianOf(old))} on ${old.length} old`;
  const effect = (readPercent(String(spec.minEffect ?? "10%")) ?? 0) / FULL;
  const answer = worse(candidate, old, effect)
    ? fail(`The new side is worse: ${medians}.`)
    : pass(`No regression: ${medians}.`);
  return { ...answer, compared };
}

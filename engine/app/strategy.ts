// A strategy as a person gives it: a file, and single settings over it.
import { readInputFile } from "../adapters/host/input-file.js";
import { badInput } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { formatShare, parseShare } from "../record/share.js";
import { checkStrategy, parseStrategyFile, type StrategySpec } from "../record/strategy-schema.js";
import { resolveStrategy, strategyOf } from "../record/strategy.js";
import { load, type Target } from "../store/target.js";

/** Any other key is one of a strategy file, and outranks the file's. */
export interface StrategyInput extends Readonly<Record<string, unknown>> {
  readonly file?: string | undefined;
  /** These three take lists as they are typed: "1,5,25". */
  readonly stages?: string | undefined;
  readonly approve?: readonly string[] | undefined;
  readonly spread?: readonly string[] | undefined;
}

/** Items are separated by commas. If the list has a semicolon they are separated by that, and "12,5" is a decimal. */
function itemsOf(list: string): string[] {
  return list
    .replace(/\s+(?=%|node)/gi, "")
    .split(list.includes(";") ? /[;\s]+/ : /[,\s]+/)
    .filter(Boolean);
}

function withApprovals(spec: StrategySpec, approve: readonly string[]): StrategySpec {
  const wanted = approve.flatMap(itemsOf).map((text) => formatShare(parseShare(text)));
  const { stages } = resolveStrategy(spec);
  const names = stages.map(({ share }) => formatShare(share));
  const unknown = wanted.find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw badInput("bad-strategy", `--approve ${unknown} is not one of the stages: ${names.join(", ")}.`);
  const entries = stages.map((stage, index) => {
    const to = formatShare(stage.share);
    // A stage's own bake stays as written: `spec` may lack the general one that it differs from.
    const written = spec.stages?.[index];
    const bake = typeof written === "object" ? written.bake : undefined;
    return { to, approve: stage.approve || wanted.includes(to), ...(bake !== undefined && { bake }) };
  });
  return { ...spec, stages: entries.map((entry) => (entry.approve || "bake" in entry ? entry : entry.to)) };
}

/** `stored` gives the stages that `approve` refers to when the input has none. */
export async function readStrategy(input: StrategyInput, stored?: () => Promise<StrategySpec>): Promise<StrategySpec> {
  const { file, stages, approve, spread, ...others } = input;
  const fromFile = file === undefined ? {} : parseStrategyFile(await readInputFile(file, LIMITS.documentBytes), file);
  const lists = { stages: stages === undefined ? undefined : itemsOf(stages), spread: spread?.flatMap(itemsOf) };
  const { spec } = resolveStrategy({ ...fromFile, ...checkStrategy({ ...lists, ...others }, "A flag is wrong") }, file);
  if (!approve) return spec;
  return withApprovals({ stages: spec.stages ?? (await stored?.())?.stages, ...spec }, approve);
}

/** The strategy that the record's next candidate begins with. Empty if there is no usable record. */
export async function standingStrategy(target: Target): Promise<StrategySpec> {
  const loaded = await load(target).catch(() => undefined);
  return resolveStrategy(loaded?.record.meta.standing).spec;
}

/** The strategy of the record's present attempt. */
export async function currentStrategy(target: Target): Promise<StrategySpec> {
  return strategyOf((await load(target)).record).spec;
}

// What a config says. Every verb and the controller read one here, whether it is a folder or a desired ConfigMap.
import { badInput } from "../base/errors.js";
import { decodeText, quote } from "../base/text.js";
import { parseYaml } from "../base/yaml.js";
import { requirePinSelectors } from "../fleet/pins.js";
import { parseSelector } from "../fleet/selector.js";
import type { LintOptions } from "../presets/lint.js";
import { parsePresetName } from "../presets/registry.js";
import { filesUnder, type ConfigMap } from "../record/configmap.js";
import { fedRef, FEEDS_LABEL, splitConfig, STRATEGY_KEY } from "../record/desired.js";
import type { Files } from "../record/files.js";
import { parseManifest } from "../record/manifest.js";
import { parseStrategyFile, type StrategySpec } from "../record/strategy-schema.js";
import { mergeStrategy, resolveStrategy } from "../record/strategy.js";
import type { ScopeOptions } from "./scope.js";

export interface ConfigSettings extends ScopeOptions, Pick<LintOptions, "preset" | "allow"> {
  readonly strategy?: StrategySpec | undefined;
}

export interface Config extends ConfigSettings {
  /** Those that go to nodes. */
  readonly files: Files;
  /** The record that a manifest feeds. */
  readonly record?: { readonly name: string; readonly namespace: string | undefined } | undefined;
}

const PREFIX = "hashroll.io/";
export const ALLOW_ANNOTATION = `${PREFIX}allow-fields`;
const ANNOTATIONS = [`${PREFIX}preset`, ALLOW_ANNOTATION, `${PREFIX}selector`, `${PREFIX}group`];
const MANIFEST_KEYS = ["apiVersion", "kind", "metadata", "data", "binaryData", "immutable"];

function readFolder(given: Files): Config {
  const { files, strategyFile } = splitConfig(given);
  const stray = [...files.keys()].find((path) => /(^|\/)hashroll\.strategy\.ya?ml$/i.test(path));
  if (stray !== undefined) {
    const why = `${quote(stray)} would not be read. A strategy is ${STRATEGY_KEY}, in the top folder.`;
    throw badInput("bad-strategy", why);
  }
  if (!strategyFile) return { files };
  const strategy = parseStrategyFile(strategyFile, STRATEGY_KEY);
  requirePinSelectors(resolveStrategy(strategy, STRATEGY_KEY).spec);
  return { files, strategy };
}

/** A misspelt annotation is refused: without its selector, a record would be for every node. */
export function readDesiredConfig(desired: ConfigMap): Config {
  const { annotations = {} } = desired.metadata;
  const unknown = Object.keys(annotations).find((key) => /^hashroll\.io\//i.test(key) && !ANNOTATIONS.includes(key));
  if (unknown !== undefined)
    throw badInput("bad-annotation", `The annotation ${quote(unknown)} is not one of ${ANNOTATIONS.join(", ")}.`);
  const [preset, allowed, selector, group] = ANNOTATIONS.map((key) => annotations[key]);
  if (group !== undefined && !/^true$/i.test(group))
    throw badInput("bad-annotation", `${PREFIX}group is ${quote(group)}. Write "true", or leave it out.`);
  if (selector !== undefined) parseSelector(selector);
  return {
    ...readFolder(filesUnder("", desired)),
    preset: preset === undefined ? undefined : parsePresetName(preset, `${PREFIX}preset`),
    allow: allowed === undefined ? [] : [allowed],
    selector,
    group: group === undefined ? undefined : true,
  };
}

/** Whether a file holds a ConfigMap with a label or an annotation of hashroll's. */
function isManifest([path, bytes]: [string, Uint8Array]): boolean {
  if (!/\.(ya?ml|json)$/i.test(path)) return false;
  const text = decodeText(bytes);
  if (!/hashroll\.io\//i.test(text) || !/\bConfigMap\b/i.test(text)) return false;
  return parseYaml(text, path, "text").some((document) => {
    const { kind, metadata } = Object(document) as Record<string, unknown>;
    return /^ConfigMap$/i.test(String(kind)) && /"hashroll\.io\//i.test(JSON.stringify(metadata ?? {}));
  });
}

function desiredIn(given: Files): ConfigMap | undefined {
  const [path, bytes] = [...given].find(isManifest) ?? [];
  if (path === undefined || !bytes) return undefined;
  const other = [...given.keys()].find((each) => each !== path && !/^kustomization(\.ya?ml)?$/i.test(each));
  if (other !== undefined) {
    const why = `${quote(path)} is a desired ConfigMap, which holds a whole config, and ${quote(other)} is beside it.`;
    throw badInput("bad-manifest", why, { next: "Give the path of that one file." });
  }
  const desired = parseManifest(bytes, path, { name: path, namespace: "" });
  const unknown = Object.keys(desired).find((key) => !MANIFEST_KEYS.includes(key));
  if (unknown !== undefined) throw badInput("bad-manifest", `${path} has ${quote(unknown)}, which no ConfigMap has.`);
  if (fedRef(desired).name === "") throw badInput("bad-manifest", `${path} lacks the label ${FEEDS_LABEL}.`);
  return desired;
}

/** `given` is the files of a config folder, or the one file that is the manifest of a desired ConfigMap. */
export function readConfig(given: Files): Config {
  const desired = desiredIn(given);
  if (!desired) return readFolder(given);
  const { name, namespace } = fedRef(desired);
  return { ...readDesiredConfig(desired), record: { name, namespace: namespace || undefined } };
}

/** Only the files, so that a mistake in an earlier config's settings does not stop the check of its repair. */
export function filesOfConfig(given: Files): Files {
  const desired = desiredIn(given);
  return splitConfig(desired ? filesUnder("", desired) : given).files;
}

/** The files for nodes, and `options` laid over what the config says. Doing this twice changes nothing. */
export function withConfig<Options extends ConfigSettings>(given: Files, options: Options): [Files, Options] {
  const { files, strategy, preset, allow = [], selector, group } = readConfig(given);
  const settings = {
    strategy: strategy ? mergeStrategy(strategy, options.strategy) : options.strategy,
    preset: options.preset ?? preset,
    allow: [...allow, ...(options.allow ?? [])],
    selector: options.selector ?? selector,
    group: options.group ?? group,
  };
  return [files, { ...options, ...settings }];
}

// What differs between two sets of drop-ins, field by field, once each set is merged as a kubelet merges it.
import { isDeepStrictEqual } from "node:util";
import { clip } from "../../base/text.js";
import type { Files } from "../../record/files.js";
import { fingerprint } from "../finding.js";
import type { FieldChange } from "../preset.js";
import { riskOf } from "./risks.js";
import { effectOf } from "./effects.js";
import { asksForDefault, inMergeOrder, loadedSettings, mergeSettings, type Setting } from "./settings.js";
import { parseQuantity } from "../../fleet/quantity.js";
import { isMapping, parseGoDuration } from "./types.js";

/** One field that two sides disagree on. A side that leaves it to the node's own config has no setting. */
export interface SettingChange {
  readonly before: Setting | undefined;
  readonly after: Setting | undefined;
  /** `after`, or `before` where the field is dropped. */
  readonly setting: Setting;
}

const VALUE_LENGTH = 200;
/** Text fields that hold amounts, which can be written in several units. */
const AMOUNTS = /^(eviction|kubeReserved$|systemReserved$|containerLogMaxSize$)/;

/** What a kubelet takes from a side, by key. An empty mapping sets nothing, and nor does a file that does not parse. */
export function settingsOfSide(files: Files): Map<string, Setting> {
  const dropIns = inMergeOrder(files).filter(([name]) => name.endsWith(".conf"));
  const settings = mergeSettings(dropIns.flatMap(loadedSettings)).filter(({ value }) => !isMapping(value));
  return new Map(settings.map((setting) => [setting.key, setting]));
}

/** A value in the form that all its spellings share: "90s" and "1m30s", or "1Gi" and "1024Mi". */
function meaningOf(setting: Setting): unknown {
  const { path, type, value } = setting;
  if (asksForDefault(setting)) return null;
  if (type === "duration" || type === "durationOrNanoseconds" || path[0] === "evictionSoftGracePeriod") {
    return parseGoDuration(value) ?? value;
  }
  const isAmount = type === "quantity" || AMOUNTS.test(path[0] ?? "");
  return isAmount ? (parseQuantity(value) ?? value) : value;
}

export function isSameSetting(a: Setting | undefined, b: Setting | undefined): boolean {
  return a === undefined || b === undefined ? a === b : isDeepStrictEqual(meaningOf(a), meaningOf(b));
}

/** Sorted by key. Moving a field to another file, or spelling its value another way, changes nothing. */
export function changedSettings(from: ReadonlyMap<string, Setting>, to: ReadonlyMap<string, Setting>): SettingChange[] {
  return [...new Map([...from, ...to]).values()]
    .map((setting) => ({ before: from.get(setting.key), after: to.get(setting.key), setting }))
    .filter(({ before, after }) => !isSameSetting(before, after))
    .sort((a, b) => (a.setting.key < b.setting.key ? -1 : 1));
}

/** HTTP headers carry credentials, so they get no fingerprint. */
export function riskyValuesOf(settings: Iterable<Setting>): Map<string, string> {
  const risky = [...settings].filter((setting) => riskOf(setting) && setting.path[0] !== "staticPodURLHeader");
  return new Map(risky.map((setting) => [setting.key, fingerprint(setting.key, meaningOf(setting))]));
}

export function valueText({ path, value }: Setting): string {
  // HTTP headers carry credentials.
  if (path[0] === "staticPodURLHeader") return "<masked>";
  const isPlainWord = typeof value === "string" && /^[\w./:%-]+$/.test(value);
  return clip(isPlainWord ? value : JSON.stringify(value), VALUE_LENGTH);
}

export function kubeletChanges(old: Files, candidate: Files): FieldChange[] {
  return changedSettings(settingsOfSide(old), settingsOfSide(candidate)).map(({ before, after, setting }) => ({
    field: setting.key,
    old: before ? valueText(before) : null,
    new: after ? valueText(after) : null,
    effect: effectOf(setting, after),
  }));
}

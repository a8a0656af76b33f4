import { hasCode, messageOf } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { findLookAlike } from "../../base/look-alikes.js";
import { clip, decodeText } from "../../base/text.js";
import { NO_FILES, type Files } from "../../record/files.js";
import { allowedPaths, isAllowed, type Finding } from "../finding.js";
import { changedSettings, isSameSetting, settingsOfSide, type SettingChange } from "./changes.js";
import { findConflicts } from "./conflicts.js";
import { findConsequences } from "./consequences.js";
import { releasesOf, type Release } from "./releases.js";
import { riskOf } from "./risks.js";
import { findRisks } from "./risky-changes.js";
import { asksForDefault, inMergeOrder, itemsOf, loadedSettings, mergeSettings, settingsOf } from "./settings.js";
import type { Setting } from "./settings.js";
import { intendedField } from "./suggest.js";
import { missingUnit, surpriseOf } from "./surprises.js";
import { isMapping, SCALARS } from "./types.js";
import { show, valueProblem } from "./values.js";
import { versionProblem } from "./version-bound.js";
import { API_VERSION, KIND, parseKubeletYaml } from "./yaml.js";

interface Options {
  readonly allow?: readonly string[];
  readonly old?: Files;
  readonly kubeletVersions?: readonly string[];
}

/**
 * Checks a set of kubelet drop-ins, each alone, then merged, then against the old side. What no kubelet accepts is an
 * error wherever it is. All else is said only of what changes. Bad input gives findings, never an exception.
 */
export function lintKubelet(
  files: Files,
  { allow = [], old = NO_FILES, kubeletVersions = [] }: Options = {},
): Finding[] {
  return distinct(releasesOf(kubeletVersions).flatMap((release) => lintForRelease(files, old, allow, release)));
}

function lintForRelease(files: Files, old: Files, allow: readonly string[], release: Release): Finding[] {
  const before = settingsOfSide(old);
  const findings: Finding[] = [];
  const valid: Setting[] = [];
  let isReadable = true;
  for (const [file, bytes] of inMergeOrder(files)) {
    const { problems, document } = readDropIn(file, bytes);
    findings.push(...problems);
    isReadable &&= document !== undefined;
    for (const setting of settingsOf(file, document)) {
      // The fleet runs what the old side has, so its kubelets know that name even if our tables do not.
      const isKept = isSameSetting(before.get(setting.key), setting);
      const found = checkSetting(setting, isKept ? [setting.key] : allow, release);
      if (found.length === 0 && !isKept) found.push(...checkVersion(setting, allow, release));
      findings.push(...found);
      if (findings.length > LIMITS.lintFindings) {
        const message = `There are more than ${LIMITS.lintFindings} problems, so the check stopped here.`;
        const stopped: Finding = { severity: "error", code: "too-many", file, message };
        return [...distinct(findings.slice(0, LIMITS.lintFindings)), stopped];
      }
      if (!found.some(({ severity }) => severity === "error")) valid.push(setting);
    }
  }

  const merged = mergeSettings(valid).filter(({ value, type }) => type === undefined || !isMapping(value));
  const after = new Map(merged.map((setting) => [setting.key, setting]));
  // A field that has an error of its own, or may be in a file that does not parse, is not being dropped.
  const faulty = findings.flatMap(({ severity, key }) => (severity === "error" && key ? key.replace(/\[.*/, "") : []));
  const isDropped = (key: string) => isReadable && !isAllowed(key, faulty);
  const changes = changedSettings(before, after).filter((change) => change.after ?? isDropped(change.setting.key));

  const risky = [...changes, ...overriddenTakeovers(valid, after, old)].filter(
    ({ setting }) => !isAllowed(setting.key, allow),
  );
  const known = changes.filter(({ setting }) => setting.type !== undefined);
  return [
    ...findings,
    ...findRisks(risky, release),
    ...findSurprises(known, after),
    ...findNewConflicts(before, after, release),
    ...findConsequences(known, after, release),
  ];
}

/** New values that a later file overrides. They change nothing, but an agent refuses them all the same. */
function overriddenTakeovers(valid: Setting[], after: ReadonlyMap<string, Setting>, old: Files): SettingChange[] {
  const canHandOver = (setting: Setting) => !isMapping(setting.value) && riskOf(setting)?.kind === "takeover";
  const earlier = [...old].flatMap(loadedSettings).filter(canHandOver);
  return valid
    .filter((setting) => canHandOver(setting) && !isSameSetting(after.get(setting.key), setting))
    .filter((setting) => !earlier.some((other) => other.key === setting.key && isSameSetting(other, setting)))
    .map((setting) => ({ before: undefined, after: setting, setting }));
}

function findSurprises(changes: readonly SettingChange[], merged: ReadonlyMap<string, Setting>): Finding[] {
  return changes.flatMap(({ after }): Finding[] => {
    const message = after && surpriseOf(after, merged);
    return after && message
      ? [{ severity: "warning", code: "surprising", file: after.file, key: after.key, message }]
      : [];
  });
}

/** A warning rests on a default. If the old side drew the same one, the nodes' own config has another value. */
function findNewConflicts(
  before: ReadonlyMap<string, Setting>,
  after: ReadonlyMap<string, Setting>,
  release: Release,
): Finding[] {
  const conflictsOf = (side: ReadonlyMap<string, Setting>) =>
    findConflicts(
      [...side.values()].filter((setting) => checkSetting(setting, [], release).length === 0),
      release,
    );
  const known = new Set(conflictsOf(before).map(({ message }) => message));
  return conflictsOf(after).filter(({ severity, message }) => severity === "error" || !known.has(message));
}

function checkVersion(setting: Setting, allow: readonly string[], release: Release): Finding[] {
  const problem = versionProblem(setting, release);
  if (!problem) return [];
  const { file, key } = setting;
  const isVouchedFor = problem.needsOwnPath ? allowedPaths(allow).includes(key) : isAllowed(key, allow);
  if (isVouchedFor || problem.isForNodes)
    return [{ severity: "warning", code: "surprising", file, key, message: problem.message }];
  const message = `${problem.message} If your kubelets are ${problem.takenBy}, pass --allow-field ${key}.`;
  return [{ severity: "error", code: problem.code, file, key, message }];
}

/** Each value under one unknown key makes the same finding. */
function distinct(findings: readonly Finding[]): Finding[] {
  return [...new Map(findings.map((finding) => [`${finding.file} ${finding.message}`, finding])).values()];
}

function readDropIn(file: string, bytes: Uint8Array): { problems: Finding[]; document?: unknown } {
  const problems: Finding[] = [];
  const refuse = (code: string, message: string) => problems.push({ severity: "error", code, file, message });
  if (!file.endsWith(".conf")) {
    const renamed = `${file.replace(/\.(conf|json|ya?ml)$/i, "")}.conf`;
    const wayOut = `Rename it to ${renamed}, or leave it out.`;
    refuse("file-name", `A kubelet loads only drop-ins whose names end in .conf. ${wayOut}`);
  }

  const lookAlike = findLookAlike(decodeText(bytes));
  if (lookAlike !== undefined) {
    refuse(
      "unparsable",
      `The file is not plain YAML: ${lookAlike}, as text from a web page often does. Type it again.`,
    );
    return { problems };
  }

  let documents: unknown[];
  try {
    documents = parseKubeletYaml(bytes, "The file");
  } catch (error) {
    if (!hasCode(error, "unparsable")) throw error;
    refuse("unparsable", `${messageOf(error)}.`);
    return { problems };
  }

  const [document, ...others] = documents;
  if (others.some((other) => other !== null)) {
    refuse("several-documents", "A kubelet reads only the first YAML document. Put each in a file of its own.");
  }
  if (!isMapping(document) || document.apiVersion !== API_VERSION || document.kind !== KIND) {
    refuse("kind", `A drop-in needs the lines "apiVersion: ${API_VERSION}" and "kind: ${KIND}".`);
    // The fields of some other kind of file are not worth listing.
    if (!isMapping(document) || (document.kind !== undefined && document.kind !== KIND)) return { problems };
  }
  return { problems, document };
}

function checkSetting(setting: Setting, allow: readonly string[], release: Release): Finding[] {
  const { file, key, written, type, value } = setting;
  const error = (code: string, message: string): Finding[] => [{ severity: "error", code, file, key, message }];
  if (type === undefined) return isAllowed(key, allow) ? [] : [unknownKey(setting, release)];
  if (written !== key) {
    return error("key-case", `Write ${written} as ${key}. In another case a kubelet takes a key or not, by chance.`);
  }
  if (value === null) return key.endsWith("]") ? error("type", `${key} is an empty list item.`) : [];

  const mustBe = (expected: string) =>
    error("type", `${key} must be ${expected}, not ${showSafely(setting)}.${quotingHint(setting)}`);
  if (typeof type === "string") {
    if (!SCALARS[type].accepts(value)) return mustBe(SCALARS[type].expected);
    const problem = asksForDefault(setting) ? undefined : valueProblem(setting);
    return problem ? error("value", problem) : [];
  }
  if (!Array.isArray(type)) return isMapping(value) ? [] : mustBe("a mapping");
  if (!Array.isArray(value)) return mustBe("a list");
  return itemsOf(setting).flatMap((item) => checkSetting(item, allow, release));
}

/** HTTP headers carry credentials. */
function showSafely({ path, value }: Setting): string {
  return path[0] === "staticPodURLHeader" ? "what it is" : show(value);
}

function quotingHint(setting: Setting): string {
  const { type, value } = setting;
  if (type === "string" && typeof value === "boolean")
    return " Put it in quotes: YAML reads yes, no, on and off as booleans.";
  if (type === "string" && typeof value === "number") return ` ${missingUnit(setting) ?? "Put it in quotes."}`;
  const looksRight = type === "bool" ? /^(true|false)$/ : /^-?[\d.]+$/;
  const takesNoText = type === "bool" || type === "float" || type === "int32" || type === "uint32" || type === "int64";
  return takesNoText && typeof value === "string" && looksRight.test(value) ? " Remove the quotes." : "";
}

function unknownKey(setting: Setting, release: Release): Finding {
  const below = setting.path.slice(setting.known + 1).map((name) => `.${name}`);
  const key = setting.key.slice(0, setting.key.length - below.join("").length);
  const intended = intendedField(setting);
  const shown = clip(key, 120);
  const at = { severity: "error", file: setting.file, key } as const;
  const wayOut = `If your kubelets are newer and have it, pass --allow-field ${shown}.`;
  if (intended?.misplaced) {
    const parent = intended.key.split(".").slice(0, -1).join(".");
    const place = parent ? `under ${parent}` : "at the top level";
    return { ...at, code: "misplaced-key", message: `${shown} belongs ${place}; here a kubelet ignores it. ${wayOut}` };
  }
  if (!intended && !release.isCertain) {
    const message = `${shown} is no field that hashroll knows. A node whose kubelet ignores it will fail the candidate.`;
    return { ...at, severity: "warning", code: "unknown-key", message };
  }
  const guess = intended ? ` Did you mean ${intended.key}?` : "";
  const message = `${shown} is not a field of kubelet ${release.name}, which ignores it.${guess} ${wayOut}`;
  return { ...at, code: "unknown-key", message };
}

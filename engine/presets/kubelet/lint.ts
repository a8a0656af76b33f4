import { clip } from "../../base/text.js";
import { hasCode, messageOf } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import type { Files } from "../../record/files.js";
import { isAllowed, type Finding } from "../finding.js";
import { findConflicts } from "./conflicts.js";
import { KUBELET_VERSION } from "./fields.js";
import { riskOf } from "./risks.js";
import { asksForDefault, inMergeOrder, itemsOf, mergeSettings, settingsOf, type Setting } from "./settings.js";
import { intendedField } from "./suggest.js";
import { surpriseOf } from "./surprises.js";
import { isMapping, SCALARS } from "./types.js";
import { show, valueProblem } from "./values.js";
import { API_VERSION, KIND, parseKubeletYaml } from "./yaml.js";

/** Checks a set of kubelet drop-ins, each alone and then merged. Bad input gives findings, never an exception. */
export function lintKubelet(files: Files, { allow = [] }: { allow?: readonly string[] } = {}): Finding[] {
  const findings: Finding[] = [];
  const valid: Setting[] = [];
  for (const [file, bytes] of inMergeOrder(files)) {
    const { problems, document } = readDropIn(file, bytes);
    findings.push(...problems);
    for (const setting of settingsOf(file, document)) {
      const errors = checkSetting(setting, allow);
      findings.push(...errors, ...checkRisk(setting, allow));
      if (findings.length > LIMITS.lintFindings) {
        const message = `There are more than ${LIMITS.lintFindings} problems, so the check stopped here.`;
        const stopped: Finding = { severity: "error", code: "too-many", file, message };
        return [...distinct(findings.slice(0, LIMITS.lintFindings)), stopped];
      }
      if (errors.length === 0 && setting.type !== undefined) valid.push(setting);
    }
  }

  const merged = mergeSettings(valid);
  const byKey = new Map(merged.map((setting) => [setting.key, setting]));
  for (const setting of merged) {
    const message = surpriseOf(setting, byKey);
    if (message)
      findings.push({ severity: "warning", code: "surprising", file: setting.file, key: setting.key, message });
  }
  return distinct([...findings, ...findConflicts(merged)]);
}

/** Each value under one unknown key makes the same finding. */
function distinct(findings: readonly Finding[]): Finding[] {
  return [...new Map(findings.map((finding) => [`${finding.file} ${finding.message}`, finding])).values()];
}

function readDropIn(file: string, bytes: Uint8Array): { problems: Finding[]; document?: unknown } {
  const problems: Finding[] = [];
  const refuse = (code: string, message: string) => problems.push({ severity: "error", code, file, message });
  if (!file.endsWith(".conf")) refuse("file-name", "A kubelet loads only drop-ins whose names end in .conf.");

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

function checkSetting(setting: Setting, allow: readonly string[]): Finding[] {
  const { file, key, written, type, value } = setting;
  const error = (code: string, message: string): Finding[] => [{ severity: "error", code, file, key, message }];
  if (type === undefined) return isAllowed(key, allow) ? [] : [unknownKey(setting)];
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
  return itemsOf(setting).flatMap((item) => checkSetting(item, allow));
}

/** HTTP headers carry credentials. */
function showSafely({ path, value }: Setting): string {
  return path[0] === "staticPodURLHeader" ? "what it is" : show(value);
}

function quotingHint({ type, value }: Setting): string {
  if (type === "string" && typeof value === "boolean")
    return " Put it in quotes: YAML reads yes, no, on and off as booleans.";
  if (type === "string" && typeof value === "number") return " Put it in quotes.";
  const looksRight = type === "bool" ? /^(true|false)$/ : /^-?[\d.]+$/;
  const takesNoText = type === "bool" || type === "float" || type === "int32" || type === "uint32" || type === "int64";
  return takesNoText && typeof value === "string" && looksRight.test(value) ? " Remove the quotes." : "";
}

function unknownKey(setting: Setting): Finding {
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
  const guess = intended ? ` Did you mean ${intended.key}?` : "";
  const message = `${shown} is not a field of kubelet ${KUBELET_VERSION}, which ignores it.${guess} ${wayOut}`;
  return { ...at, code: "unknown-key", message };
}

function checkRisk(setting: Setting, allow: readonly string[]): Finding[] {
  const { file, key, type } = setting;
  const risk = type === undefined || isAllowed(key, allow) ? undefined : riskOf(setting);
  if (!risk) return [];
  const message =
    risk.kind === "takeover"
      ? `${key} ${risk.reason}, so it can hand over the node. To set it, pass --allow-field ${key}, and allow it on each agent too.`
      : `${key} ${risk.reason}, so it can strand a node or its pods. To set it, pass --allow-field ${key}.`;
  return [{ severity: "error", code: `${risk.kind}-field`, file, key, message }];
}

import {
  boolYaml11Tag,
  constructFromEvents,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  NOT_RESOLVED,
  nullCoreTag,
  parseEvents,
} from "js-yaml";
import { decodeText, quote } from "../../base/text.js";
import { badInput, firstLineOf } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { isMapping } from "./types.js";

export const KIND = "KubeletConfiguration";
export const API_VERSION = "kubelet.config.k8s.io/v1beta1";

/** Go's numbers: 010 is 8, 1_000 is 1000, and 1:30 is text. */
function resolveNumber(source: string): number | typeof NOT_RESOLVED {
  if (/^[-+]?\.(inf|nan)$/i.test(source)) return NaN;
  const [, sign, digits = ""] = /^([-+]?)([\d.].*)$/.exec(source) ?? [];
  const plain = digits.replaceAll("_", "").replace(/^0(?=[0-7]+$)/, "0o");
  const value = plain === "" ? NaN : Number(plain);
  if (!Number.isFinite(value)) return NOT_RESOLVED;
  return sign === "-" ? -value : value;
}

const numberTag = (name: string) =>
  defineScalarTag(`tag:yaml.org,2002:${name}`, { implicit: true, resolve: resolveNumber, identify: () => false });
const SCHEMA = FAILSAFE_SCHEMA.withTags(nullCoreTag, boolYaml11Tag, numberTag("int"), numberTag("float"));

/**
 * A file's documents, empty ones included, as a kubelet's YAML 1.1 parser reads them: `yes` is true. Where that parser
 * and ours could see different keys in one text, the text is refused, so that no field passes unseen.
 */
export function parseKubeletYaml(bytes: Uint8Array, file: string): unknown[] {
  try {
    const source = decodeText(bytes);
    // To a kubelet the first three end a line, and with it a comment.
    const hidden = /[\u0085\u2028\u2029\ufeff]/.exec(source);
    if (hidden) {
      const code = hidden[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
      throw new Error(`line ${source.slice(0, hidden.index).split("\n").length} has the invisible character U+${code}`);
    }
    const events = parseEvents(source, { maxDepth: LIMITS.nestingDepth });
    for (const event of events) {
      const anchor = "anchorStart" in event ? source.slice(event.anchorStart, event.anchorEnd) : "";
      if (/[^\w-]/.test(anchor)) throw new Error(`the anchor ${quote(anchor)} may have only letters, digits, - and _`);
    }
    const documents = constructFromEvents(events, { source, schema: SCHEMA, maxAliases: LIMITS.yamlAliases });
    const budget = { values: LIMITS.dropInValues };
    return documents.map((document) => expand(document, 0, budget));
  } catch (cause) {
    throw badInput("unparsable", `${file} does not parse: ${firstLineOf(cause)}`, { cause });
  }
}

/** Copies aliases out and applies `<<`. To a kubelet, overriding a merged key is a duplicate like any other. */
function expand(value: unknown, depth: number, budget: { values: number }): unknown {
  if (--budget.values < 0) throw new Error(`it has more than ${LIMITS.dropInValues} values`);
  if (depth > LIMITS.nestingDepth) throw new Error(`it nests more than ${LIMITS.nestingDepth} levels deep`);
  if (Array.isArray(value)) return value.map((item) => expand(item, depth + 1, budget));
  if (!isMapping(value)) return value;

  const entries = new Map<string, unknown>();
  for (const [written, child] of Object.entries(value)) {
    const expanded = expand(child, depth + 1, budget);
    for (const mapping of written === "<<" ? [expanded].flat() : [{ [written]: expanded }]) {
      if (!isMapping(mapping)) throw new Error("<< takes a mapping or a list of them");
      for (const [key, item] of Object.entries(mapping)) {
        if (!/^[\p{L}\p{N}_./-]+$/u.test(key)) throw new Error(`${quote(key)} cannot be a key`);
        if (entries.has(key)) throw new Error(`${quote(key)} is set twice, counting what << merges in`);
        entries.set(key, item);
      }
    }
  }
  return Object.fromEntries(entries);
}

/** By its `kind` alone. A config too broken to parse is still known by that line, so that a linter can say what is wrong. */
export function isKubeletConfiguration(bytes: Uint8Array): boolean {
  try {
    return parseKubeletYaml(bytes, "").some((document) => isMapping(document) && document.kind === KIND);
  } catch {
    return /^(?:kind|[ \t{]*"kind")[ \t]*:[ \t]*["']?KubeletConfiguration\b/m.test(decodeText(bytes));
  }
}

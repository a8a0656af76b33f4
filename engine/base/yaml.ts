import { CORE_SCHEMA, FAILSAFE_SCHEMA, loadAll, mergeTag } from "js-yaml";
import { badInput, firstLineOf } from "./errors.js";
import { LIMITS } from "./limits.js";

const TYPED = CORE_SCHEMA.withTags(mergeTag);
export const YAML_LIMITS = { maxAliases: LIMITS.yamlAliases, maxDepth: LIMITS.nestingDepth };

/**
 * The non-empty documents of a YAML or JSON text, within the limits on nesting and aliases.
 * With `scalars: "text"` every scalar stays as typed, so `percent: 25.10` is the string "25.10".
 */
export function parseYaml(text: string, source: string, scalars: "typed" | "text" = "typed"): unknown[] {
  try {
    const documents = loadAll(text, { schema: scalars === "text" ? FAILSAFE_SCHEMA : TYPED, ...YAML_LIMITS });
    return documents.filter((document) => document !== null && document !== undefined && document !== "");
  } catch (cause) {
    // The parser's words for this one point at something that looks right.
    const unseen = text.includes("\u00a0")
      ? "; it has no-break spaces (U+00A0), which YAML does not take for spaces"
      : "";
    throw badInput("unparsable", `${source} does not parse: ${firstLineOf(cause)}${unseen}`, { cause });
  }
}

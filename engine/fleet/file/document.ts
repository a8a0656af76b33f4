import { plural } from "../../base/text.js";
import { parseYaml } from "../../base/yaml.js";
import { badInput } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { parseJson } from "../../base/strict-json.js";
import { nodeFromObject } from "../node-object.js";
import type { Roster } from "./collector.js";

const SMALLER = "Use `kubectl get nodes --show-labels`, which is a small fraction of the size.";

/** What `kubectl get nodes -o json` or `-o yaml` prints: a list or one Node. A plain list of names will do too. */
export function readDocument(text: string, format: "JSON" | "YAML", roster: Roster): void {
  const { source } = roster;
  const limit = format === "JSON" ? LIMITS.fleetJsonBytes : LIMITS.fleetYamlBytes;
  const tooLarge = (most: string) =>
    badInput("too-large", `${source} is over ${most}, the limit for a fleet in ${format}.`, { next: SMALLER });
  if (text.length > limit) throw tooLarge(plural(limit, "byte"));
  if (hasMoreValues(text, format === "JSON" ? /[,[{]/g : /[,[{\n]/g))
    throw tooLarge(plural(LIMITS.fleetJsonValues, "value"));

  // Scalars stay text, so that a node named 007 or a label of 1.10 is not turned into a number.
  const documents = format === "JSON" ? [parseJson(text, source)] : parseYaml(text, source, "text");
  for (const [index, item] of documents.flatMap((document) => itemsOf(document, source)).entries()) {
    const position = index + 1;
    if (typeof item === "string") {
      roster.add(item, position);
    } else {
      if (format === "YAML") restoreNulls(item);
      const { name, ...traits } = nodeFromObject(item, `${source}, item ${position},`);
      roster.add(name, position, traits);
    }
  }
}

function itemsOf(document: unknown, source: string): unknown[] {
  if (Array.isArray(document)) return document;
  if (typeof document === "string") throw badInput("bad-fleet", `${source} is YAML, but not a list of Nodes or names.`);
  const { items, kind, metadata } = (document ?? {}) as {
    items?: unknown;
    kind?: unknown;
    metadata?: { continue?: unknown } | null;
  };
  if (!Array.isArray(items)) return [document];
  if (metadata?.continue) {
    throw badInput("bad-fleet", `${source} is one page of a longer list.`, {
      next: "Use `kubectl get nodes -o json`.",
    });
  }
  // The items of a list straight from the API do not say their kind.
  if (typeof kind === "string" && !/^(Node|PartialObjectMetadata)?List$/.test(kind))
    return [{ kind, metadata: { name: "" } }];
  return items;
}

/** Read as text, YAML's null is a word, which is not a value for the fields that may be unset. */
function restoreNulls(item: unknown): void {
  const clear = (object: unknown, keys: string[]) => {
    const fields = (object ?? {}) as Record<string, unknown>;
    for (const key of keys) if (["", "~", "null"].some((word) => fields[key] === word)) fields[key] = null;
    return fields;
  };
  const { metadata, spec, status } = clear(item, ["spec", "status"]);
  clear(metadata, ["name", "labels", "annotations", "deletionTimestamp"]);
  clear(spec, ["taints"]);
  clear(status, ["conditions"]);
}

/** A cheap upper bound, since a parser that runs out of memory cannot be caught. */
function hasMoreValues(text: string, separator: RegExp): boolean {
  for (let count = 0; separator.test(text);) if (++count > LIMITS.fleetJsonValues) return true;
  return false;
}

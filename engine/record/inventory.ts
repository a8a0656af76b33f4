// What a node has in each of its roots, as its report carries it.
//
// It is one compressed string. Only `inventory` and `plan` open it, and nodes with the same config send the same string,
// so a large fleet costs them little more than its few distinct strings do.
import { deflateRawSync, inflateRawSync } from "node:zlib";
import * as v from "valibot";
import { readJson } from "../base/json.js";
import { LIMITS } from "../base/limits.js";

const LayerSchema = v.object({
  /** A file's path, or a flag. */
  source: v.string(),
  /** A `file` is in the root, and wins over those with earlier names. A `base` is below all files, and a `flag` above them. */
  kind: v.picklist(["base", "file", "flag"]),
  /** Each field's path and value. Null takes away what earlier layers said of that field and of those inside it. */
  settings: v.array(v.tuple([v.array(v.string()), v.unknown()])),
});

const RootSchema = v.object({
  /** As a layout names it. The target goes by its preset's name, or by "". */
  name: v.string(),
  preset: v.optional(v.string()),
  /** The weakest first. */
  layers: v.array(LayerSchema),
  unmanaged: v.array(v.string()),
  /** Some of its files or settings did not fit in the report. */
  isPartial: v.optional(v.boolean()),
});

export type Layer = v.InferOutput<typeof LayerSchema>;
export type RootOnNode = v.InferOutput<typeof RootSchema>;

/** These stand in for values that a node does not tell. */
export const MASKED = "<masked>";
export const OWN_VALUE = "<differs by node>";

const MAX_JSON_BYTES = 256 * 1024;
const sizeOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** If it is too long, the largest root loses its settings, and failing that half of its names. */
export function encodeInventory(roots: readonly RootOnNode[]): string {
  const text = deflateRawSync(JSON.stringify(roots)).toString("base64");
  const [largest] = roots.toSorted((a, b) => sizeOf(b) - sizeOf(a));
  if (!largest || (text.length <= LIMITS.reportInventoryBytes && sizeOf(roots) <= MAX_JSON_BYTES)) return text;
  const { layers, unmanaged } = largest;
  const names = layers.length > 0 ? unmanaged : unmanaged.slice(0, unmanaged.length / 2);
  const cut = { ...largest, layers: [], unmanaged: names, isPartial: true };
  return encodeInventory(roots.map((root) => (root === largest ? cut : root)));
}

/** A report is untrusted. Undefined if this is no inventory. */
export function decodeInventory(text: string): RootOnNode[] | undefined {
  try {
    const json = inflateRawSync(Buffer.from(text, "base64"), { maxOutputLength: MAX_JSON_BYTES }).toString();
    // Writing it out again throws for a value that is nested too deeply to be shown.
    return readJson(v.array(RootSchema), JSON.stringify(JSON.parse(json))).value;
  } catch {
    return undefined;
  }
}

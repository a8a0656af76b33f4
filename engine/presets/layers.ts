// A root's settings as layers, each of which overrides those before it. Pure.
import { createHash } from "node:crypto";
import type { Files } from "../record/files.js";
import { MASKED, OWN_VALUE, type Layer } from "../record/inventory.js";
import { holdsCredential } from "./credentials.js";

export interface Effective {
  readonly path: readonly string[];
  readonly value: unknown;
  readonly layer: Layer;
}

/** What is in force, by dotted field. */
export function mergeLayers(layers: readonly Layer[]): Map<string, Effective> {
  const merged = new Map<string, Effective>();
  for (const layer of layers) {
    for (const [path, value] of layer.settings) {
      const field = path.join(".");
      if (value !== null) merged.set(field, { path, value, layer });
      else for (const other of merged.keys()) if (`${other}.`.startsWith(`${field}.`)) merged.delete(other);
    }
  }
  return merged;
}

export const textOf = (value: unknown) => (typeof value === "string" && value !== "" ? value : JSON.stringify(value));

/** The settings as nested mappings, for writing a file. */
export function treeOf(settings: readonly Pick<Effective, "path" | "value">[], depth = 0): Record<string, unknown> {
  const names = [...new Set(settings.flatMap(({ path }) => path[depth] ?? []))];
  return Object.fromEntries(
    names.map((name) => {
      const inside = settings.filter(({ path }) => path[depth] === name);
      const leaf = inside.find(({ path }) => path.length === depth + 1);
      return [name, leaf ? leaf.value : treeOf(inside, depth + 1)];
    }),
  );
}

export const DIGEST = "file ";

/** For files that no preset can read: each is one setting, whose value tells equal files from different ones. */
export function digestLayers(files: Files): Layer[] {
  return [...files].map(([source, bytes]) => {
    const digest = createHash("sha256").update(bytes).digest("hex").slice(0, 6);
    // A weak password could be guessed from a digest.
    const value = holdsCredential(Buffer.from(bytes).toString()) ? MASKED : DIGEST + digest;
    return { source, kind: "file", settings: [[[source], value]] };
  });
}

const SECRET_FIELD = /(?:^|\.)(?:auth|\w*headers?|\w*env|\w*args)(?:\.|$)|(?:passw(?:or)?d|secret|token|key)$/i;
/** A user, a password or a query, which may be a signature. */
const URL_WITH_SECRET = /:\/\/[^\s"]*[@?]/;

/** Makes a node's layers fit to leave it: with no credential, and the same as those of nodes that differ only in name. */
export function fitToReport(layers: readonly Layer[], node: string): Layer[] {
  function valueFor(field: string, value: unknown): unknown {
    if (value === null || typeof value === "boolean") return value;
    const text = textOf(value);
    if (SECRET_FIELD.test(field) || URL_WITH_SECRET.test(text) || holdsCredential(text)) return MASKED;
    return text.split(/[^\w.-]/).some((word) => `${word}.`.startsWith(`${node}.`) && word !== text) ? OWN_VALUE : value;
  }
  return layers.flatMap((layer) => {
    const settings = layer.settings
      .filter(([path]) => !holdsCredential(path.join(".")))
      .map(([path, value]): [string[], unknown] => [path, valueFor(path.join("."), value)]);
    return settings.length > 0 ? { ...layer, settings } : [];
  });
}

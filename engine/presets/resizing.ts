import { hasCode } from "../base/errors.js";
import { kindKey, oldSideFrom, renderOld, sameOnEveryNode } from "../layout/kinds.js";
import type { NodeFacts, NodeFiles } from "../layout/node-files.js";
import { render, varies } from "../layout/side.js";
import type { Files } from "../record/files.js";
import { filesFor } from "./changes.js";
import { PRESET_NAMES } from "./names.js";
import type { Resizing } from "./preset.js";
import { PRESETS } from "./registry.js";

const KINDS_KEPT = 200;

function resizingOnNode(old: NodeFiles, candidate: NodeFiles): Resizing | undefined {
  for (const name of PRESET_NAMES) {
    const resizing = PRESETS[name].resizing?.(filesFor(name, old), filesFor(name, candidate));
    if (resizing) return resizing;
  }
  return undefined;
}

/** How going from one side to another would resize nodes. Undefined if it is known that it would not. */
export function resizingOf(old: Files, candidate: Files): Resizing | undefined {
  const [oldSide, newSide] = [oldSideFrom(old), oldSideFrom(candidate)];
  if (![...oldSide.files, ...newSide.files].some(varies)) return resizingOnNode(...sameOnEveryNode(old, candidate));

  // Which fields change is known only node by node, so they are gathered as nodes are asked about.
  const fields = new Map<string, string>();
  const byKind = new Map<string, Resizing | undefined>();
  function resizingFor(node: NodeFacts): Resizing | undefined {
    try {
      const before = renderOld(oldSide, node);
      const key = (before.size > 0 ? kindKey(oldSide, node) : "") + kindKey(newSide, node);
      // Every node may be a kind of its own.
      if (byKind.size > KINDS_KEPT) byKind.clear();
      if (!byKind.has(key)) byKind.set(key, resizingOnNode(before, render(newSide, node)));
      return byKind.get(key);
    } catch (error) {
      // Such a node holds, and so keeps its size.
      if (hasCode(error, "template-failed")) return undefined;
      throw error;
    }
  }
  return {
    fields,
    offers(node) {
      const resizing = node.facts && resizingFor(node.facts);
      for (const [field, resource] of resizing?.fields ?? []) fields.set(field, resource);
      return resizing?.offers(node) ?? new Map();
    },
  };
}

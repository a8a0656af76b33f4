// Files that no node gets. It reads the layout alone, so that `status` and `rollback` need not load the templates' code.
import { HashrollError } from "../base/errors.js";
import { listSome } from "../base/text.js";
import { LAYOUT_FILE } from "../record/features.js";
import type { Files } from "../record/files.js";
import type { NodeFacts } from "./node-files.js";
import { parseLayout, type Layout } from "./parse.js";

const parsed = new WeakMap<Files, Layout["rules"]>();

/** A layout that is broken is for `start` and the agents to report. */
function rulesOf(files: Files): Layout["rules"] {
  const layout = files.get(LAYOUT_FILE);
  const paths = [...files.keys()].filter((path) => path !== LAYOUT_FILE);
  try {
    return layout ? parseLayout(layout, paths).rules : [];
  } catch (error) {
    if (error instanceof HashrollError) return [];
    throw error;
  }
}

/** A warning that names the files whose `when` holds on none of these nodes. */
export function unprovenWarnings(files: Files, nodes: () => readonly Pick<NodeFacts, "labels">[]): string[] {
  const rules = parsed.get(files) ?? rulesOf(files);
  parsed.set(files, rules);
  const fleet = rules.some(({ when }) => when) ? nodes() : [];
  if (fleet.length === 0) return [];
  const unproven = [...files.keys()].flatMap((path) => {
    const conditions = rules.flatMap(({ when, paths }) => (when && paths.includes(path) ? when : []));
    const isMatched = fleet.some(({ labels }) => conditions.every(({ holds }) => holds(labels)));
    return isMatched ? [] : `${path} (when: ${conditions.map(({ selector }) => selector).join(", ")})`;
  });
  if (unproven.length === 0) return [];
  return [`Unproven, since no node matches: ${listSome(unproven, 10)}. The first node that does will be the canary.`];
}

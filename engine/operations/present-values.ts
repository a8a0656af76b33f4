// What a changed field really is on the nodes now, and where something else would override the new value. Pure.
import { listSome, plural } from "../base/text.js";
import { nameInRoot, type NodeFiles } from "../layout/node-files.js";
import { filesFor } from "../presets/changes.js";
import { mergeLayers, textOf } from "../presets/layers.js";
import { PRESET_NAMES } from "../presets/names.js";
import type { FieldChange } from "../presets/preset.js";
import { PRESETS } from "../presets/registry.js";
import type { Files } from "../record/files.js";
import { MASKED, type Layer } from "../record/inventory.js";
import { groupBy, nodesOf, valueIn, type AlikeNodes } from "./inventory.js";

/** A folder is read whole as it is reached, so "a/z.conf" is before "a.conf". */
const inOrder = (path: string) => path.replaceAll("/", "\0");

/** The flag or the file of the node's own that would win over the candidate's layer, with another value. */
function overrideOn(root: AlikeNodes, field: string, own: Layer, sides: readonly Files[]): string | undefined {
  const isLater = ({ kind, source }: Layer) =>
    kind === "flag" ||
    (kind === "file" &&
      !sides.some((files) => files.has(source)) &&
      (own.kind === "base" || inOrder(source) > inOrder(own.source)));
  const later = root.layers.filter(isLater);
  const [wanted, actual] = [[own], [own, ...later]].map((layers) => mergeLayers(layers).get(field));
  if (actual && (actual.value === MASKED || textOf(actual.value) === textOf(wanted?.value))) return undefined;
  const touches = ({ settings }: Layer) => settings.some(([path]) => `${field}.`.startsWith(`${path.join(".")}.`));
  return later.findLast(touches)?.source;
}

/** `old` and `candidate` are the two sides as these nodes have them. A change that no node can speak of stays as it is. */
export function withPresentValues(
  changes: readonly FieldChange[],
  [old, candidate]: readonly [NodeFiles, NodeFiles],
  roots: readonly AlikeNodes[],
): FieldChange[] {
  const programs = PRESET_NAMES.map((name) => {
    const sides = [filesFor(name, old), filesFor(name, candidate)];
    const [before, after] = sides.map((files) => mergeLayers(PRESETS[name].inventory.layersOf(files)));
    return { sides, before, after, nodes: roots.filter(({ preset, isPartial }) => preset === name && !isPartial) };
  });
  return changes.map((change) => {
    const { field } = change;
    const program = programs.find(({ before, after }) => after?.has(field) === true || before?.has(field));
    if (!program?.nodes.length) return change;
    const present = [...groupBy(program.nodes, (root) => JSON.stringify(valueIn(root, field))).values()]
      .map((alike) => ({ value: alike[0] ? valueIn(alike[0], field) : null, nodes: nodesOf(alike).length }))
      .sort((a, b) => a.nodes - b.nodes);
    const own = program.after?.get(field)?.layer;
    const bySource = groupBy(program.nodes, (root) => (own && overrideOn(root, field, own, program.sides)) ?? "");
    const overridden = [...bySource].flatMap(([by, alike]) => (by === "" ? [] : { by, nodes: nodesOf(alike) }));
    return { ...change, present, overridden };
  });
}

/** A warning for each file of the candidate whose name some nodes already use. */
export function replacementWarnings(candidate: NodeFiles, roots: readonly AlikeNodes[]): string[] {
  const replaced = roots.flatMap(({ name, isTarget, unmanaged, nodes }) =>
    unmanaged
      .filter((path) => candidate.has(nameInRoot(name, path)) || (isTarget && candidate.has(path)))
      .map((path) => ({ path, nodes })),
  );
  return [...groupBy(replaced, ({ path }) => path)].map(([path, each]) => {
    const nodes = nodesOf(each);
    const where = `${plural(nodes.length, "node")}: ${listSome(nodes)}`;
    return `${path} would replace a file that hashroll does not manage on ${where}. A rollback puts that file back.`;
  });
}

// A side with its layout read and its templates compiled, from which any node's files follow. Pure.
import { badInput } from "../base/errors.js";
import { LIMITS } from "../base/limits.js";
import { plural, quote } from "../base/text.js";
import { mostDisruptive, type Disruption } from "../record/disruption.js";
import { LAYOUT_FILE } from "../record/features.js";
import { totalBytes, type Files } from "../record/files.js";
import { nameInRoot, TARGET, type NodeFacts, type NodeFiles } from "./node-files.js";
import { parseLayout, type Condition, type Layout } from "./parse.js";
import { compileTemplate, tooManyExpressions, type Template } from "./template.js";

export interface SideFile {
  /** As the side has it, and as a node does. */
  readonly path: string;
  readonly name: string;
  readonly bytes: Uint8Array;
  /** A node gets the file if all of these hold. */
  readonly conditions: readonly Condition[];
  readonly template: Template | undefined;
  readonly disruption: Disruption;
}

export interface Side {
  /** Undefined if it has no layout. */
  readonly roots: readonly string[] | undefined;
  readonly files: readonly SideFile[];
}

const NO_LAYOUT: Layout = { roots: [], rules: [] };
const sides = new WeakMap<Files, Side>();

/** Throws, with the file and the line, if the layout or a template is bad. */
export function sideFrom(files: Files): Side {
  const side = sides.get(files) ?? readSide(files);
  sides.set(files, side);
  return side;
}

function readSide(all: Files): Side {
  const layoutFile = all.get(LAYOUT_FILE);
  const others = [...all].filter(([path]) => path !== LAYOUT_FILE);
  const paths = others.map(([path]) => path);
  const { roots, rules } = layoutFile ? parseLayout(layoutFile, paths) : NO_LAYOUT;

  let expressions = 0;
  const files = others.map(([path, bytes]): SideFile => {
    const root = roots.find((each) => path.startsWith(`${each}/`));
    const applying = rules.filter((rule) => rule.paths.includes(path));
    const template = applying.some((rule) => rule.template) ? compileTemplate(path, bytes) : undefined;
    expressions += template?.expressions.length ?? 0;
    if (expressions > LIMITS.expressionsPerSide) throw tooManyExpressions();
    return {
      path,
      name: root === undefined ? path : nameInRoot(root, path.slice(root.length + 1)),
      bytes,
      conditions: applying.flatMap(({ when }) => when ?? []),
      template,
      disruption: mostDisruptive(applying.map(({ disruption }) => disruption)),
    };
  });
  return { roots: layoutFile && roots, files };
}

/** A layout that goes by another name would be written to every node as a file, and none of its rules would apply. */
export function requireLayoutInPlace(files: Files): void {
  const stray = [...files.keys()].find(
    (path) => path !== LAYOUT_FILE && /(^|\/)\.?hashroll[-_.]?layouts?(\.ya?ml|\.json)?(\.txt)?$/i.test(path),
  );
  if (stray === undefined) return;
  throw badInput("bad-layout", `${quote(stray)} would not be read. A layout is ${LAYOUT_FILE}, in the top folder.`);
}

/** Whether two nodes can differ in this file. */
export const varies = ({ conditions, template }: SideFile) => conditions.length > 0 || template !== undefined;

export function reads({ conditions, template }: SideFile, fact: keyof NodeFacts): boolean {
  if (fact === "labels" && conditions.length > 0) return true;
  return template?.expressions.some((expression) => expression.reads.includes(fact)) ?? false;
}

export function filesSelectedFor(side: Side, { labels }: NodeFacts): SideFile[] {
  return side.files.filter(({ conditions }) => conditions.every(({ holds }) => holds(labels)));
}

/** Throws if a template fails on this node. */
export function render(side: Side, node: NodeFacts, selected = filesSelectedFor(side, node)): NodeFiles {
  const files = new Map(selected.map(({ name, bytes, template }) => [name, template?.render(node) ?? bytes]));
  if (!side.roots) return files;
  if (totalBytes(files) > LIMITS.recordBytes) {
    const limit = plural(LIMITS.recordBytes, "byte");
    throw badInput("template-failed", `On ${node.name}, the files would come to more than ${limit}.`);
  }
  const disruptive = selected.filter(({ disruption }) => disruption !== "restart");
  const disruptions = Object.fromEntries(disruptive.map(({ name, disruption }) => [name, disruption]));
  const conditional = selected.filter(({ conditions }) => conditions.length > 0);
  const ofItsKind = (conditional.length > 0 ? conditional : selected.filter(varies)).map(({ name }) => name);
  return Object.assign(files, { layout: { roots: [...side.roots, TARGET], disruptions, ofItsKind } });
}

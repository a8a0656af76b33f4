// Nodes that get the same files are one kind, and one of them can be checked for all. Pure.
import { hash } from "node:crypto";
import { HashrollError, hasCode } from "../base/errors.js";
import type { FleetNode } from "../fleet/node.js";
import { NO_FILES, type Files } from "../record/files.js";
import type { Report } from "../record/report.js";
import type { NodeFacts, NodeFiles } from "./node-files.js";
import { filesSelectedFor, reads, render, sideFrom, varies, type Side, type SideFile } from "./side.js";
import type { Expression } from "./template.js";

const HOSTNAME_LABEL = "kubernetes.io/hostname";
/** Stands in for a node whose size is not known. */
const ORDINARY_SIZE = { cpus: 8, memoryMi: 32_768 };
const EXAMPLE_NODE: NodeFacts = { name: "example-node", labels: {}, ...ORDINARY_SIZE };

/** As its agent would find them now. */
export function factsOf({ name, labels, size }: FleetNode, report?: Pick<Report, "host">): NodeFacts {
  const { cpus, memoryMi } = report?.host ?? size ?? ORDINARY_SIZE;
  return { name, labels: { ...labels, ...report?.host?.labels }, cpus, memoryMi };
}

export interface Kind {
  /** What sets it apart, as words to follow "nodes". */
  readonly description: string;
  readonly nodes: readonly NodeFacts[];
  /** The names of the candidate's files on these nodes. */
  readonly fileNames: readonly string[];
  /** The two sides on its first node. */
  readonly old: NodeFiles;
  readonly candidate: NodeFiles;
}

export interface Kinds {
  /** The largest first. */
  readonly kinds: readonly Kind[];
  /** Nodes on which a template of the candidate fails. They are of no kind. */
  readonly failures: readonly { readonly node: string; readonly message: string }[];
}

/** An old side that is broken, or fails on a node, must not keep its repair from being checked. */
function orElse<Value>(fallback: Value, attempt: () => Value): Value {
  try {
    return attempt();
  } catch (error) {
    if (hasCode(error, "bad-layout", "bad-template", "template-failed", "unparsable")) return fallback;
    throw error;
  }
}

export const oldSideFrom = (files: Files) => orElse(sideFrom(NO_FILES), () => sideFrom(files));

export function renderOld(side: Side, node: NodeFacts, selected?: SideFile[]): NodeFiles {
  return orElse(NO_FILES, () => render(side, node, selected));
}

/** Equal for two nodes that get the same files, but for their own names. Throws if a template fails. */
export function kindKey(side: Side, node: NodeFacts): string {
  // The longer first, since one is often the start of the other.
  const names = [node.name, node.labels[HOSTNAME_LABEL] || node.name].sort((a, b) => b.length - a.length);
  function valueOf(expression: Expression): string {
    const mayHaveName = expression.reads.includes("name") || expression.reads.includes("labels");
    return (mayHaveName ? names : []).reduce((text, name) => text.replaceAll(name, "\0"), expression.textFor(node));
  }
  const varying = filesSelectedFor(side, node).filter(varies);
  return hash(
    "sha256",
    JSON.stringify(varying.map(({ path, template }) => [path, template?.expressions.map(valueOf)])),
  );
}

function describe(sides: readonly Side[], node: NodeFacts): string {
  const files = sides.flatMap((side) => filesSelectedFor(side, node));
  const selectors = files.flatMap(({ conditions }) => conditions.map(({ selector }) => selector));
  const isRead = (fact: keyof NodeFacts) => files.some((file) => reads(file, fact));
  const traits = [
    ...new Set(selectors),
    ...(isRead("cpus") ? [`${node.cpus} CPUs`] : []),
    ...(isRead("memoryMi") ? [`${node.memoryMi}Mi`] : []),
  ];
  return `like ${node.name}${traits.length > 0 ? ` (${traits.join(", ")})` : ""}`;
}

/** It keeps only its nodes, and works out the rest at each use, since every node may be a kind of its own. */
class FleetKind implements Kind {
  constructor(
    private readonly oldSide: Side,
    private readonly newSide: Side,
    readonly nodes: readonly [NodeFacts, ...NodeFacts[]],
  ) {}

  get description() {
    return describe([this.oldSide, this.newSide], this.nodes[0]);
  }
  get fileNames() {
    return filesSelectedFor(this.newSide, this.nodes[0]).map(({ name }) => name);
  }
  get old() {
    return renderOld(this.oldSide, this.nodes[0]);
  }
  get candidate() {
    return render(this.newSide, this.nodes[0]);
  }
}

/** Two nodes are of one kind if neither side tells them apart: taking a file away is a change to be proved too. */
export function kindsOf(old: Files, candidate: Files, nodes: readonly NodeFacts[]): Kinds {
  const [oldSide, newSide] = [oldSideFrom(old), sideFrom(candidate)];
  const groups = new Map<string, [NodeFacts, ...NodeFacts[]]>();
  const failures: { node: string; message: string }[] = [];
  for (const node of nodes.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    try {
      const key = kindKey(newSide, node) + orElse("", () => kindKey(oldSide, node));
      if (!groups.get(key)?.push(node)) groups.set(key, [node]);
    } catch (error) {
      if (!(error instanceof HashrollError)) throw error;
      failures.push({ node: node.name, message: error.message });
    }
  }
  const largestFirst = [...groups.values()].sort((a, b) => b.length - a.length);
  const kinds = largestFirst.map((members) => new FleetKind(oldSide, newSide, members));
  return { kinds, failures };
}

/** A template that fails on a node with no labels may be right on every real one. */
export function needsLabels(file: SideFile): boolean {
  const usesLabels = file.template?.expressions.some((each) => each.reads.includes("labels")) ?? false;
  return usesLabels && orElse(true, () => file.template?.render(EXAMPLE_NODE) === undefined);
}

/** With no fleet to go by: a node of ordinary size with no labels, and one more for each set of `when`s. */
export function exampleKinds(old: Files, candidate: Files): Kind[] {
  const [oldSide, newSide] = [oldSideFrom(old), sideFrom(candidate)];
  const selectorsOf = ({ conditions }: SideFile) => conditions.map(({ selector }) => selector);
  const cases = new Map([[], ...newSide.files.map(selectorsOf)].map((selectors) => [selectors.join(", "), selectors]));
  return [...cases].map(([words, selectors]) => {
    const isSelected = (file: SideFile) => selectorsOf(file).every((each) => selectors.includes(each));
    const selectedIn = ({ files }: Side) => files.filter((file) => isSelected(file) && !needsLabels(file));
    const size = `${EXAMPLE_NODE.cpus} CPUs, ${EXAMPLE_NODE.memoryMi}Mi`;
    return {
      description: `like an example (${words === "" ? size : `${words}, ${size}`})`,
      nodes: [],
      fileNames: selectedIn(newSide).map(({ name }) => name),
      old: renderOld(oldSide, EXAMPLE_NODE, selectedIn(oldSide)),
      candidate: render(newSide, EXAMPLE_NODE, selectedIn(newSide)),
    };
  });
}

/** The kinds of the fleet if it is known, and examples for whatever files no node of it gets. */
export function kindsToCheck(old: Files, candidate: Files, nodes: readonly NodeFacts[] = []): Kinds {
  const { kinds, failures } = kindsOf(old, candidate, nodes);
  if (kinds.length === 0) return { kinds: exampleKinds(old, candidate), failures };
  const isUnused = (name: string) => !kinds.some((kind) => kind.fileNames.includes(name));
  if (!sideFrom(candidate).files.some(({ name }) => isUnused(name))) return { kinds, failures };
  const examples = exampleKinds(old, candidate).filter((kind) => kind.fileNames.some(isUnused));
  return { kinds: [...kinds, ...examples], failures };
}

/** Both sides without the files in which nodes can differ on either. */
export function sameOnEveryNode(old: Files, candidate: Files): [NodeFiles, NodeFiles] {
  const sides = [oldSideFrom(old), oldSideFrom(candidate)] as const;
  const varying = sides.flatMap(({ files }) => files.filter(varies).map(({ name }) => name));
  const fixed = ({ files }: Side) =>
    new Map(files.flatMap(({ name, bytes }) => (varying.includes(name) ? [] : [[name, bytes]])));
  return [fixed(sides[0]), fixed(sides[1])];
}

// A side's files for the node that this process runs on.
import { badInput, refused } from "../base/errors.js";
import { listSome } from "../base/text.js";
import type { Files } from "../record/files.js";
import { rootOf, rootsOf, splitName, TARGET, type NodeFacts, type NodeFiles } from "./node-files.js";
import { reads, render, sideFrom } from "./side.js";

export interface ThisNode extends Omit<NodeFacts, "labels"> {
  /** Is asked only for a side that reads labels. */
  labels(): Promise<NodeFacts["labels"]>;
  /** Its roots beside the target. */
  readonly roots: readonly string[];
  /** A layout may name the target as a root too, by the name of its preset. */
  readonly targetName: string | undefined;
}

/** Throws if a template fails here, or if the node lacks a root that it would have a file in. */
export async function renderOnNode(files: Files, node: ThisNode): Promise<NodeFiles> {
  const side = sideFrom(files);
  const labels = side.files.some((file) => reads(file, "labels")) ? await node.labels() : {};
  const rendered = withTargetNamed(node.targetName, render(side, { ...node, labels }));
  const lacking = rootsOf(rendered.keys()).filter((root) => root !== TARGET && !node.roots.includes(root));
  if (lacking.length === 0) return rendered;
  throw refused("no-root", `This agent has no root ${listSome(lacking)}. Give it --root, or roots in its config.`);
}

function withTargetNamed(targetName: string | undefined, files: NodeFiles): NodeFiles {
  const { layout } = files;
  if (targetName === undefined || !layout?.roots.includes(targetName)) return files;
  const newName = (name: string) => (rootOf(name) === targetName ? splitName(name).path : name);
  const rename = <Value>([name, value]: [string, Value]): [string, Value] => [newName(name), value];
  const renamed = new Map([...files].map(rename));
  if (renamed.size < files.size)
    throw badInput("bad-layout", `A file in ${targetName}/ has the same name as one beside that folder.`);
  const roots = [...new Set(layout.roots.map((root) => (root === targetName ? TARGET : root)))];
  const disruptions = Object.fromEntries(Object.entries(layout.disruptions).map(rename));
  return Object.assign(renamed, { layout: { roots, disruptions, ofItsKind: layout.ofItsKind?.map(newName) } });
}

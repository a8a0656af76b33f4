// A side as one node has it, once its layout is applied. An agent loads only this file until it meets a layout.
import type { Disruption } from "../record/disruption.js";
import type { Files } from "../record/files.js";

/** What `when` and templates can know of a node. */
export interface NodeFacts {
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly cpus: number;
  readonly memoryMi: number;
}

/** What is left to say of a layout once it has been applied. */
export interface NodeLayout {
  /** In the order that they are reloaded, with TARGET among them. */
  readonly roots: readonly string[];
  /** The files that need more than a restart. */
  readonly disruptions: Readonly<Record<string, Disruption>>;
  /** The files that make this node's kind: those that a `when` gave it or, with none of those, its templates. */
  readonly ofItsKind?: readonly string[] | undefined;
}

/** A file under the agent's target goes by its path, and one under another root by `[root]/path`. */
export type NodeFiles = Files & { readonly layout?: NodeLayout | undefined };

/** The root that every agent has: its `--target`. */
export const TARGET = "";

export const ROOT_NAME = /^[a-z0-9][-a-z0-9]{0,62}$/;
export const ROOT_NAME_RULE = "A root's name has lower-case letters, digits and hyphens.";

/** No path of a side can hold a bracket, so no folder under the target is taken for a root. */
export function nameInRoot(root: string, path: string): string {
  return root === TARGET ? path : `[${root}]/${path}`;
}

export function splitName(name: string): { root: string; path: string } {
  const [, root = TARGET, path = name] = /^\[([-a-z0-9]+)\]\/(.*)$/.exec(name) ?? [];
  return { root, path };
}

export const rootOf = (name: string) => splitName(name).root;

/** The name that the file has in the side. */
export function sidePathOf(name: string): string {
  const { root, path } = splitName(name);
  return root === TARGET ? path : `${root}/${path}`;
}

/** The roots that these names lie in, in the order that they first appear. */
export function rootsOf(names: Iterable<string>): string[] {
  return [...new Set([...names].map(rootOf))];
}

export function pathsInRoot(root: string, names: Iterable<string>): string[] {
  return [...names].map(splitName).flatMap((each) => (each.root === root ? each.path : []));
}

/** The entries that lie in one root, each under its path there. */
export function inRoot<Value>(root: string, byName: ReadonlyMap<string, Value>): Map<string, Value> {
  const here = [...byName].filter(([name]) => rootOf(name) === root);
  return new Map(here.map(([name, value]) => [splitName(name).path, value]));
}

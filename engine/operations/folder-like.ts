// A node's settings as a config folder to start from.
import { refused } from "../base/errors.js";
import { quote } from "../base/text.js";
import { nameFromArgument } from "../fleet/node.js";
import { DIGEST, textOf, type Effective } from "../presets/layers.js";
import { LAYOUT_FILE } from "../record/features.js";
import type { Files } from "../record/files.js";
import { MASKED, OWN_VALUE } from "../record/inventory.js";
import { ROOT_NAME } from "../layout/node-files.js";
import type { Target } from "../store/target.js";
import { groupsOf, inventoryingOf, readRoots, type AlikeNodes } from "./inventory.js";

export interface FolderLike {
  readonly node: string;
  readonly files: Files;
  /** What the node has and the files do not. */
  readonly leftOut: readonly { readonly root: string; readonly fields: readonly string[]; readonly why: string }[];
}

const UNTOLD = "The node does not report these values";
const BY_FLAG = "A flag sets these, and would override a file";
const RISKY = "These are risky to roll out, so the node keeps its own";
const UNREAD = "Reports have only a digest of these files";

function fileOfRoot(root: AlikeNodes) {
  const preset = inventoryingOf(root);
  function whyLeftOut(setting: Effective): string | undefined {
    const { path, value, layer } = setting;
    if (!preset || (path.join() === layer.source && [DIGEST, MASKED].some((each) => textOf(value).startsWith(each))))
      return UNREAD;
    if (value === MASKED || value === OWN_VALUE) return UNTOLD;
    if (layer.kind === "flag") return BY_FLAG;
    return preset.isRisky?.(setting) ? RISKY : undefined;
  }
  const settings = [...root.effective.values()].filter(({ layer }) => layer.source !== "");
  const fieldsFor = (why: string) => settings.flatMap((each) => (whyLeftOut(each) === why ? each.path.join(".") : []));
  const leftOut = [UNTOLD, BY_FLAG, RISKY, UNREAD].map((why) => ({ fields: fieldsFor(why), why }));
  const kept = settings.filter((each) => whyLeftOut(each) === undefined);
  // A file that replaces the node's whole config would take away whatever it lacks.
  const isIncomplete = preset?.isWholeConfig && fieldsFor(UNTOLD).length > 0;
  if (isIncomplete) return { leftOut: [{ fields: fieldsFor(UNTOLD), why: `${UNTOLD}, so no file was made for it` }] };
  return { file: kept.length > 0 ? preset?.fileOf(kept) : undefined, leftOut };
}

/** By default, the first node of the largest group of its target. It reads the reports, and writes nothing. */
export async function folderLike(target: Target, name?: string): Promise<FolderLike> {
  const { roots: all } = await readRoots(target);
  // Each report has its target first.
  const targets = all.filter((root) => root.name === all[0]?.name);
  const node = name === undefined ? groupsOf(targets).at(-1)?.nodes[0] : nameFromArgument(name);
  const roots = all.filter(({ nodes }) => nodes.includes(node ?? ""));
  if (node === undefined || roots.length === 0) {
    const who = node === undefined ? "No agent" : `No agent on ${quote(node)}`;
    throw refused("no-inventory", `${who} has said what its node runs.`, { next: "rollout inventory" });
  }
  const files = new Map<string, Uint8Array>();
  const folders: string[] = [];
  const leftOut = roots.flatMap((root, index) => {
    const { file, leftOut } = fileOfRoot(root);
    // A report is untrusted, so only a proper name becomes a folder.
    const isTarget = index === 0;
    if (file && (isTarget || ROOT_NAME.test(root.name))) {
      files.set(isTarget ? file[0] : `${root.name}/${file[0]}`, Buffer.from(file[1]));
      if (!isTarget) folders.push(root.name);
    }
    return leftOut.flatMap((each) => (each.fields.length > 0 ? { root: root.name || "target", ...each } : []));
  });
  if (folders.length > 0) files.set(LAYOUT_FILE, Buffer.from(`roots: ${JSON.stringify(folders)}\n`));
  return { node, files, leftOut };
}

// The folders inside a target. The agent passes only through real ones, so that no link leads it out of the target.
import { dirname } from "node:path/posix";
import { unavailable } from "../base/errors.js";
import { foldersOf } from "../record/paths.js";
import type { Disk } from "./disk.js";

const FOLDER_MODE = 0o755;

/** What is at each of these paths and at the folders above them, outermost first. Nothing beneath a link is looked at. */
export async function kindsOf(disk: Disk, target: string, paths: readonly string[]) {
  const kinds = new Map<string, Awaited<ReturnType<Disk["kindOf"]>>>();
  for (const path of new Set([...foldersOf(paths), ...paths].sort())) {
    const isReachable = dirname(path) === "." || kinds.get(dirname(path)) === "folder";
    kinds.set(path, isReachable ? await disk.kindOf(`${target}/${path}`) : "missing");
  }
  return kinds;
}

/** Whether nothing is left at this path once the files and folders in `going` have been removed. */
async function willBeGone(disk: Disk, target: string, path: string, going: readonly string[]): Promise<boolean> {
  if (!going.includes(path)) return false;
  const names = (await disk.kindOf(`${target}/${path}`)) === "folder" ? await disk.list(`${target}/${path}`) : [];
  for (const name of names) if (!(await willBeGone(disk, target, `${path}/${name}`, going))) return false;
  return true;
}

/** Throws unless a file can be put at each of these paths, once the files and folders in `going` have been removed. */
export async function requireOpenWay(disk: Disk, target: string, paths: readonly string[], going: readonly string[]) {
  const folders = foldersOf(paths);
  for (const [path, kind] of await kindsOf(disk, target, paths)) {
    const isInTheWay = kind === (folders.includes(path) ? "other" : "folder");
    if (!isInTheWay || (await willBeGone(disk, target, path, going))) continue;
    const rule = kind === "folder" ? "a file, and is a folder" : "a folder, and is a file or a symbolic link";
    throw unavailable("disk", `${target}/${path} must be ${rule}`);
  }
}

export async function makeFolders(disk: Disk, target: string, paths: readonly string[]): Promise<void> {
  for (const [folder, kind] of await kindsOf(disk, target, foldersOf(paths))) {
    if (kind === "other") throw unavailable("disk", `${target}/${folder} is no longer a folder`);
    if (kind === "missing") await disk.makeDirectory(`${target}/${folder}`, FOLDER_MODE);
  }
}

/** Makes the changes of these paths durable, but for the target's own entries. Inner folders go first. */
export async function syncFolders(disk: Disk, target: string, paths: readonly string[]): Promise<void> {
  for (const [folder, kind] of [...(await kindsOf(disk, target, foldersOf(paths)))].reverse())
    if (kind === "folder") await disk.sync(`${target}/${folder}`);
}

/** A folder in which someone else has put a file stays. */
export async function removeFolders(disk: Disk, target: string, folders: readonly string[]): Promise<void> {
  for (const [folder, kind] of [...(await kindsOf(disk, target, folders))].reverse()) {
    const path = `${target}/${folder}`;
    if (kind !== "folder" || !folders.includes(folder) || (await disk.list(path)).length > 0) continue;
    await disk.removeEmpty(path);
    await disk.sync(dirname(path));
  }
}

import type { Stats } from "node:fs";
import { opendir, readFile, readlink, realpath, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { listSome, plural, quote } from "../../base/text.js";
import { badInput, hasCode } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { isFileName, type Files } from "../../record/files.js";
import { unreadable } from "./input-file.js";

/** Dotfiles, and what editors, merges, package managers and desktops leave beside a config. */
const LITTER =
  /^\.|~$|^#.*#$|^~\$|\.(bak|orig|rej|sw[a-p]|tmp|dpkg-(old|new|dist)|rpm(save|new|orig))$|:Zone\.Identifier$|^(Thumbs\.db|desktop\.ini|__MACOSX|lost\+found|Icon\r)$/i;

const show = (path: string) => quote(path, 200);
const named = (path: string) => (cause: unknown) => Promise.reject(unreadable(show(path), cause));

/** One side's files, byte for byte. Each path is a file, taken whatever its name, or a directory of files. */
export async function readConfigFiles(paths: string[]): Promise<{ files: Files; notes: string[] }> {
  const origins = new Map<string, string>();
  const notes: string[] = [];
  let bytes = 0;

  const add = async (path: string, stats: Stats) => {
    const name = basename(path);
    checkFile(path, name, stats);
    const earlier = origins.get(name);
    if (earlier !== undefined) {
      if ((await realpath(earlier)) === (await realpath(path))) return;
      throw badInput("duplicate-file", `${show(earlier)} and ${show(path)} would both be ${show(name)} on a node.`, {
        next: "Rename one, or leave one out.",
      });
    }
    origins.set(name, path);
    if (origins.size > LIMITS.filesPerSide) throw tooMany();
    bytes += stats.size;
    if (bytes > LIMITS.recordBytes) {
      throw badInput(
        "too-large",
        `With ${show(path)} the files come to ${plural(bytes, "byte")}; a record holds ${plural(LIMITS.recordBytes, "byte")}, both sides together.`,
        { next: "Split the config over several records (--name), or ship large files another way." },
      );
    }
  };

  for (const path of paths) {
    const stats = await follow(path);
    if (!stats.isDirectory()) {
      await add(path, stats);
      continue;
    }
    const { kept, skipped } = await listDirectory(path);
    if (skipped.length > 0) notes.push(`Skipped in ${show(path)}: ${listSome(skipped.map(show), 5)}.`);
    if (kept.length === 0) notes.push(`${show(path)} has no config files.`);
    for (const name of kept) await add(join(path, name), await follow(join(path, name)));
  }

  const files = new Map<string, Uint8Array>();
  for (const [name, path] of origins) files.set(name, await readFile(path).catch(named(path)));
  return { files, notes };
}

async function listDirectory(path: string): Promise<{ kept: string[]; skipped: string[] }> {
  const kept: string[] = [];
  const skipped: string[] = [];
  for await (const { name } of await opendir(path).catch(named(path))) {
    // `..data` and `..<time>` are how a kubelet lays out a mounted ConfigMap: not the user's files, so not worth a note.
    if (name.startsWith("..")) continue;
    (LITTER.test(name) ? skipped : kept).push(name);
    if (kept.length > LIMITS.filesPerSide) throw tooMany();
  }
  return { kept: kept.sort(), skipped: skipped.sort() };
}

async function follow(path: string): Promise<Stats> {
  try {
    return await stat(path);
  } catch (cause) {
    if (path === "-") throw notRegular("Standard input");
    const target = hasCode(cause, "ENOENT") ? await readlink(path).catch(() => undefined) : undefined;
    if (target === undefined) throw unreadable(show(path), cause);
    throw badInput("dangling-link", `${show(path)} is a link to ${show(target)}, which does not exist.`, {
      next: "Repair the link or remove it.",
    });
  }
}

function checkFile(path: string, name: string, stats: Stats): void {
  if (stats.isDirectory()) {
    throw badInput("subfolder", `${show(path)} is a subfolder, and a record holds one flat directory.`, {
      next: "Name the files that you want, or give the subfolder a record of its own (--name).",
    });
  }
  if (!stats.isFile()) throw notRegular(show(path));
  if (!isFileName(name)) {
    throw badInput("bad-file-name", `No ConfigMap key can hold the name of ${show(path)}.`, {
      next: `Rename it: letters, digits, "-", "_" and "." only, at most ${LIMITS.fileNameLength} of them, not starting with "..".`,
    });
  }
}

const notRegular = (shown: string) =>
  badInput("special-file", `${shown} is not a regular file.`, {
    next: "Save the config under the name that it should have on a node, and pass that file.",
  });

const tooMany = () =>
  badInput("too-many-files", `There are more than ${LIMITS.filesPerSide} files, the most that one side holds.`, {
    next: "Check the path, or split the config over several records (--name).",
  });

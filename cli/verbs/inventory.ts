import { mkdir, readdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { messageOf, plural, quote } from "../../engine/format.js";
import { badInput, folderLike, inventory, type Files } from "../../engine/index.js";
import { INVENTORY } from "../flags/sets.js";
import type { Invocation } from "../input/invocation.js";
import { renderInventory, renderLeftOut } from "../render/inventory.js";

/** Only into a new or empty folder, since every file in a config folder goes to the nodes. */
async function writeFolder(folder: string, files: Files): Promise<void> {
  if ((await readdir(folder).catch(() => [])).length > 0)
    throw badInput("not-empty", `${quote(folder, 200)} is not empty. Give --write a new folder.`);
  try {
    for (const [name, bytes] of files) {
      await mkdir(dirname(join(folder, name)), { recursive: true });
      await writeFile(join(folder, name), bytes, { flag: "wx" });
    }
  } catch (cause) {
    throw badInput("unwritable", `Cannot write to ${quote(folder, 200)}: ${messageOf(cause)}`, { cause });
  }
}

export async function inventoryVerb(call: Invocation) {
  const { write: folder, like } = call.read(INVENTORY);
  if (folder === "" || (like !== undefined && folder === undefined))
    throw badInput("usage", "Name the folder to write with --write DIR.", { next: "rollout inventory --help" });
  const target = await call.target();
  if (folder === undefined) return call.show(await call.busy("Reading the fleet", inventory(target)), renderInventory);

  const { node, files, leftOut } = await call.busy("Reading the fleet", folderLike(target, like));
  await writeFolder(folder, files);
  call.show({ node, folder, files: [...files.keys()], leftOut }, () => [
    files.size > 0
      ? `Wrote ${plural(files.size, "file")} to ${folder}, with the settings of ${node}.`
      : `${node} has no settings that can be written as a file.`,
    ...renderLeftOut(leftOut),
  ]);
}

// A lock that a killed holder cannot keep, and that a slow holder cannot use after losing it.
//
// The lock is a directory that holds one file: the holder's new content. Taking it is the rename of a prepared
// directory, which succeeds only where there is none or an empty one. Committing renames that file into place, which
// empties the directory and so releases it. Breaking a stale lock deletes the file, after which its holder's commit
// fails: no clock or process id has to be trusted.
import { randomUUID } from "node:crypto";
import { mkdir, readdir, rename, rm, rmdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode } from "../../base/errors.js";
import { systemClock } from "../host/clock.js";
import { hostDisk, ifMissing } from "../host/disk.js";
import type { Access } from "../../agent/disk.js";

/** A holder does one read and one rename. */
const STALE_MS = 2000;

async function take(prepared: string, lock: string): Promise<void> {
  let holder = { name: "", sinceMs: 0 };
  for (;;) {
    try {
      return await rename(prepared, lock);
    } catch (error) {
      if (!hasCode(error, "ENOTEMPTY", "EEXIST")) throw error;
    }
    const [name] = await readdir(lock).catch(ifMissing([]));
    if (name === undefined) continue;
    if (name !== holder.name) holder = { name, sinceMs: systemClock.elapsedMs() };
    if (systemClock.elapsedMs() - holder.sinceMs > STALE_MS)
      await rm(join(lock, name), { force: true, recursive: true });
    await systemClock.sleep(2 + 10 * systemClock.random());
  }
}

/**
 * Replaces `path` with `content`, or with undefined removes it, if `check` passes while the lock is held.
 * Resolves to false if the lock was lost first, in which case nothing was changed.
 */
export async function replaceLocked(
  path: string,
  content: Uint8Array | undefined,
  access: Access,
  check: () => Promise<unknown>,
): Promise<boolean> {
  const id = randomUUID();
  const prepared = join(dirname(path), `.${id}.tmp`);
  const lock = join(dirname(path), `.${basename(path).slice(0, 200)}.lock`);
  const held = join(lock, id);
  await mkdir(prepared, { recursive: true });
  try {
    if (content) {
      await hostDisk.write(join(prepared, id), content, access);
      await hostDisk.sync(join(prepared, id));
    } else await mkdir(join(prepared, id));
    await take(prepared, lock);
    await check();
    // To remove a file is to move it into what is held, which fails in the same way once that is gone.
    const commit = content ? rename(held, path) : rename(path, join(held, "removed"));
    const committed = await commit.then(() => true, ifMissing(false));
    await hostDisk.sync(dirname(path));
    return committed;
  } finally {
    await Promise.all([prepared, held].map((each) => hostDisk.remove(each)));
    await rmdir(lock).catch(() => undefined);
  }
}

import { lstat, mkdir, open, readdir, readFile, readlink, rename, rm, rmdir, stat, symlink } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { discardPrepared, replace, type Access, type Disk } from "../../agent/disk.js";
import { hasCode } from "../../base/errors.js";

/** For `.catch`: a path that is not there is a result, and anything else an error. */
export function ifMissing<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (hasCode(error, "ENOENT")) return value;
    throw error;
  };
}

export const hostDisk: Disk = {
  async read(path) {
    const entry = await lstat(path).catch(ifMissing(undefined));
    if (!entry) return undefined;
    const link = entry.isSymbolicLink() ? await readlink(path) : undefined;
    const stats = link === undefined ? entry : await stat(path).catch(ifMissing(undefined));
    if (!stats) return { bytes: new Uint8Array(), access: { mode: 0o644 }, link };
    if (!stats.isFile()) throw new Error(`${path} is not a regular file`);
    const access = { mode: stats.mode & 0o7777, uid: stats.uid, gid: stats.gid };
    return { bytes: await readFile(path), access, link, modifiedMs: entry.mtimeMs };
  },

  async write(path, bytes, { mode, uid, gid }) {
    // Created afresh and never through a link, and closed to others until it has its owner.
    await rm(path, { force: true });
    const file = await open(path, "wx", 0o600);
    try {
      await file.writeFile(bytes);
      if (uid !== undefined && gid !== undefined) {
        // Only root may give a file away. For anyone else, writing the config matters more than who owns it.
        await file.chown(uid, gid).catch((error: unknown) => {
          if (!hasCode(error, "EPERM", "EINVAL")) throw error;
        });
      }
      await file.chmod(mode);
    } finally {
      await file.close();
    }
  },

  async symlink(to, path) {
    await rm(path, { force: true });
    await symlink(to, path);
  },

  async sync(path) {
    const file = await open(path, "r");
    await file.sync().finally(() => file.close());
  },

  rename,
  remove: (path) => rm(path, { force: true, recursive: true }),
  removeEmpty: rmdir,
  async kindOf(path) {
    const entry = await lstat(path).catch(ifMissing(undefined));
    if (!entry) return "missing";
    return entry.isDirectory() ? "folder" : "other";
  },
  list: (directory) => readdir(directory).catch(ifMissing([])),
  makeDirectory: async (path, mode) => {
    await mkdir(path, { recursive: true, mode });
  },
};

/** A crash leaves the old file or the new one, whole. */
export async function replaceFile(path: string, text: string, access: Access): Promise<void> {
  const [directory, writer] = [dirname(path), `${process.pid}-`];
  try {
    await replace(hostDisk, directory, new Map([[basename(path), { bytes: Buffer.from(text), access }]]), writer);
  } catch (error) {
    await discardPrepared(hostDisk, directory, writer);
    throw error;
  }
}

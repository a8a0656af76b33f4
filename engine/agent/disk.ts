export interface Access {
  readonly mode: number;
  readonly uid?: number | undefined;
  readonly gid?: number | undefined;
}

export interface StoredFile {
  readonly bytes: Uint8Array;
  readonly access: Access;
  /** It is a symbolic link to this path, and the rest describes what that leads to. */
  readonly link?: string | undefined;
  readonly modifiedMs?: number | undefined;
}

/** What was in a directory under each of some names. */
export type FoundFiles = ReadonlyMap<string, StoredFile | undefined>;

/** A file system, down at the level where a crash can be simulated: nothing is durable until it is synced. */
export interface Disk {
  read(path: string): Promise<StoredFile | undefined>;
  write(path: string, bytes: Uint8Array, access: Access): Promise<void>;
  symlink(to: string, path: string): Promise<void>;
  /** A file's content, or a directory's entries. */
  sync(path: string): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** A file or a whole directory, if it is there. */
  remove(path: string): Promise<void>;
  /** Fails if the directory holds anything. */
  removeEmpty(directory: string): Promise<void>;
  /** A symbolic link is "other", whatever it leads to. */
  kindOf(path: string): Promise<"folder" | "other" | "missing">;
  list(directory: string): Promise<string[]>;
  makeDirectory(path: string, mode: number): Promise<void>;
}

/** No key can begin with two dots, and no service that reads a directory of config takes such a file. */
const TEMPORARY = "..hashroll-";

/** New content for some paths inside one directory. Undefined means that the file is to be removed. */
export type Replacements = ReadonlyMap<string, StoredFile | undefined>;

export async function discardPrepared(disk: Disk, directory: string, writer = ""): Promise<void> {
  for (const name of await disk.list(directory))
    if (name.startsWith(TEMPORARY + writer)) await disk.remove(`${directory}/${name}`);
}

function pathsOf(directory: string, replacements: Replacements, writer: string) {
  return [...replacements].map(([name, file], index) => ({
    file,
    path: `${directory}/${name}`,
    temporary: `${directory}/${TEMPORARY}${writer}${index}.tmp`,
  }));
}

/** Writes and syncs every new file in the directory itself, so that a full disk shows before anything has changed. */
export async function prepare(disk: Disk, directory: string, replacements: Replacements, writer = ""): Promise<void> {
  try {
    for (const { file, temporary } of pathsOf(directory, replacements, writer)) {
      if (file?.link !== undefined) await disk.symlink(file.link, temporary);
      else if (file) {
        await disk.write(temporary, file.bytes, file.access);
        await disk.sync(temporary);
      }
    }
  } catch (error) {
    await discardPrepared(disk, directory, writer);
    throw error;
  }
}

/** Renames what was prepared into place, and syncs the directory. Removals, and folders inside it, are left to the caller. */
export async function place(disk: Disk, directory: string, replacements: Replacements, writer = ""): Promise<void> {
  for (const { file, path, temporary } of pathsOf(directory, replacements, writer))
    if (file) await disk.rename(temporary, path);
  await disk.sync(directory);
}

/** Processes that may write to one directory at once each give a `writer` of their own, for their temporary files. */
export async function replace(disk: Disk, directory: string, replacements: Replacements, writer = ""): Promise<void> {
  await prepare(disk, directory, replacements, writer);
  await place(disk, directory, replacements, writer);
}

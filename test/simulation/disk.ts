import type { Access, Disk, StoredFile } from "../../engine/agent/disk.js";

interface Inode extends StoredFile {
  synced: boolean;
}

type Entries = Map<string, Inode>;

function split(path: string): [directory: string, name: string] {
  const slash = path.lastIndexOf("/");
  return [path.slice(0, slash), path.slice(slash + 1)];
}

/** A file system in memory on which nothing is durable until it is synced: neither a file's content nor its name. */
export class MemoryDisk implements Disk {
  full = false;
  /** Those that were made. Power loss takes none away, and a file can be put where there is none. */
  readonly folders = new Set<string>();
  private readonly directories = new Map<string, { live: Entries; durable: Entries }>();

  constructor(private readonly now: () => number = Date.now) {}

  private directory(path: string) {
    if (!this.directories.has(path)) this.directories.set(path, { live: new Map(), durable: new Map() });
    return this.directories.get(path)!;
  }

  /**
   * Each change of a name that was not synced is kept or lost by `keeps`, and content that was not synced is lost.
   * The two halves of a rename are kept or lost together.
   */
  losePower(keeps: () => boolean): void {
    const fates = new Map<Inode, boolean>();
    for (const directory of this.directories.values()) {
      const { live, durable } = directory;
      for (const name of new Set([...live.keys(), ...durable.keys()])) {
        const changed = (live.get(name) ?? durable.get(name))!;
        if (!fates.has(changed)) fates.set(changed, keeps());
        const inode = (fates.get(changed) ? live : durable).get(name);
        if (!inode) durable.delete(name);
        else durable.set(name, inode.synced ? inode : { ...inode, bytes: new Uint8Array(), synced: true });
      }
      directory.live = new Map(durable);
    }
  }

  /** To any depth, and without the temporary files, which no service reads. */
  filesIn(directory: string, writtenByMs = Infinity): Map<string, Uint8Array> {
    const entries = [...this.directory(directory).live].filter(
      ([name, { modifiedMs = 0 }]) => !name.startsWith("..") && modifiedMs <= writtenByMs,
    );
    const files = new Map(entries.map(([name, { bytes }]) => [name, bytes]));
    for (const folder of this.foldersIn(directory))
      for (const [name, bytes] of this.filesIn(`${directory}/${folder}`, writtenByMs))
        files.set(`${folder}/${name}`, bytes);
    return files;
  }

  foldersIn(directory: string): string[] {
    return [...this.folders].map(split).flatMap(([parent, name]) => (parent === directory ? name : []));
  }

  isDurable(path: string): boolean {
    const [directory, name] = split(path);
    return this.directory(directory).durable.has(name);
  }

  /** Puts a durable file there, as someone other than the agent would. */
  put(path: string, bytes: Uint8Array): void {
    const [directory, name] = split(path);
    const inode = { bytes, access: { mode: 0o644 }, modifiedMs: this.now(), synced: true };
    for (const entries of Object.values(this.directory(directory))) entries.set(name, inode);
  }

  /** A directory and all below it are gone for good. */
  wipe(path: string): void {
    for (const each of this.directories.keys()) if (`${each}/`.startsWith(`${path}/`)) this.directories.delete(each);
  }

  private create(path: string, file: StoredFile, synced: boolean): void {
    const [directory, name] = split(path);
    const bytes = this.full ? new Uint8Array() : file.bytes;
    this.directory(directory).live.set(name, { ...file, bytes, modifiedMs: this.now(), synced });
    if (this.full) throw new Error("ENOSPC: no space left on device");
  }

  async read(path: string) {
    if (this.folders.has(path)) throw new Error(`EISDIR: ${path}`);
    const [directory, name] = split(path);
    return this.directory(directory).live.get(name);
  }

  async write(path: string, bytes: Uint8Array, access: Access) {
    this.create(path, { bytes, access }, false);
  }

  /** Links lead nowhere here. The tests on a real disk follow them. */
  async symlink(link: string, path: string) {
    this.create(path, { bytes: new Uint8Array(), access: { mode: 0o644 }, link }, true);
  }

  async sync(path: string) {
    const inode = this.folders.has(path) ? undefined : await this.read(path);
    if (inode) inode.synced = true;
    else this.directory(path).durable = new Map(this.directory(path).live);
  }

  async rename(from: string, to: string) {
    const [[fromDirectory, fromName], [toDirectory, toName]] = [split(from), split(to)];
    const inode = this.directory(fromDirectory).live.get(fromName);
    if (!inode) throw new Error(`ENOENT: ${from}`);
    if (this.folders.has(to)) throw new Error(`EISDIR: ${to}`);
    this.directory(fromDirectory).live.delete(fromName);
    this.directory(toDirectory).live.set(toName, inode);
  }

  async remove(path: string) {
    const [directory, name] = split(path);
    this.directory(directory).live.delete(name);
    this.directories.get(path)?.live.clear();
  }

  async list(directory: string) {
    return [...this.directory(directory).live.keys(), ...this.foldersIn(directory)];
  }

  async makeDirectory(path: string) {
    const [directory, name] = split(path);
    const { live, durable } = this.directory(directory);
    if (live.has(name)) throw new Error(`EEXIST: ${path}`);
    // One name cannot come back from a power cut as both a file and a folder.
    durable.delete(name);
    this.folders.add(path);
  }

  async removeEmpty(path: string) {
    this.folders.delete(path);
    this.directories.delete(path);
  }

  async kindOf(path: string) {
    if (this.folders.has(path)) return "folder";
    return (await this.read(path)) ? "other" : "missing";
  }
}

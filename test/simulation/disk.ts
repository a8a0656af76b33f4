import type { Access, Disk } from "../../engine/agent/disk.js";

interface Inode {
  readonly bytes: Uint8Array;
  readonly access: Access;
  synced: boolean;
}

const directoryOf = (path: string) => path.slice(0, path.lastIndexOf("/"));

/** A file system in memory on which nothing is durable until it is synced: neither a file's content nor its name. */
export class MemoryDisk implements Disk {
  full = false;
  private live = new Map<string, Inode>();
  private durable = new Map<string, Inode>();

  /** Each name that was not synced is kept or lost by `keeps`, and content that was not synced is lost. */
  losePower(keeps: () => boolean): void {
    for (const path of new Set([...this.live.keys(), ...this.durable.keys()])) {
      const inode = (keeps() ? this.live : this.durable).get(path);
      if (!inode) this.durable.delete(path);
      else this.durable.set(path, inode.synced ? inode : { ...inode, bytes: new Uint8Array(), synced: true });
    }
    this.live = new Map(this.durable);
  }

  filesIn(directory: string): Map<string, Uint8Array> {
    const inside = [...this.live].filter(([path]) => directoryOf(path) === directory);
    return new Map(inside.map(([path, { bytes }]) => [path.slice(directory.length + 1), bytes]));
  }

  async read(path: string) {
    const inode = this.live.get(path);
    return inode && { bytes: inode.bytes, access: inode.access };
  }

  async write(path: string, bytes: Uint8Array, access: Access) {
    this.live.set(path, { bytes: this.full ? new Uint8Array() : bytes, access, synced: false });
    if (this.full) throw new Error("ENOSPC: no space left on device");
  }

  async sync(path: string) {
    const inode = this.live.get(path);
    if (inode) return void (inode.synced = true);
    for (const each of this.durable.keys()) if (directoryOf(each) === path) this.durable.delete(each);
    for (const [each, entry] of this.live) if (directoryOf(each) === path) this.durable.set(each, entry);
  }

  async rename(from: string, to: string) {
    const inode = this.live.get(from);
    if (!inode) throw new Error(`ENOENT: ${from}`);
    this.live.set(to, inode);
    this.live.delete(from);
  }

  async remove(path: string) {
    for (const each of this.live.keys()) if (each === path || each.startsWith(`${path}/`)) this.live.delete(each);
  }

  async list(directory: string) {
    return [...this.filesIn(directory).keys()];
  }

  async makeDirectory() {}
}

import { hasCode } from "../base/errors.js";
import { nameInRoot } from "../layout/node-files.js";
import { sameBytes } from "../record/files.js";
import { replace, type Disk, type Replacements, type StoredFile } from "./disk.js";
import { decodeState, STATE_FILE, stateFile, type State } from "./state.js";

function isSame(kept: StoredFile | undefined, wanted: StoredFile): boolean {
  if (wanted.link !== undefined) return kept?.link === wanted.link;
  return kept?.link === undefined && sameBytes(kept?.bytes, wanted.bytes);
}

/** The copies lie side by side, whatever folders their files are in. */
const copyName = (path: string) => encodeURIComponent(path);

/**
 * The way back, written before the node leaves the files that last ran well: a copy of each, and a journal that says
 * the node is returning to them. On a full disk they are renamed into place, which needs no room.
 */
export class Spare {
  private readonly directory: string;
  private readonly filesDir: string;

  constructor(
    private readonly disk: Disk,
    private readonly stateDir: string,
  ) {
    this.directory = `${stateDir}/spare`;
    this.filesDir = `${this.directory}/files`;
  }

  async keep(files: Replacements): Promise<void> {
    const { disk, filesDir } = this;
    await disk.makeDirectory(filesDir, 0o700);
    const wanted = [...files].flatMap(([name, file]) => (file ? copyName(name) : []));
    for (const copy of await disk.list(filesDir)) if (!wanted.includes(copy)) await disk.remove(`${filesDir}/${copy}`);
    await replace(disk, filesDir, await this.lacking(files));
  }

  keepJournal(journal: State): Promise<void> {
    return replace(this.disk, this.directory, stateFile(journal));
  }

  async holds(files: Replacements): Promise<boolean> {
    return (await this.lacking(files)).size === 0;
  }

  async readJournal(): Promise<State | undefined> {
    const file = await this.disk.read(`${this.directory}/${STATE_FILE}`);
    const parsed = file && decodeState(file.bytes);
    return parsed?.problem === undefined ? parsed?.value : undefined;
  }

  /** Makes it the agent's state. */
  async useJournal(): Promise<void> {
    await this.disk.rename(`${this.directory}/${STATE_FILE}`, `${this.stateDir}/${STATE_FILE}`);
    await this.disk.sync(this.stateDir);
  }

  dropJournal(): Promise<void> {
    return this.disk.remove(`${this.directory}/${STATE_FILE}`);
  }

  /** `files` are by their paths in this root, which is in `targetDir`. */
  async moveTo(root: string, targetDir: string, files: Replacements): Promise<void> {
    const { disk, filesDir } = this;
    for (const [name, file] of files) {
      const [from, to] = [`${filesDir}/${copyName(nameInRoot(root, name))}`, `${targetDir}/${name}`];
      try {
        if (file) await disk.rename(from, to);
      } catch (error) {
        if (!hasCode(error, "EXDEV")) throw error;
        // No file can be renamed from one mount to another. If the two share a disk, the copy gives up its room.
        await disk.remove(from);
        await replace(disk, targetDir, new Map([[name, file]]));
      }
    }
    await disk.sync(targetDir);
  }

  private async lacking(files: Replacements): Promise<Replacements> {
    const lacking = new Map<string, StoredFile>();
    for (const [name, file] of files) {
      const copy = copyName(name);
      if (file && !isSame(await this.disk.read(`${this.filesDir}/${copy}`), file)) lacking.set(copy, file);
    }
    return lacking;
  }
}

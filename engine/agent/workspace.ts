import { messageOf, refused } from "../base/errors.js";
import type { Files } from "../record/files.js";
import { discardPrepared, place, prepare, type Disk, type FoundFiles, type StoredFile } from "./disk.js";
import type { FilePlan } from "./resolve.js";
import { decodeState, encodeState, NO_STATE, type State } from "./state.js";

const STATE_FILE = "state.json";
const PRIVATE = { mode: 0o600 };

export interface Opened {
  readonly state: State;
  /** What was wrong with a state file that had to be set aside. */
  readonly damage?: string;
  /** This node once had a state that was lost, so it must not be taken for a new one. */
  readonly wasDamaged: boolean;
}

/** An agent's two directories: the target whose files it manages, and its own state. */
export class Workspace {
  /** Why the latest state is not on disk. */
  saveError: string | undefined;
  private saved = NO_STATE;

  constructor(
    private readonly disk: Disk,
    private readonly targetDir: string,
    private readonly stateDir: string,
  ) {}

  get stagedDir(): string {
    return `${this.stateDir}/staged`;
  }

  async open(): Promise<Opened> {
    const { disk, stateDir, targetDir } = this;
    await disk.makeDirectory(stateDir, 0o700);
    await disk.makeDirectory(targetDir, 0o755);
    for (const directory of [stateDir, targetDir]) await discardPrepared(disk, directory);
    const path = `${stateDir}/${STATE_FILE}`;
    const file = await disk.read(path);
    const parsed = file ? decodeState(file.bytes) : { value: NO_STATE };
    if (parsed.problem === undefined) {
      this.saved = parsed.value;
      return { state: parsed.value, wasDamaged: (await disk.list(stateDir)).includes(`${STATE_FILE}.damaged`) };
    }
    if (parsed.tooNew)
      throw refused("too-new", `${path} was written by a later release.`, { next: "Upgrade this agent." });
    await disk.rename(path, `${path}.damaged`);
    return { state: NO_STATE, damage: `${path} is damaged (${parsed.problem}), and was set aside.`, wasDamaged: true };
  }

  /** Never throws: what has happened stays true when the disk is full, and the next call tries again. */
  async save(state: State): Promise<void> {
    if (state !== this.saved) await this.commit(state).catch((error: unknown) => (this.saveError = messageOf(error)));
  }

  private async commit(state: State): Promise<void> {
    const file = new Map([[STATE_FILE, { bytes: encodeState(state), access: PRIVATE }]]);
    await prepare(this.disk, this.stateDir, file);
    await place(this.disk, this.stateDir, file);
    this.saved = state;
    this.saveError = undefined;
  }

  async read(names: readonly string[]): Promise<FoundFiles> {
    const found = new Map<string, StoredFile | undefined>();
    for (const name of names) found.set(name, await this.disk.read(`${this.targetDir}/${name}`));
    return found;
  }

  /** A copy of the whole side for a validator to read. It need not survive a crash. */
  async stage(files: Files): Promise<void> {
    await this.disk.remove(this.stagedDir);
    await this.disk.makeDirectory(this.stagedDir, 0o755);
    for (const [name, bytes] of files) await this.disk.write(`${this.stagedDir}/${name}`, bytes, { mode: 0o644 });
  }

  /** If this throws, nothing has changed. */
  async prepare({ replacements }: FilePlan, journal: State): Promise<void> {
    await prepare(this.disk, this.targetDir, replacements);
    await this.commit(journal).catch(async (error: unknown) => {
      await discardPrepared(this.disk, this.targetDir);
      throw error;
    });
  }

  write({ replacements }: FilePlan): Promise<void> {
    return place(this.disk, this.targetDir, replacements);
  }
}

import { refused } from "../base/errors.js";
import { sameBytes, type Files } from "../record/files.js";
import { discardPrepared, prepare, type Disk, type StoredFile } from "./disk.js";
import { decodeState, encodeState, NO_STATE, trimmed, type State } from "./state.js";

const STATE_FILE = "state.json";
const PRIVATE = { mode: 0o600 };

/** An agent's two directories: the target whose files it manages, and its own state. */
export class Workspace {
  state = NO_STATE;
  /** The state on disk, which is `state` unless a write has failed. */
  private saved = NO_STATE;

  constructor(
    readonly disk: Disk,
    readonly targetDir: string,
    readonly stateDir: string,
  ) {}

  /** Returns what was wrong with a state file that had to be set aside. */
  async open(): Promise<string | undefined> {
    const { disk, stateDir, targetDir } = this;
    await disk.makeDirectory(stateDir, 0o700);
    await disk.makeDirectory(targetDir, 0o755);
    for (const directory of [stateDir, targetDir]) await discardPrepared(disk, directory);
    const path = `${stateDir}/${STATE_FILE}`;
    const file = await disk.read(path);
    const parsed = file ? decodeState(file.bytes) : { value: NO_STATE };
    if (parsed.problem === undefined) {
      this.state = this.saved = parsed.value;
      return undefined;
    }
    if (parsed.tooNew)
      throw refused("too-new", `${path} was written by a later release.`, { next: "Upgrade this agent." });
    await disk.rename(path, `${path}.damaged`);
    return `${path} is damaged (${parsed.problem}), and was set aside.`;
  }

  /** Whether this node once had a state that was lost, so that it must not be taken for a new one. */
  async wasDamaged(): Promise<boolean> {
    return (await this.disk.list(this.stateDir)).includes(`${STATE_FILE}.damaged`);
  }

  /** For an intention: it holds only if it is on disk. */
  async commit(next: State): Promise<void> {
    const state = trimmed(next);
    const file = { bytes: encodeState(state), access: PRIVATE };
    await (
      await prepare(this.disk, this.stateDir, new Map([[STATE_FILE, file]]))
    )();
    this.state = this.saved = state;
  }

  /** For a fact: it holds even if the disk is full, and `flush` writes it later. */
  async note(next: State): Promise<void> {
    this.state = next;
    await this.flush().catch(() => undefined);
  }

  async flush(): Promise<void> {
    if (this.state !== this.saved) await this.commit(this.state);
  }

  async readTarget(names: Iterable<string>): Promise<Map<string, StoredFile | undefined>> {
    const present = new Map<string, StoredFile | undefined>();
    for (const name of names) present.set(name, await this.disk.read(`${this.targetDir}/${name}`));
    return present;
  }

  /** The names whose content in the target is not as in `files`. */
  async differences(files: Files): Promise<string[]> {
    const present = await this.readTarget(files.keys());
    return [...files]
      .filter(([name, bytes]) => !sameBytes(present.get(name)?.bytes, bytes))
      .map(([name]) => name)
      .sort();
  }

  /** A copy of the whole side for a validator to read. It need not survive a crash. */
  async stage(files: Files): Promise<string> {
    const directory = `${this.stateDir}/staged`;
    await this.disk.remove(directory);
    await this.disk.makeDirectory(directory, 0o755);
    for (const [name, bytes] of files) await this.disk.write(`${directory}/${name}`, bytes, { mode: 0o644 });
    return directory;
  }
}

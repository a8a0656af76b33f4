import { unavailable } from "../base/errors.js";
import { inRoot, nameInRoot, pathsInRoot, rootOf, rootsOf, TARGET } from "../layout/node-files.js";
import type { Files } from "../record/files.js";
import { foldersOf } from "../record/paths.js";
import type { Reason } from "../record/record.js";
import { discardPrepared, place, prepare, replace, type Disk, type FoundFiles, type StoredFile } from "./disk.js";
import { kindsOf, makeFolders, removeFolders, requireOpenWay, syncFolders } from "./folders.js";
import { reasonForError } from "./machine.js";
import type { FilePlan } from "./resolve.js";
import { withRecovered } from "./recover.js";
import { retarget } from "./retarget.js";
import { Spare } from "./spare.js";
import { decodeSetAside, decodeState, NO_STATE, STATE_FILE, stateFile, type SetAside, type State } from "./state.js";

export interface Opened {
  readonly state: State;
  /** What was wrong with a state file that had to be set aside. */
  readonly damage?: string | undefined;
  /** The state file is a later release's, and must stay as it is. */
  readonly hold?: Reason;
  /** This node once had a state that was lost, so it must not be taken for a new one. */
  readonly wasDamaged: boolean;
}

function pathsToWrite({ replacements }: FilePlan, root: string): string[] {
  return [...inRoot(root, replacements)].flatMap(([name, file]) => (file ? name : []));
}

function pathsToRemove({ replacements }: FilePlan, root: string): string[] {
  return [...inRoot(root, replacements)].flatMap(([name, file]) => (file ? [] : name));
}

function rootsToWrite({ changed, emptiedFolders }: FilePlan): string[] {
  return [...new Set([TARGET, ...rootsOf([...changed, ...emptiedFolders])])];
}

/** Where the agent and a root's preset keep what is about that root alone. */
export function stateDirOf(stateDir: string, root: string): string {
  return root === TARGET ? stateDir : `${stateDir}/roots/${root}`;
}

/** An agent's directories: the target and any other roots, whose files it manages, and its own state. */
export class Workspace {
  /** Why the latest state is not on disk. */
  saveError: Reason | undefined;
  private saved = NO_STATE;
  /** Where each root was, as the saved state has it. */
  private ownedDirs = new Map<string, string>();
  private readonly spare: Spare;
  private writesFromSpare = false;

  constructor(
    private readonly disk: Disk,
    private readonly targetDir: string,
    private readonly stateDir: string,
    private readonly rootDirs: ReadonlyMap<string, string>,
  ) {
    this.spare = new Spare(disk, stateDir);
  }

  stagedDir(root: string): string {
    return `${stateDirOf(this.stateDir, root)}/staged`;
  }

  /** Throws for a root that was taken away or moved while it held files of ours, so that the node holds. */
  directoryOf(root: string): string {
    if (root === TARGET) return this.targetDir;
    const [given, known = given] = [this.rootDirs.get(root), this.ownedDirs.get(root)];
    if (given !== undefined && given === known) return given;
    const where = known ? ` at ${known}` : "";
    throw unavailable("disk", `this agent has files in the root ${root}${where}. Give it that root again.`);
  }

  /** The state, with the directories that it is about. */
  private located(state: State): State {
    const owned = rootsOf(state.managed).filter((root) => root !== TARGET);
    const known = owned.map((root) => [root, this.ownedDirs.get(root) ?? this.rootDirs.get(root) ?? ""] as const);
    return { ...state, target: this.targetDir, rootDirs: owned.length > 0 ? Object.fromEntries(known) : undefined };
  }

  async open(): Promise<Opened> {
    const { disk, stateDir, targetDir } = this;
    await disk.makeDirectory(stateDir, 0o700);
    const managedDirs = [targetDir, ...this.rootDirs.values()];
    for (const directory of managedDirs) await disk.makeDirectory(directory, 0o755);
    for (const directory of [stateDir, ...managedDirs]) await discardPrepared(disk, directory);
    const path = `${stateDir}/${STATE_FILE}`;
    const file = await disk.read(path);
    const parsed = file ? decodeState(file.bytes) : { value: NO_STATE };
    if (parsed.problem !== undefined && parsed.tooNew) {
      const message = `${path} was written by a later release (${parsed.problem}). Upgrade this agent.`;
      return { state: NO_STATE, hold: { code: "too-new", message }, wasDamaged: false };
    }
    const damage = parsed.problem && `${path} is damaged (${parsed.problem}), and was set aside.`;
    if (parsed.problem === undefined) this.saved = parsed.value;
    else await disk.rename(path, `${path}.damaged`);

    this.ownedDirs = new Map(Object.entries(this.saved.rootDirs ?? {}));
    const state = this.saved === NO_STATE ? NO_STATE : await this.inTarget(this.saved);
    const damaged = await disk.read(`${path}.damaged`);
    const setAside = damaged && !state.hasRecovered && decodeSetAside(damaged.bytes);
    return {
      state: setAside ? await this.recovered(state, setAside) : state,
      damage,
      wasDamaged: damaged !== undefined,
    };
  }

  private async recovered(state: State, setAside: SetAside): Promise<State> {
    const { target = this.targetDir, rootDirs = {}, managed } = setAside;
    const isInPlace = (root: string) =>
      root === TARGET
        ? target === this.targetDir
        : [this.rootDirs.get(root), this.ownedDirs.get(root) ?? rootDirs[root]].every((dir) => dir === rootDirs[root]);
    const { found } = await this.read(managed.filter((name) => isInPlace(rootOf(name))));
    return withRecovered(state, setAside, found);
  }

  private async inTarget(state: State): Promise<State> {
    if (state.target === this.targetDir) return state;
    const found = state.target === undefined ? undefined : (await this.read(pathsInRoot(TARGET, state.managed))).found;
    return retarget(state, this.targetDir, found);
  }

  /** Never throws: what has happened stays true when the disk is full, and the next call tries again. */
  async save(state: State): Promise<void> {
    if (state === this.saved) return;
    await this.commit(state).catch((error: unknown) => (this.saveError = reasonForError("save", error)));
  }

  private async commit(state: State): Promise<void> {
    const located = this.located(state);
    await replace(this.disk, this.stateDir, stateFile(located));
    this.ownedDirs = new Map(Object.entries(located.rootDirs ?? {}));
    this.saved = state;
    this.saveError = undefined;
  }

  /** A file behind a symbolic link is not in the target, so it counts as absent and is never removed. So does a folder. */
  async read(names: readonly string[]): Promise<{ found: FoundFiles; missingFolders: readonly string[] }> {
    const { disk } = this;
    const found = new Map<string, StoredFile | undefined>();
    const missingFolders: string[] = [];
    for (const root of rootsOf(names)) {
      const [directory, paths] = [this.directoryOf(root), pathsInRoot(root, names)];
      const kinds = await kindsOf(disk, directory, paths);
      for (const path of paths) {
        const isFile = kinds.get(path) === "other";
        found.set(nameInRoot(root, path), isFile ? await disk.read(`${directory}/${path}`) : undefined);
      }
      for (const folder of foldersOf(paths))
        if (kinds.get(folder) !== "folder") missingFolders.push(nameInRoot(root, folder));
    }
    return { found, missingFolders };
  }

  /** A copy of all that the side has in one root, for a validator to read. It need not survive a crash. */
  async stage(root: string, files: Files): Promise<void> {
    const directory = this.stagedDir(root);
    await this.disk.remove(directory);
    await this.disk.makeDirectory(directory, 0o755);
    await makeFolders(this.disk, directory, [...files.keys()]);
    for (const [path, bytes] of files) await this.disk.write(`${directory}/${path}`, bytes, { mode: 0o644 });
  }

  /** If this throws, nothing in any root has changed. */
  async prepare(plan: FilePlan, journal: State, journalBack: State): Promise<void> {
    const { disk, spare } = this;
    const roots = rootsToWrite(plan);
    this.writesFromSpare = false;
    for (const root of roots) {
      const going = [...pathsToRemove(plan, root), ...pathsInRoot(root, plan.emptiedFolders)];
      await requireOpenWay(disk, this.directoryOf(root), pathsToWrite(plan, root), going);
    }
    try {
      await spare.keep(plan.goodFiles);
      if (!plan.isKnownGood) await spare.keepJournal(this.located(journalBack));
      for (const root of roots) await prepare(disk, this.directoryOf(root), inRoot(root, plan.replacements));
      await this.commit(journal);
      if (plan.isKnownGood) await spare.dropJournal();
    } catch (error) {
      for (const root of roots) await discardPrepared(disk, this.directoryOf(root));
      this.writesFromSpare = plan.isKnownGood && (await this.prepareFromSpare(plan));
      if (!this.writesFromSpare) throw error;
    }
  }

  /** Returns whether the spare has all that the plan needs. If so, a journal for it is now on disk. */
  private async prepareFromSpare({ revision, replacements, ownership }: FilePlan): Promise<boolean> {
    const { spare, targetDir } = this;
    // A journal that does not own every name has not kept the originals either.
    const covers = ({ pending, managed, target = targetDir }: State) =>
      pending?.revision === revision &&
      target === targetDir &&
      ownership.managed.every((name) => managed.includes(name));
    if (!(await spare.holds(replacements))) return false;
    if (covers(this.saved)) return true;
    const journal = await spare.readJournal();
    if (!journal || !covers(journal)) return false;
    await spare.useJournal();
    this.saved = journal;
    return true;
  }

  /** The journal names the folders that are made here, so a crash leaves none that nobody owns. */
  async write(plan: FilePlan): Promise<void> {
    const { disk, spare } = this;
    for (const root of rootsToWrite(plan)) {
      const [directory, replacements] = [this.directoryOf(root), inRoot(root, plan.replacements)];
      // Removals come first, since a file may take the place of a folder, or a folder the place of a file.
      for (const path of pathsToRemove(plan, root)) await disk.remove(`${directory}/${path}`);
      await removeFolders(disk, directory, pathsInRoot(root, plan.emptiedFolders));
      await makeFolders(disk, directory, pathsToWrite(plan, root));
      await (this.writesFromSpare ? spare.moveTo(root, directory, replacements) : place(disk, directory, replacements));
      await syncFolders(disk, directory, pathsInRoot(root, plan.changed));
    }
  }
}

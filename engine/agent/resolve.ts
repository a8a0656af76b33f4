// Turns a side, and what is in the target now, into a plan for the node's files. Pure.
import { sameBytes, type Files } from "../record/files.js";
import type { FoundFiles, Replacements, StoredFile } from "./disk.js";
import { originalOf, type DesiredSide, type State } from "./state.js";

export interface FilePlan extends DesiredSide {
  /** The side's whole set. */
  readonly files: Files;
  /** What must change on disk. */
  readonly replacements: Replacements;
  /** The names that the service must load again. */
  readonly changed: readonly string[];
  /** These files have run well here, so they are not validated and never given up. */
  readonly isKnownGood: boolean;
  readonly needsValidation: boolean;
  readonly needsProbe: boolean;
  /** What the state must say, before any file changes, of the names that it owns and of what was there first. */
  readonly ownership: Pick<State, "managed" | "originals">;
}

const NEW_FILE = { mode: 0o644 };

/** The names that `resolve` needs to have been read. */
export function namesInPlay(state: State, files: Files): string[] {
  return [...new Set([...state.managed, ...files.keys()])].sort();
}

/** The names whose content in the target is not as in `files`. */
export function differences(files: Files, found: FoundFiles): string[] {
  return [...files.keys()].filter((name) => !sameBytes(found.get(name)?.bytes, files.get(name))).sort();
}

export function resolve(state: State, side: DesiredSide, files: Files, found: FoundFiles): FilePlan {
  const { pending, running } = state;
  const managed = namesInPlay(state, files);
  const originals = [...state.originals];
  const replacements = new Map<string, StoredFile | undefined>();
  for (const name of managed) {
    const [present, bytes, original] = [found.get(name), files.get(name), originalOf(state, name)];
    if (present && !state.managed.includes(name)) originals.push({ name, ...present });
    const wanted = bytes ? { bytes, access: present?.access ?? original?.access ?? NEW_FILE } : original;
    if (!sameBytes(present?.bytes, wanted?.bytes)) replacements.set(name, wanted);
  }

  // After a crash, a file that matches is no proof that the service has loaded it.
  const unloaded = pending && !pending.loaded ? pending.changed : [];
  const changed = [...new Set([...replacements.keys(), ...unloaded])].sort();
  const isKnownGood = side.side === "old" && side.revision === state.good;
  return {
    ...side,
    files,
    replacements,
    changed,
    isKnownGood,
    needsValidation: changed.length > 0 && !isKnownGood,
    needsProbe: changed.length > 0 || side.side === "new" || pending !== undefined || running === undefined,
    ownership: { managed, originals },
  };
}

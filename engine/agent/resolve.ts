// Turns a side, and what is in the target now, into a plan for the node's files. Pure.
import { rootOf, rootsOf, TARGET, type NodeFiles } from "../layout/node-files.js";
import { mostDisruptive, type Disruption } from "../record/disruption.js";
import { revisionOf, sameBytes, type Files } from "../record/files.js";
import { foldersOf } from "../record/paths.js";
import { causeOf, CAUSES, type Cause } from "./cause.js";
import type { FoundFiles, Replacements, StoredFile } from "./disk.js";
import { cachedFiles, renderedRevision, sideOnly, type NodeSide, type Ownership, type State } from "./state.js";

export interface FilePlan extends NodeSide {
  readonly cause: Cause;
  /** The side's whole set, and its hash. */
  readonly files: NodeFiles;
  readonly rendered: string;
  /** The set of the side that the node runs now. */
  readonly leaving: Files;
  /** What must change on disk. */
  readonly replacements: Replacements;
  /** Folders to remove if they are empty: those that the agent made, and those that stand where a file must go. */
  readonly emptiedFolders: readonly string[];
  /** The names that the service must load again. */
  readonly changed: readonly string[];
  /** Every root in play, in the order that they are reloaded. */
  readonly roots: readonly string[];
  /** The most that a layout declares for those names, on this side or the one that the node leaves. */
  readonly disruption: Disruption;
  /** The revision that the node falls back to once the journal is saved. */
  readonly good: string;
  /** This is that revision, as an old side. It is not verified, and never given up. */
  readonly isKnownGood: boolean;
  readonly needsValidation: boolean;
  readonly needsProbe: boolean;
  /** Whether the service was well before the change. Undefined until that is known. */
  readonly healthyBefore?: boolean | undefined;
  /** What the state must say, before any file changes, of the names that it owns and of what was there first. */
  readonly ownership: Ownership;
  /** The target as it would be after going back to the files that last ran well. */
  readonly goodFiles: Replacements;
}

const NEW_FILE = { mode: 0o644 };

const lastGoodFiles = (state: State) => cachedFiles(state, { revision: state.good });

/** The names that `resolve` needs to have been read: those of this change, and those of the way back from it. */
export function namesInPlay(state: State, files: Files): string[] {
  return [...new Set([...state.managed, ...files.keys(), ...lastGoodFiles(state).keys()])].sort();
}

/** The names whose content in the target is not as in `files`. */
export function differences(files: Files, found: FoundFiles): string[] {
  return [...files.keys()].filter((name) => !sameBytes(found.get(name)?.bytes, files.get(name))).sort();
}

/** Takes over the side's names, and keeps what was under them. */
function adopt(state: State, files: Files, found: FoundFiles, missingFolders: readonly string[]): Ownership {
  const managed = namesInPlay(state, files);
  const [originals, links] = [[...state.originals], [...(state.links ?? [])]];
  for (const name of managed) {
    const present = found.get(name);
    if (!present) continue;
    const { bytes, access, link } = present;
    if (!state.managed.includes(name)) originals.push({ name, bytes, access });
    if (link !== undefined && !links.some((known) => known.name === name)) links.push({ name, bytes, link });
  }
  const folders = [...new Set([...(state.folders ?? []), ...missingFolders])];
  return { managed, originals, links, folders: folders.length > 0 ? folders : undefined };
}

/** What each managed name holds on a side: the side's file, else the original, else nothing. */
function wantedFiles({ managed, originals, links }: Ownership, files: Files, found: FoundFiles): Replacements {
  const wantedAs = (name: string): StoredFile | undefined => {
    const [present, original] = [found.get(name), originals.find((each) => each.name === name)];
    const bytes = files.get(name) ?? original?.bytes;
    if (!bytes) return undefined;
    const access = (files.has(name) ? present?.access : undefined) ?? original?.access ?? NEW_FILE;
    const link = links?.find((each) => each.name === name && sameBytes(each.bytes, bytes))?.link;
    // If the link is in place and no longer leads to these bytes, only a file of our own can hold them.
    const hasGoneStale = present?.link === link && !sameBytes(present?.bytes, bytes);
    return { bytes, access, link: hasGoneStale ? undefined : link };
  };
  return new Map(managed.map((name) => [name, wantedAs(name)]));
}

/** The layouts of a side and of those that the node would leave for it, in that order. */
function layoutsInPlay(state: State, files: NodeFiles) {
  return [files, cachedFiles(state, state.pending), cachedFiles(state, state.running)].flatMap(
    (each) => each.layout ?? [],
  );
}

/** In the order of the side's own layout. A root that the side does not name is being emptied, and goes first. */
function orderOfRoots(state: State, files: NodeFiles, changed: readonly string[]): string[] {
  const own = files.layout?.roots ?? [TARGET];
  const others = [...layoutsInPlay(state, files).flatMap(({ roots }) => roots), ...rootsOf(changed)];
  return [...new Set([...others.filter((root) => !own.includes(root)), ...own])];
}

function declaredDisruption(state: State, files: NodeFiles, changed: readonly string[]): Disruption {
  const declared = layoutsInPlay(state, files).flatMap(({ disruptions }) => Object.entries(disruptions));
  return mostDisruptive(declared.flatMap(([name, disruption]) => (changed.includes(name) ? disruption : [])));
}

export function resolve(
  state: State,
  side: NodeSide,
  files: NodeFiles,
  found: FoundFiles,
  missingFolders: readonly string[],
): FilePlan {
  const { pending, running } = state;
  const ownership = adopt(state, files, found, missingFolders);
  const wanted = [...wantedFiles(ownership, files, found)];
  const replacements = new Map(wanted.filter(([name, file]) => !sameBytes(found.get(name)?.bytes, file?.bytes)));
  const kept = wanted.flatMap(([name, file]) => (file ? name : []));
  const isInTheWay = (folder: string) => kept.some((name) => `${folder}/`.startsWith(`${name}/`));
  const removable = new Set([...(ownership.folders ?? []), ...foldersOf(ownership.managed).filter(isInTheWay)]);
  const foldersInUse = foldersOf(kept);

  // After a crash, a file that matches is no proof that the service has loaded it.
  // A pass at boot comes before the target's service, but those of other roots may have started already.
  const unloaded = pending?.changed.filter((name) => !pending.loaded || rootOf(name) !== TARGET) ?? [];
  const changed = [...new Set([...replacements.keys(), ...unloaded])].sort();
  const rendered = files.layout ? revisionOf(files) : side.revision;
  const cause = causeOf(state, side, pending !== undefined && renderedRevision(state, pending) === rendered);
  // A node stays on these files by making them the ones that it falls back to, whatever fails or crashes later.
  const stays = CAUSES[cause].onFailure === "stays";
  const good = stays ? side.revision : state.good;
  const hasRunWell = side.side === "old" && side.revision === state.good;
  return {
    ...sideOnly(side),
    cause,
    files,
    rendered,
    leaving: cachedFiles(state, running),
    replacements,
    emptiedFolders: [...removable].filter((folder) => !foldersInUse.includes(folder)),
    changed,
    roots: orderOfRoots(state, files, changed),
    disruption: declaredDisruption(state, files, changed),
    good,
    isKnownGood: side.side === "old" && side.revision === good,
    needsValidation: changed.length > 0 && !hasRunWell,
    needsProbe: changed.length > 0 || side.side === "new" || pending !== undefined || running === undefined,
    ownership,
    goodFiles: wantedFiles(ownership, stays ? files : lastGoodFiles(state), found),
  };
}

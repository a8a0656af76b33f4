// An agent that starts with another target owns nothing there yet. Pure.
import { rootOf, TARGET } from "../layout/node-files.js";
import { sameBytes } from "../record/files.js";
import type { FoundFiles } from "./disk.js";
import { cachedFiles, type Ownership, type State } from "./state.js";

const REMEMBERED_TARGETS = 8;

/** A directory can be reached by another path, as from a pod and from its host. Then it holds our files, and no others. */
function isSameDirectory(state: State, found: FoundFiles): boolean {
  const { sides, running, pending, originals } = state;
  const [before, after] = [cachedFiles(state, running), cachedFiles(state, pending ?? running)];
  // A file that replaced one of the node's own is never removed, only replaced again.
  const mustBeThere = (name: string) =>
    (before.has(name) && after.has(name)) || originals.some((own) => own.name === name);
  if ([...found].some(([name, file]) => !file && mustBeThere(name))) return false;
  const known = sides.flatMap(({ files }) => files);
  const present = [...found].flatMap(([name, file]) => (file ? { name, bytes: file.bytes } : []));
  const isOurs = ({ name, bytes }: (typeof present)[number]) =>
    known.some((file) => file.name === name && sameBytes(file.bytes, bytes));
  return present.length > 0 && present.every(isOurs);
}

export function partOf({ managed, originals, links, folders }: Ownership, isKept: (name: string) => boolean) {
  return {
    managed: managed.filter(isKept),
    originals: originals.filter(({ name }) => isKept(name)),
    links: links?.filter(({ name }) => isKept(name)) ?? [],
    folders: folders?.filter(isKept) ?? [],
  };
}

/** `found` is what the new target holds under the managed names. Without it, the state named no target before. */
export function retarget(state: State, target: string, found: FoundFiles | undefined): State {
  const { formerTargets = [] } = state;
  const earlier = formerTargets.find((each) => each.target === target);
  if (!found || state.target === undefined || (!earlier && isSameDirectory(state, found))) return { ...state, target };

  // The files in the last target stay as they are, and their originals are kept for the day that the agent returns.
  const last = { target: state.target, ...partOf(state, (name) => rootOf(name) === TARGET) };
  const inOtherRoots = partOf(state, (name) => rootOf(name) !== TARGET);
  return {
    ...state,
    target,
    managed: [...inOtherRoots.managed, ...(earlier?.managed ?? [])],
    originals: [...inOtherRoots.originals, ...(earlier?.originals ?? [])],
    links: [...inOtherRoots.links, ...(earlier?.links ?? [])],
    folders: [...inOtherRoots.folders, ...(earlier?.folders ?? [])],
    formerTargets: [...formerTargets.filter((each) => each !== earlier), last].slice(-REMEMBERED_TARGETS),
    running: undefined,
    pending: undefined,
  };
}

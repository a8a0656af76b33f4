// A state file that was set aside as damaged may still say which files were ours, and what they replaced. Pure.
import { sameBytes } from "../record/files.js";
import type { FoundFiles } from "./disk.js";
import { partOf } from "./retarget.js";
import type { SetAside, State } from "./state.js";

/**
 * An agent that went on without that state took our files for the node's own. This corrects it, and changes no file:
 * a name that no side has any more gets its original back with the next change. A file that someone has written since
 * is left alone.
 */
export function withRecovered(state: State, setAside: SetAside, found: FoundFiles): State {
  const written = setAside.sides.flatMap(({ files }) => files);
  function isOurs(name: string): boolean {
    const first = state.managed.includes(name) ? state.originals.find((each) => each.name === name) : found.get(name);
    return !first || written.some((file) => file.name === name && sameBytes(file.bytes, first.bytes));
  }
  const names = [...found.keys()].filter(isOurs);
  const kept = partOf(state, (name) => !names.includes(name));
  const recovered = partOf(setAside, (name) => names.some((each) => `${each}/`.startsWith(`${name}/`)));
  return {
    ...state,
    hasRecovered: true,
    managed: [...kept.managed, ...recovered.managed],
    originals: [...kept.originals, ...recovered.originals],
    links: [...kept.links, ...recovered.links],
    folders: [...new Set([...kept.folders, ...recovered.folders])],
  };
}

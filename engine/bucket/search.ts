import { checkSalt } from "./arguments.js";
import { hashNames } from "./keys.js";
import { WASM_BASE64 } from "./search.generated.js";
import { compile, reserve } from "./wasm.js";

/** How many of a group's nodes should be on the new side at a stage, and how far off is still fine. */
export interface Goal {
  readonly target: number;
  readonly tolerance: number;
}

export interface SearchGroup {
  /** Indexes into the names. */
  readonly members: readonly number[];
  /** One for each stage. */
  readonly goals: readonly Goal[];
}

/** core-as/problem.ts explains the fields, and core-as/search.ts the ranking. */
export interface SearchProblem {
  readonly names: readonly string[];
  readonly stages: readonly { readonly cutoff: number; readonly nodes: number }[];
  readonly fleet: SearchGroup;
  readonly groups: readonly SearchGroup[];
  readonly controlPlane: readonly number[];
  readonly allowedFirst: number;
  readonly allowedTogether: number;
}

interface Exports {
  readonly memory: WebAssembly.Memory;
  readonly search: (problem: number, from: number, maxWork: number) => number;
  readonly tried: () => number;
}

/** The module's constants lie below this address. */
const FIRST_FREE_BYTE = 1024;

let compiled: WebAssembly.Module | undefined;

/** The best salt found within `maxWork`, in points computed. Its instance, and so its memory, lasts for one call. */
export function searchSalts(problem: SearchProblem, from: number, maxWork: number): { salt: number; tried: number } {
  checkSalt(from);
  compiled ??= compile(WASM_BASE64);
  const { memory, search, tried } = new WebAssembly.Instance(compiled).exports as unknown as Exports;

  const parts: { at: number; values: Uint32Array | Float64Array }[] = [];
  let end = FIRST_FREE_BYTE;
  const place = (values: Uint32Array | Float64Array): number => {
    const at = end;
    parts.push({ at, values });
    end += Math.ceil(values.byteLength / 16) * 16;
    return at;
  };
  const placeWords = (words: readonly number[]) => place(Uint32Array.from(words));

  const keysOf = keyGatherer(problem.names);
  const placeGroup = ({ members, goals }: SearchGroup) =>
    placeWords([
      place(keysOf(members)),
      members.length,
      place(Float64Array.from(goals.flatMap(({ target, tolerance }) => [target, tolerance]))),
    ]);

  const address = placeWords([
    placeWords(problem.stages.flatMap(({ cutoff, nodes }) => [cutoff, nodes, 0])),
    problem.stages.length,
    placeWords(problem.groups.map(placeGroup)),
    problem.groups.length,
    placeGroup(problem.fleet),
    placeGroup({ members: problem.controlPlane, goals: [] }),
    problem.allowedFirst,
    problem.allowedTogether,
    place(new Uint32Array(problem.names.length + 16)),
  ]);
  const bytes = new Uint8Array(reserve(memory, end));
  for (const { at, values } of parts) bytes.set(new Uint8Array(values.buffer), at);

  return { salt: search(address, from, maxWork) >>> 0, tried: tried() };
}

/** Hashes the names once, and returns a function that gives the heads, then the tails, of any of them. */
function keyGatherer(names: readonly string[]): (members: readonly number[]) => Uint32Array {
  const heads = new Uint32Array(names.length);
  const tails = new Uint32Array(names.length);
  let node = 0;
  for (const { size, keys } of hashNames(names)) {
    for (let index = 0; index < size; index++, node++) {
      const at = index + (index & ~3);
      heads[node] = keys[at] ?? 0;
      tails[node] = keys[at + 4] ?? 0;
    }
  }
  return (members) => {
    const gathered = new Uint32Array(members.length * 2);
    members.forEach((member, index) => {
      gathered[index] = heads[member] ?? 0;
      gathered[members.length + index] = tails[member] ?? 0;
    });
    return gathered;
  };
}

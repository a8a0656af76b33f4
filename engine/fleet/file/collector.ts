import { isDeepStrictEqual } from "node:util";
import { listSome, plural, quote } from "../../base/text.js";
import { badInput, type HashrollError } from "../../base/errors.js";
import { LIMITS } from "../../base/limits.js";
import { normalizeName, type FleetNode } from "../node.js";

export type Traits = Omit<FleetNode, "name">;
const NO_TRAITS: Traits = { labels: Object.freeze({}) };

/** Wider than a Node's name, as hosts outside a cluster have underscores, addresses and other scripts in theirs. */
const NAME = /^(?![.:@-])[\p{L}\p{N}\p{M}\p{Extended_Pictographic}_.:@-]+(?<![:@])$/u;

/** A name as it is hashed, less the `node/` of `kubectl get -o name`; undefined if the text cannot be one. */
export function nodeName(text: string): string | undefined {
  const normal = normalizeName(text);
  const name = normal.startsWith("node/") ? normal.slice(5) : normal;
  return name.length <= LIMITS.nodeNameLength && NAME.test(name) ? name : undefined;
}

/** Collects a fleet file's nodes, whatever its format: checks names, drops repeats and keeps the notes. */
export class Roster {
  readonly #nodes = new Map<string, FleetNode>();
  readonly #notes = new Set<string>();
  readonly #repeated = new Set<string>();

  constructor(
    readonly source: string,
    /** What a position counts. */
    readonly unit: "line" | "item",
  ) {}

  add(written: string, position: number, traits = NO_TRAITS): void {
    const name = nodeName(written);
    if (name === undefined) throw this.#notAName(written.trim(), position);
    const node = { name, ...traits };
    const earlier = this.#nodes.get(name);
    if (!earlier) {
      if (this.#nodes.size === LIMITS.fleetNodes) throw tooManyNodes(this.source);
      this.#nodes.set(name, node);
    } else if (earlier.follows === node.follows && isDeepStrictEqual(earlier.labels, node.labels)) {
      this.#repeated.add(name);
    } else {
      throw this.refuse(position, `${quote(name)} is listed again with other labels`, "Keep the entry that is right.");
    }
  }

  note(text: string): void {
    this.#notes.add(`${this.source}: ${text}`);
  }

  refuse(position: number, why: string, next: string): HashrollError {
    return badInput("bad-fleet", `${this.source}, ${this.unit} ${position}: ${why}.`, { next });
  }

  finish(): { nodes: FleetNode[]; notes: string[] } {
    if (this.#nodes.size === 0) {
      throw badInput("empty-fleet", `${this.source} names no nodes.`, {
        next: "Give a name per line, CSV with a `name` column, or the output of `kubectl get nodes`.",
      });
    }
    if (this.#repeated.size > 0) {
      this.note(`${plural(this.#repeated.size, "repeated name")} counted once: ${listSome([...this.#repeated])}.`);
    }
    return { nodes: [...this.#nodes.values()], notes: [...this.#notes] };
  }

  #notAName(text: string, position: number): HashrollError {
    if (text === "") return this.refuse(position, "the name is empty", "Fill it in, or remove the entry.");
    if (text.length > LIMITS.nodeNameLength) {
      const why = `${quote(text, 40)} is over ${LIMITS.nodeNameLength} characters`;
      return this.refuse(position, why, "Give one name per line.");
    }
    const odd = /[^\p{L}\p{N}\p{M}\p{Extended_Pictographic} -~]/u
      .exec(text)?.[0]
      ?.codePointAt(0)
      ?.toString(16)
      .toUpperCase()
      .padStart(4, "0");
    if (odd === "FFFD") return this.refuse(position, `${quote(text)} is not UTF-8`, "Save the file as UTF-8.");
    const why = `${quote(text)} is not a node name${odd ? ` (it holds U+${odd})` : ""}`;
    return this.refuse(position, why, "Give one name per line or row. Start a title or a remark with #.");
  }
}

export function tooManyNodes(source: string, most = plural(LIMITS.fleetNodes, "node")): HashrollError {
  return badInput("too-large", `${source} has more than ${most}, the limit for a fleet file.`, {
    next: "Split the fleet over several records.",
  });
}

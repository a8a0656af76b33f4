// Parts of the board as JSON. Each is encoded once, however many pages are open.
import { createHash } from "node:crypto";
import { inert } from "../render/inert.js";
import type { Board } from "./board.js";

export interface Part {
  readonly name: string;
  readonly json: string;
  /** Of its content alone, so it holds across a restart of the server. */
  readonly digest: string;
}

export const inertText = (_key: string, value: unknown) => (typeof value === "string" ? inert(value) : value);

export function encodeParts(board: Partial<Board>): Part[] {
  return Object.entries(board).map(([name, value]) => {
    const json = JSON.stringify(value, name === "members" ? undefined : inertText);
    return { name, json, digest: createHash("sha256").update(name).update(json).digest("hex").slice(0, 16) };
  });
}

export function joinParts(parts: readonly Part[]): string {
  return `{${parts.map(({ name, json }) => `"${name}":${json}`).join(",")}}`;
}

/** The JSON of `Changes`, for a page that has the parts with these digests. */
export function changesSince(known: readonly string[], parts: readonly Part[]): string {
  const digests = Object.fromEntries(parts.map(({ name, digest }) => [name, digest]));
  const changed = parts.filter(({ digest }) => !known.includes(digest));
  return `{"digests":${JSON.stringify(digests)},"changed":${joinParts(changed)}}`;
}

import { inert } from "../render/inert.js";
import type { Board } from "./board.js";

const inertText = (_key: string, value: unknown) => (typeof value === "string" ? inert(value) : value);

/** The latest of some parts of the board, each turned into JSON once however many pages are open. */
export class BoardCache {
  readonly json = new Map<string, string>();
  readonly listeners = new Set<() => void>();
  private readonly values = new Map<string, unknown>();

  post(parts: Partial<Board>): void {
    for (const [part, value] of Object.entries(parts)) {
      if (this.values.get(part) === value) continue;
      this.values.set(part, value);
      this.json.set(part, JSON.stringify(value, part === "members" ? undefined : inertText));
    }
    for (const listener of this.listeners) listener();
  }
}

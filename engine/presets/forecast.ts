// The checks that a node makes before a change. One that has no evidence refuses nothing, and the report says so.
import type { Change, Problem } from "./service.js";

export interface Forecast {
  /** Why the change is refused. */
  readonly harm?: string | undefined;
  /** What could not be checked, in whole sentences. */
  readonly unchecked?: string | undefined;
}

/** Runs a service's checks, and remembers what they could not check of the last revision. */
export class Checks {
  private revision: string | undefined;
  private notes = new Set<string>();

  /** Runs them in order, until one finds harm. */
  async firstHarm(change: Change, checks: readonly (() => Forecast | Promise<Forecast>)[]): Promise<Problem> {
    this.revision = undefined;
    for (const check of checks) {
      const { harm, unchecked } = await check();
      if (harm !== undefined) return harm;
      if (unchecked !== undefined) this.note(change, unchecked);
    }
    return undefined;
  }

  note({ revision }: Change, unchecked: string): void {
    if (revision !== this.revision) this.notes.clear();
    this.revision = revision;
    this.notes.add(unchecked);
  }

  unchecked(revision: string): string | undefined {
    return revision === this.revision ? [...this.notes].join(" ") : undefined;
  }
}
